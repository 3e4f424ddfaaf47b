package ownership

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
)

// Some maps, such as a nodeSelector, are atomic: the server replaces them whole,
// where kubectl merges them by key. If another manager has keys in one, the map
// is shared. The applier sends those keys with its own, and the map keeps a
// second owner, [Applier.Merger], so that the next apply does not take them for the applier's.

// A SharedMap is the keys that stay in an atomic map although the manifest lacks them.
type SharedMap struct {
	Path string
	Keys []string
}

// findSharedMaps replaces the plan's manifest by a copy with the others' keys.
func (plan *Plan) findSharedMaps() {
	applied, marked := plan.ownedBy(ownApply), plan.ownedBy(merger)
	manifest := plan.want
	plan.all.Difference(plan.ownedBy(inherited)).Iterate(func(p fieldpath.Path) {
		have, want := field.Map(plan.at(plan.live, p)), field.Map(plan.at(manifest, p))
		lastApplied := field.Map(plan.at(plan.lastApplied, p))
		// If the applier has applied this very value without the mark, every key is its own.
		isAllOurs := applied.Has(p) && !marked.Has(p)
		if have == nil || nameAt(p, -1) == "" || isAllOurs || hasChildren(plan.all, p) || plan.hasIndependentKeys(p) {
			return
		}
		isDropped := want == nil && (marked.Has(p) || lastApplied != nil)
		if isDropped && !isReference(p) && field.Map(plan.at(manifest, p[:len(p)-1])) != nil {
			want = map[string]any{}
		}
		if want == nil {
			return
		}
		merged := plan.withOthersKeys(p, have, want, lastApplied)
		if reflect.DeepEqual(merged, want) {
			return
		}
		if plan.shared.Empty() {
			plan.want = runtime.DeepCopyJSON(manifest)
		}
		plan.shared.Insert(p.Copy())
		field.Map(plan.at(plan.want, p[:len(p)-1]))[nameAt(p, -1)] = merged
		plan.Merges = plan.Merges || !reflect.DeepEqual(merged, have)
		plan.Takes = plan.Takes || !marked.Has(p)
		keys := slices.DeleteFunc(field.Keys(merged), func(key string) bool { return reflect.DeepEqual(merged[key], want[key]) })
		plan.SharedMaps = append(plan.SharedMaps, SharedMap{spellPath(p), keys})
	})
}

func (plan *Plan) ownedBy(r role) *fieldpath.Set {
	set := fieldpath.NewSet()
	for _, e := range plan.entries {
		if e.role == r {
			set = set.Union(e.fields)
		}
	}
	return set
}

// isReference reports whether p is such as a secretKeyRef, of which a part means nothing.
func isReference(p fieldpath.Path) bool { return strings.HasSuffix(nameAt(p, -1), "Ref") }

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
