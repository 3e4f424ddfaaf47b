package ownership

import (
	"maps"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
)

// Some maps, such as a nodeSelector, are atomic: the server replaces them whole,
// where kubectl merges them by key. If another manager has keys in one, the map
// is shared. The applier sends those keys with its own, and the map keeps a
// second owner, so that the next apply does not take them for the applier's.

// findSharedMaps replaces the plan's manifest by a copy with the others' keys.
func (plan *Plan) findSharedMaps() {
	manifest := plan.want
	for _, e := range plan.entries {
		if e.role.isOurs() || e.role == statusWriter {
			continue
		}
		e.fields.Iterate(func(p fieldpath.Path) {
			have, want := field.Map(plan.at(plan.live, p)), field.Map(plan.at(manifest, p))
			if have == nil || want == nil || hasChildren(plan.all, p) || plan.hasIndependentKeys(p) {
				return
			}
			merged := plan.withOthersKeys(p, have, want, field.Map(plan.at(plan.lastApplied, p)))
			if reflect.DeepEqual(merged, want) {
				return
			}
			if plan.shared.Empty() {
				plan.want = runtime.DeepCopyJSON(manifest)
			}
			plan.shared.Insert(p.Copy())
			maps.Copy(field.Map(plan.at(plan.want, p)), merged)
			plan.Merges = plan.Merges || !reflect.DeepEqual(merged, have)
		})
	}
}

// withOthersKeys returns want, plus the keys of have that kubectl would keep.
func (plan *Plan) withOthersKeys(p fieldpath.Path, have, want, lastApplied map[string]any) map[string]any {
	merged := maps.Clone(want)
	for key, value := range have {
		at := child(p, key)
		wanted, isWanted := want[key]
		switch {
		case field.Map(wanted) != nil:
			merged[key] = plan.withOthersKeys(at, field.Map(value), field.Map(wanted), field.Map(lastApplied, key))
		case isWanted, lastApplied[key] != nil, isDefaultedInReference(at), plan.displaces(at):
		default:
			merged[key] = value
		}
	}
	return merged
}

// Body returns what to apply: the manifest, with the others' keys in its shared maps.
func (plan *Plan) Body() map[string]any { return plan.want }
