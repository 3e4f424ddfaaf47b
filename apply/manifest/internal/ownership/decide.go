package ownership

import (
	"reflect"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
)

// This file holds the rule for which fields change hands.

// decide settles who gets one field of an entry.
func (plan *Plan) decide(e *entry, p fieldpath.Path) {
	switch {
	case e.role == untouchable:
	case plan.shared.Has(p) && !e.role.isOurs():
		// From now on the mark stands for the keys that kubectl added.
		if e.role != merger && e.role != stranger && (plan.mayChange(e) || plan.agrees(plan.want, p)) {
			e.released.Insert(p.Copy())
		}
	case plan.hasIndependentKeys(p) && e.role != ownApply:
		// The map itself needs no owner. One who drops it takes the unowned keys along,
		// and one who holds it empty conflicts with every new key.
		if e.role != stranger {
			e.released.Insert(p.Copy())
			plan.Takes = plan.Takes || (plan.names(p) && plan.at(plan.live, p) == nil)
		}
	case plan.names(p):
		if plan.mayChange(e) || plan.mayAdopt(e, p) || isMisattributed(e.Manager, p) {
			plan.take(e, p)
		}
	case plan.hasDropped(e, p):
		plan.take(e, p)
	case plan.displaces(p):
		if plan.mayChange(e) || plan.applier.Force {
			plan.take(e, p)
		} else if c := (Conflict{plan.firstMissing(p).String(), e.Manager}); !slices.Contains(plan.Conflicts, c) {
			plan.Conflicts = append(plan.Conflicts, c)
		}
	case e.Manager == clientSideApply && plan.lastApplied != nil && !plan.hasIndependentKeys(p[:len(p)-1]):
		// The server filled this in. As after a server-side apply it gets no owner,
		// so that it stays until the struct around it leaves.
		e.released.Insert(p.Copy())
		plan.Takes = true
	case plan.isUnclaimed(e, p):
		plan.Unclaimed = append(plan.Unclaimed, e.Manager)
	}
}

func (plan *Plan) take(e *entry, p fieldpath.Path) {
	e.released.Insert(p.Copy())
	plan.mine.Insert(p.Copy())
	plan.Takes = plan.Takes || e.role != ownApply
}

// names reports whether the manifest has the field, or the server's copy of it.
// A field left blank counts, since it asks to clear the value.
func (plan *Plan) names(p fieldpath.Path) bool {
	if plan.has(plan.want, p) {
		return true
	}
	copied := copyOf(plan.want, p)
	return copied != nil && plan.has(plan.want, copied)
}

// mayChange reports whether the manifest overrides the entry's values without a conflict.
func (plan *Plan) mayChange(e *entry) bool {
	switch e.role {
	case ownApply, inherited, merger, kubectlManifest:
		return true
	case kubectlEdit:
		return plan.applier.First
	}
	return false
}

// mayAdopt reports whether a field that the manifest names can change hands
// without overriding anybody's choice.
func (plan *Plan) mayAdopt(e *entry, p fieldpath.Path) bool {
	if e.role == kubectlEdit {
		return plan.agrees(plan.want, p)
	}
	return plan.agrees(plan.lastApplied, p)
}

// agrees reports whether a manifest has a field with its live value. A map or
// list whose parts have owners has no value of its own.
func (plan *Plan) agrees(manifest map[string]any, p fieldpath.Path) bool {
	value := plan.at(manifest, p)
	return value != nil && (hasChildren(plan.all, p) || reflect.DeepEqual(value, plan.at(plan.live, p)))
}

// hasDropped reports whether there is evidence that this pipeline set a field
// which the manifest lacks.
func (plan *Plan) hasDropped(e *entry, p fieldpath.Path) bool {
	wasApplied := plan.at(plan.lastApplied, p) != nil
	switch e.role {
	case ownApply:
		return true
	case inherited, merger:
		return wasApplied || !isReplicas(p)
	}
	// When kubectl removes a field that the server has copied, the copy brings it back.
	return wasApplied && copyOf(plan.want, p) == nil
}

// claimDropped claims the fields below p that kubectl applied, that the manifest
// lacks, and whose owner an old server has lost.
func (plan *Plan) claimDropped(p fieldpath.Path, applied, live any, owned *fieldpath.Set) {
	steps := plan.stepsTo(field.List(live), owned)
	for key := range field.Map(applied) {
		steps = append(steps, fieldpath.PathElement{FieldName: &key})
	}
	for _, step := range steps {
		at, wasApplied, isLive := append(p.Copy(), step), plan.at(applied, fieldpath.Path{step}), plan.at(live, fieldpath.Path{step})
		switch {
		case wasApplied == nil, isLive == nil, isServers(at), copyOf(plan.want, at) != nil:
		case owned.Members.Has(step) && owned.WithPrefix(step).Empty():
		case !holds(owned, step) && !plan.names(at) && !plan.hasIndependentKeys(at):
			plan.mine.Insert(at)
		default:
			plan.claimDropped(at, wasApplied, isLive, owned.WithPrefix(step))
		}
	}
}

func (plan *Plan) isUnclaimed(e *entry, p fieldpath.Path) bool {
	isPredecessor := slices.Contains(plan.applier.Predecessors, e.Manager)
	return isPredecessor && !plan.applier.First && !isReplicas(p) && !slices.Contains(plan.Unclaimed, e.Manager)
}
