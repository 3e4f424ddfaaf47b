package ssa

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
)

// changedFields returns the top-level fields that differ. It is never nil.
func changedFields(before, after map[string]any) []string {
	changed := []string{}
	for name, value := range after {
		if !reflect.DeepEqual(before[name], value) {
			changed = append(changed, name)
		}
	}
	for name := range before {
		if !field.Has(after, name) {
			changed = append(changed, name)
		}
	}
	return changed
}

// diffOf returns a unified diff of two results of object.Content. A new object has no before.
func (it *item) diffOf(before, after map[string]any) string {
	if it.Ref.IsSecret() {
		before, after = masked(before, after, "before"), hideNewKeys(masked(after, before, "after"), before, it.DoubtfulKeys())
	}
	text := func(obj map[string]any) []byte {
		if obj == nil {
			return nil
		}
		text, _ := yaml.Marshal(obj) // decoded JSON always encodes
		return text
	}
	// This diff matches only lines that occur once, and so takes n log n time at worst.
	unified := diff.Diff("live "+it.Ref.String(), text(before), "new "+it.Ref.String(), text(after))
	_, withoutCommand, _ := strings.Cut(string(unified), "\n")
	return withoutCommand
}

// masked hides a Secret's values, and shows only whether they differ from the
// other side's. Annotations are hidden too: tools keep copies of the data there.
// Unknown fields are left out, since any of them may be misplaced data.
func masked(secret, other map[string]any, side string) map[string]any {
	if secret == nil {
		return nil
	}
	secret = runtime.DeepCopyJSON(secret)
	maps.DeleteFunc(secret, func(name string, value any) bool {
		if name == "data" {
			return field.Map(value) == nil
		}
		return !slices.Contains([]string{"apiVersion", "kind", "metadata", "type", "immutable"}, name)
	})
	for _, at := range []field.Path{{"metadata", "annotations"}, {"data"}} {
		entries, theirs := field.Map(secret, at...), field.Map(other, at...)
		for key, value := range entries {
			entries[key] = object.Mask
			if theirs[key] != nil && !reflect.DeepEqual(theirs[key], value) {
				entries[key] = object.Mask + " (" + side + ")"
			}
		}
	}
	return secret
}

// hideNewKeys numbers the doubtful keys of a Secret's data that the live one lacks.
func hideNewKeys(secret, live map[string]any, doubtful map[string]bool) map[string]any {
	data, hidden := field.Map(secret, "data"), 0
	for _, key := range field.Keys(data) {
		if doubtful[key] && !field.Has(field.Map(live, "data"), key) {
			hidden++
			delete(data, key)
			data[fmt.Sprintf("(hidden key %d)", hidden)] = object.Mask
		}
	}
	return secret
}
