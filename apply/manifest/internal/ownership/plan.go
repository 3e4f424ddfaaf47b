// Package ownership decides which fields of a live object a server-side applier
// takes from other managers, and foresees what its apply then removes.
//
// Server-side apply removes only what the same manager applied before. client-go's
// csaupgrade rewrites managedFields to widen that, but only for whole Update
// entries of one API version, and it has no dry run.
package ownership

import (
	"bytes"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
)

// A Plan is one applier's view of who owns a live object.
type Plan struct {
	// Takes is true if fields have to change hands before the apply.
	Takes bool
	// Merges is true if the apply changes a map that it shares with another
	// manager. [Applier.Merger] has to write that change.
	Merges bool
	// Conflicts are other managers' fields that cannot stay beside the manifest's.
	Conflicts []Conflict
	// Lingering are the fields that kubectl applied and the manifest has dropped,
	// and that stay because they would with kubectl too.
	Lingering []field.Path
	// SharedMaps are the atomic maps in which other managers have keys.
	SharedMaps []SharedMap
	// Unclaimed names the predecessors that own fields which the manifest lacks,
	// when it is too late to inherit them.
	Unclaimed []string

	applier Applier
	finder
	live, want  map[string]any
	lastApplied map[string]any // nil unless this is the first apply
	entries     []*entry

	all          *fieldpath.Set   // what anybody owns
	mine, others *fieldpath.Set   // who owns what, once fields have changed hands
	shared       *fieldpath.Set   // see shared.go
	wholes       *fieldpath.Set   // what leaves together with everything in it
	kept         []fieldpath.Path // what has to stay, and so must not be the applier's
}

// A Conflict is a field and its manager.
type Conflict struct{ Field, Manager string }

// An entry is one of managedFields.
type entry struct {
	metav1.ManagedFieldsEntry
	role     role
	fields   *fieldpath.Set
	released *fieldpath.Set // those that the plan takes from it
}

// Plan works out who owns what for an apply of want to live.
func (a Applier) Plan(live, want map[string]any) (*Plan, error) {
	plan := &Plan{
		applier: a, finder: finder{}, live: live, want: want,
		all: fieldpath.NewSet(), mine: fieldpath.NewSet(), shared: fieldpath.NewSet(), wholes: fieldpath.NewSet(),
	}
	if a.First {
		plan.lastApplied = parseLastApplied(live)
	}
	for _, e := range (&unstructured.Unstructured{Object: live}).GetManagedFields() {
		fields := fieldpath.NewSet()
		if e.FieldsV1 != nil {
			if err := fields.FromJSON(bytes.NewReader(e.FieldsV1.Raw)); err != nil {
				return nil, fmt.Errorf("reading the fields of manager %q: %w", e.Manager, err)
			}
		}
		plan.entries = append(plan.entries, &entry{e, a.roleOf(e), fields, fieldpath.NewSet()})
		plan.all = plan.all.Union(fields)
	}
	plan.findSharedMaps()
	for _, e := range plan.entries {
		e.fields.Iterate(func(p fieldpath.Path) { plan.decide(e, p) })
	}
	plan.claimDropped(nil, plan.lastApplied, live, plan.all)
	plan.others = plan.remaining()
	plan.takeWholes()
	plan.others = plan.remaining()
	plan.claimUnowned()
	plan.keepOthersBranches()
	plan.findLingeringKeys()
	return plan, nil
}

// LastApplied returns the manifest that "kubectl apply" left in the object.
func LastApplied(live map[string]any) string {
	return field.String(live, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
}

// parseLastApplied adds the annotation itself, which is stale once we have applied.
func parseLastApplied(live map[string]any) (applied map[string]any) {
	if err := utiljson.Unmarshal([]byte(LastApplied(live)), &applied); err != nil || applied == nil {
		return nil
	}
	field.Ensure(applied, "metadata", "annotations")[corev1.LastAppliedConfigAnnotation] = ""
	return applied
}

// remaining returns what the other managers keep. It copies the paths, because a
// union would share its branches with the entries.
func (plan *Plan) remaining() *fieldpath.Set {
	set := fieldpath.NewSet()
	insert := func(p fieldpath.Path) { set.Insert(p.Copy()) }
	plan.shared.Iterate(insert)
	for _, e := range plan.entries {
		e.fields.Difference(e.released).Iterate(insert)
	}
	return set
}

// leaving calls f for each live field that is the applier's alone and that the manifest lacks.
func (plan *Plan) leaving(f func(fieldpath.Path)) {
	plan.mine.Difference(plan.others).Iterate(func(p fieldpath.Path) {
		if plan.at(plan.want, p) == nil && plan.at(plan.live, p) != nil {
			f(p.Copy())
		}
	})
}

// takeWholes takes what others own inside a list element or a probe that leaves.
// The server removes such an element whole, and half of a probe is invalid.
func (plan *Plan) takeWholes() {
	plan.leaving(func(p fieldpath.Path) {
		if whole := plan.wholeAround(p); whole != nil {
			plan.wholes.Insert(whole)
		}
	})
	for _, e := range plan.entries {
		e.fields.Difference(e.released).Iterate(func(p fieldpath.Path) {
			if isWithin(plan.wholes, p) {
				plan.take(e, p)
			}
		})
	}
}

// keepOthersBranches lets go of a map that leaves the manifest while others have
// fields in it. In a resource without a schema, the server would remove it whole.
func (plan *Plan) keepOthersBranches() {
	plan.leaving(func(p fieldpath.Path) {
		if hasChildren(plan.others, p) {
			plan.kept = append(plan.kept, p)
			plan.Takes = true
		}
	})
}

// Entries returns managedFields as it is once fields have changed hands.
func (plan *Plan) Entries() ([]metav1.ManagedFieldsEntry, error) {
	now := metav1.Now()
	newEntry := func(manager string, operation metav1.ManagedFieldsOperationType, fields *fieldpath.Set) *entry {
		return &entry{fields: fields, released: fieldpath.NewSet(), ManagedFieldsEntry: metav1.ManagedFieldsEntry{
			Manager: manager, Operation: operation, APIVersion: field.String(plan.want, "apiVersion"), Time: &now,
		}}
	}
	all := append(slices.DeleteFunc(slices.Clone(plan.entries), func(e *entry) bool { return e.role == merger }),
		newEntry(plan.applier.Merger(), metav1.ManagedFieldsOperationUpdate, plan.shared),
		newEntry(plan.applier.Manager, metav1.ManagedFieldsOperationApply, plan.mine.Intersection(plan.all).Difference(fieldpath.NewSet(plan.kept...))))
	var entries []metav1.ManagedFieldsEntry
	for _, e := range all {
		fields := e.fields.Difference(e.released)
		if fields.Empty() {
			continue
		}
		raw, err := fields.ToJSON()
		if err != nil {
			return nil, fmt.Errorf("writing the fields of manager %q: %w", e.Manager, err)
		}
		written := e.ManagedFieldsEntry
		written.FieldsType, written.FieldsV1 = "FieldsV1", &metav1.FieldsV1{Raw: raw}
		entries = append(entries, written)
	}
	return entries, nil
}

// OpenConflicts returns a test of whether a conflict that the server reports
// outlasts the plan. Kubernetes 1.18 can misname the field, so a conflict is also
// settled if its manager keeps nothing that the manifest changes.
func (plan *Plan) OpenConflicts() func(Conflict) bool {
	settled, opposed := map[Conflict]bool{}, map[string]bool{}
	for _, e := range plan.entries {
		e.fields.Iterate(func(p fieldpath.Path) {
			switch {
			case e.released.Has(p), plan.shared.Has(p) && plan.mayChange(e):
				settled[Conflict{p.String(), e.Manager}] = true
			case plan.has(plan.want, p) && !plan.agrees(plan.want, p):
				opposed[e.Manager] = true
			}
		})
	}
	return func(c Conflict) bool { return opposed[c.Manager] && !settled[c] }
}
