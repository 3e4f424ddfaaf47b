package batch

import (
	"encoding/base64"
	"encoding/json"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
)

// requestBody returns the object in the spelling that every server applies alike.
func requestBody(o *object.Object, walker *field.Walker) map[string]any {
	body := runtime.DeepCopyJSON(o.Object)
	metadata := field.Map(body, "metadata")
	// What "kubectl get -o yaml" adds is the server's to write.
	for _, key := range []string{"managedFields", "creationTimestamp", "generation", "selfLink"} {
		delete(metadata, key)
	}
	delete(field.Map(metadata, "annotations"), corev1.LastAppliedConfigAnnotation)
	if ref := o.Ref(); ref.IsCRD() || (o.GoType() != nil && !ref.Is("", "Node")) {
		delete(body, "status") // the server ignores it, but 1.18 still finds conflicts in it
	}
	for _, key := range []string{"labels", "annotations"} {
		fillNulls(metadata[key])
		if len(field.Map(metadata, key)) == 0 {
			delete(metadata, key) // some servers write on every apply of an empty map
		}
	}
	if o.Ref().IsSecret() {
		foldStringData(body)
	}
	if o.Ref().Is(object.RBACGroup, "ClusterRole") && body["aggregationRule"] != nil && len(field.List(body, "rules")) == 0 {
		delete(body, "rules") // "rules: []" is a placeholder for what the controller fills in
	}
	if t := o.GoType(); t != nil {
		walker.Walk(t, body, nil, func(n field.Node) {
			switch n.Type {
			case reflect.TypeFor[corev1.ContainerPort](), reflect.TypeFor[corev1.ServicePort]():
				// The protocol is part of the list's key, which old servers do not default.
				if port := field.Map(n.Value); port != nil && port["protocol"] == nil {
					port["protocol"] = string(corev1.ProtocolTCP)
				}
			case reflect.TypeFor[resource.Quantity]():
				// Old servers take "1" but not 1.
				switch parent := field.Map(body, n.Path[:len(n.Path)-1]...); n.Value.(type) {
				case int64, float64:
					if parent != nil {
						number, _ := json.Marshal(n.Value)
						parent[n.Path.Name()] = string(number)
					}
				}
			case reflect.TypeFor[map[string]string]():
				fillNulls(n.Value)
			}
		})
	}
	return body
}

// fillNulls spells out the empty string that the server stores for a null.
func fillNulls(stringMap any) {
	for key, value := range field.Map(stringMap) {
		if value == nil {
			field.Map(stringMap)[key] = ""
		}
	}
}

// foldStringData moves stringData into data, as the server does. The server
// tracks the owner under stringData, and so could never remove such a key.
func foldStringData(secret map[string]any) {
	fillNulls(secret["stringData"])
	if secret["data"] != nil && field.Map(secret, "data") == nil {
		return // for the server to refuse
	}
	for key, text := range field.Strings(secret, "stringData") {
		field.Ensure(secret, "data")[key] = base64.StdEncoding.EncodeToString([]byte(text))
		delete(field.Map(secret, "stringData"), key)
	}
	if rest, ok := secret["stringData"].(map[string]any); ok && len(rest) == 0 {
		delete(secret, "stringData")
	}
}
