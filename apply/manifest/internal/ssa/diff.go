package ssa

import (
	"reflect"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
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

// diff returns a unified diff of two results of content. A new object has no before.
func diff(ref object.Ref, before, after map[string]any) string {
	if ref.IsSecret() {
		before, after = masked(before, after, "before"), masked(after, before, "after")
	}
	lines := func(object map[string]any) []string {
		if object == nil {
			return nil
		}
		text, _ := yaml.Marshal(object) // decoded JSON always encodes
		return difflib.SplitLines(strings.TrimSuffix(string(text), "\n"))
	}
	text, _ := difflib.GetUnifiedDiffString(difflib.UnifiedDiff{ // writes to memory
		A: lines(before), B: lines(after), FromFile: "live " + ref.String(), ToFile: "new " + ref.String(), Context: 3,
	})
	return text
}

// masked hides a Secret's values, and shows only whether they differ from the
// other side's. Annotations are hidden too: tools keep copies of the data there.
func masked(secret, other map[string]any, side string) map[string]any {
	if secret == nil {
		return nil
	}
	secret = runtime.DeepCopyJSON(secret)
	mask := func(parent map[string]any, key string, theirs any) {
		if theirs == nil || reflect.DeepEqual(theirs, parent[key]) {
			parent[key] = "***"
		} else {
			parent[key] = "*** (" + side + ")"
		}
	}
	for key := range field.Map(secret, "metadata", "annotations") {
		mask(field.Map(secret, "metadata", "annotations"), key, field.Get(other, "metadata", "annotations", key))
	}
	// Any other field may be a misspelt or misplaced data.
	for name, value := range secret {
		switch entries, isMap := value.(map[string]any); {
		case name == "apiVersion" || name == "kind" || name == "metadata" || name == "type" || name == "immutable":
		case isMap:
			for key := range entries {
				mask(entries, key, field.Get(other, name, key))
			}
		default:
			mask(secret, name, other[name])
		}
	}
	return secret
}
