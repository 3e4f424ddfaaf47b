package object

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8slabels "k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
)

func TemplateLabels(workload map[string]any) k8slabels.Set {
	return field.Strings(workload, "spec", "template", "metadata", "labels")
}

func OwnLabels(object map[string]any) k8slabels.Set {
	return field.Strings(object, "metadata", "labels")
}

// SelectorOf returns spec.selector, which a Service writes as a plain map and a
// workload as a LabelSelector. It is nil if absent or malformed.
func SelectorOf(object map[string]any) k8slabels.Selector {
	if kind := object["kind"]; kind != "Service" && kind != "ReplicationController" {
		return LabelSelector(field.Map(object, "spec", "selector"))
	}
	if m := field.Map(object, "spec", "selector"); len(m) > 0 {
		return LabelSelector(map[string]any{"matchLabels": m})
	}
	return nil
}

// LabelSelector parses a LabelSelector. It is nil if absent or malformed.
func LabelSelector(m map[string]any) k8slabels.Selector {
	var typed metav1.LabelSelector
	if m == nil || runtime.DefaultUnstructuredConverter.FromUnstructured(m, &typed) != nil {
		return nil
	}
	selector, err := metav1.LabelSelectorAsSelector(&typed)
	if err != nil {
		return nil
	}
	return selector
}

func Requirements(selector k8slabels.Selector) k8slabels.Requirements {
	if selector == nil {
		return nil
	}
	list, _ := selector.Requirements()
	return list
}

// SelectorChanges describes, key by key, how two selectors differ.
func SelectorChanges(from, to k8slabels.Selector) string {
	byKey := map[string][2][]string{}
	for side, selector := range []k8slabels.Selector{from, to} {
		for _, r := range Requirements(selector) {
			sides := byKey[r.Key()]
			sides[side] = append(sides[side], r.String())
			byKey[r.Key()] = sides
		}
	}
	var changes []string
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		spell := func(side int) string { return strings.Join(slices.Sorted(slices.Values(byKey[key][side])), ",") }
		switch was, now := spell(0), spell(1); {
		case was == "":
			changes = append(changes, "adds "+now)
		case now == "":
			changes = append(changes, "removes "+was)
		case was != now:
			changes = append(changes, fmt.Sprintf("changes %s to %s", was, now))
		}
	}
	return strings.Join(changes, ", ")
}

func Matching(objects []map[string]any, selector k8slabels.Selector) (found []map[string]any) {
	for _, object := range objects {
		if selector.Matches(OwnLabels(object)) {
			found = append(found, object)
		}
	}
	return found
}
