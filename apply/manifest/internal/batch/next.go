package batch

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
)

// Next returns the object as an apply would leave it, before the server fills in
// defaults. It asks no server.
func (b *Batch) Next(it *Item) (map[string]any, error) {
	if it.Live == nil {
		return it.Body, nil
	}
	plan, err := b.Applier(it).Plan(it.Live, it.Body)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", it.Ref, err)
	}
	return plan.Preview(), nil
}

// A Difference is one value that an apply would change. One side is nil if it is added or removed.
type Difference struct {
	Path       field.Path
	Live, Next any
}

// Differences compares a live object with [Batch.Next], leaving aside spelling
// and the defaults of built-in kinds.
func (b *Batch) Differences(it *Item) ([]Difference, error) {
	next, err := b.Next(it)
	if err != nil {
		return nil, err
	}
	t := it.GoType()
	return differences(nil, nil, object.Content(respell(t, it.Live)), object.Content(respell(t, next))), nil
}

// respell writes an object as the server would. One that does not fit its type stays as it is.
func respell(t reflect.Type, obj map[string]any) map[string]any {
	if t == nil {
		return obj
	}
	typed := reflect.New(t).Interface()
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(obj, typed, true); err != nil {
		return obj
	}
	respelled, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		return obj
	}
	return respelled
}

func differences(found []Difference, at field.Path, live, next any) []Difference {
	liveMap, nextMap := field.Map(live), field.Map(next)
	liveList, nextList := field.List(live), field.List(next)
	switch {
	case liveMap != nil && nextMap != nil:
		both := maps.Clone(liveMap)
		maps.Copy(both, nextMap)
		for _, key := range field.Keys(both) {
			isUnset := nextMap[key] == nil || nextMap[key] == ""
			if !isUnset || !isDefault(at, key, liveMap[key], nextMap) {
				found = differences(found, at.Child(key), liveMap[key], nextMap[key])
			}
		}
	case liveList != nil && nextList != nil:
		for i := range max(len(liveList), len(nextList)) {
			found = differences(found, at.Child(i), field.Get(live, i), field.Get(next, i))
		}
	case !reflect.DeepEqual(live, next) && !isSameQuantity(at, live, next):
		found = append(found, Difference{at, live, next})
	}
	return found
}

func isSameQuantity(at field.Path, a, b any) bool {
	if len(at) < 2 || (at[len(at)-2] != "requests" && at[len(at)-2] != "limits") {
		return false
	}
	x, errX := resource.ParseQuantity(field.String(a))
	y, errY := resource.ParseQuantity(field.String(b))
	return errX == nil && errY == nil && x.Cmp(y) == 0
}

// isDefault reports whether the server would put value back into a struct that lacks the key.
func isDefault(at field.Path, key string, value any, in map[string]any) bool {
	switch at.Name() {
	case "labels", "annotations", "data", "nodeSelector", "matchLabels", "selector":
		return false // these keys are the user's
	}
	isClaimTemplate := len(at) == 3 && at[1] == "volumeClaimTemplates"
	switch key {
	case "status":
		return isClaimTemplate || value == "True" // a Job's pod condition
	case "kind":
		return isClaimTemplate
	case "clusterIP":
		return value != "None" // the server keeps the address
	case "phase":
		return at.Name() == "status" && value == "Pending"
	case "serviceAccount", "serviceAccountName": // each is a copy of the other
		return value == cmp.Or(field.String(in, "serviceAccountName"), field.String(in, "serviceAccount"))
	case "imagePullPolicy":
		image := field.String(in, "image")
		tagged := image[strings.LastIndex(image, "/")+1:]
		name, _, hasDigest := strings.Cut(tagged, "@")
		if strings.HasSuffix(name, ":latest") || (!strings.Contains(name, ":") && !hasDigest) {
			return value == "Always"
		}
		return value == "IfNotPresent"
	}
	constant, ok := constantDefaults[key]
	return ok && fmt.Sprint(value) == constant
}

// constantDefaults has, by field name, the defaults of pods, claims, Jobs,
// StatefulSets and the elements of atomic lists.
var constantDefaults = map[string]string{
	"apiGroup": object.RBACGroup, "apiVersion": "v1", "completionMode": "NonIndexed", "completions": "1",
	"defaultMode": "420", "divisor": "0", "dnsPolicy": "ClusterFirst", "expirationSeconds": "3600",
	"failureThreshold": "3", "path": "/", "periodSeconds": "10", "podManagementPolicy": "OrderedReady",
	"protocol": "TCP", "revisionHistoryLimit": "10", "schedulerName": "default-scheduler", "scheme": "HTTP",
	"scope": "*", "securityContext": "map[]", "service": "", "successThreshold": "1",
	"terminationGracePeriodSeconds": "30", "terminationMessagePath": "/dev/termination-log",
	"terminationMessagePolicy": "File", "timeoutSeconds": "1", "type": "", "volumeMode": "Filesystem",
}
