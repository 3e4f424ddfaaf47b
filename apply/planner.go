package apply

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubemeta/kubemeta/internal/nodes"
)

// A request is everything that a plan depends on. Planning does not change it.
type request struct {
	live    *view
	groups  []Group
	desired []desiredKey
	reach   Reach
	adopt   bool
	claim   []string

	owner  string            // empty when no ledger is kept
	mine   ledger            // the keys that may be overwritten and removed
	stored bool              // mine is what the object's annotation says
	frozen bool              // the annotation is in a newer format and must stay
	others map[string]ledger // by owner

	stamp nodes.Stamp // of a loop that has other copies to consider

	refused  []*KeyError // known before planning
	warnings []string
}

// A keyChange is a change that stands or falls as one: a label goes with its kept text.
type keyChange struct {
	Key
	value  string
	remove bool
}

// A changeFilter returns the reason, if any, for which a keyChange is not to be sent.
type changeFilter func(keyChange) error

func allowAll(keyChange) error { return nil }

// planner applies the ownership table to one request.
type planner struct {
	*request
	filter  changeFilter
	plan    *Plan
	next    ledger           // the owner's ledger after the patch
	taken   map[string][]Key // keys that leave other owners' ledgers
	settled map[Key]bool     // keys that pruning must pass over
	lacking bool             // a wanted label or taint was refused
}

func (r *request) decide(filter changeFilter) *Plan {
	p := planner{
		request: r,
		filter:  filter,
		plan:    &Plan{Refused: slices.Clone(r.refused), Warnings: slices.Clone(r.warnings)},
		next:    make(ledger, len(r.desired)),
		settled: make(map[Key]bool, len(r.desired)),
	}
	for _, w := range r.desired {
		if err := p.grant(w); err != nil {
			p.refuse(w.Key, w.sources, err)
			p.leave(w.Key)
			p.lacking = p.lacking || (w.Kind != KindAnnotation && !p.areOptional(w.sources))
		}
	}
	p.prune()
	p.lift()
	return p.finish()
}

// grant plans one wanted key and its kept text, or neither.
func (p *planner) grant(w desiredKey) error {
	if w.err != nil {
		return w.err
	}
	if err := p.reach.Check(w.Key); err != nil {
		return err
	}
	if !p.live.shows(w.Kind) {
		return errTaintsUnseen
	}
	parts := append(make([]Change, 0, 2), Change{Key: w.Key, New: w.value})
	if w.original != "" {
		parts = append(parts, Change{Key: Key{KindAnnotation, w.Name}, New: w.original})
	}
	var owned [2]bool
	writes := false
	for i := range parts {
		part := &parts[i]
		old, present := p.live.get(part.Key)
		var err error
		if owned[i], err = p.owns(part.Key, present, old == part.New); err != nil {
			if i > 0 {
				err = fmt.Errorf("the annotation that would keep its text: %w", err)
			}
			return err
		}
		switch {
		case !present:
			part.Action = Added
		case old != part.New:
			part.Action, part.Old = Updated, old
		}
		writes = writes || part.Action != "" || (owned[i] && p.owner != "" && p.mine[part.Key] == nil)
	}
	if writes {
		if err := p.propose(keyChange{Key: w.Key, value: w.value}); err != nil {
			return err
		}
	}
	for i, part := range parts {
		p.settled[part.Key] = true
		if owned[i] {
			p.own(part.Key, w.sources)
		}
		if part.Action != "" {
			p.plan.Changes = append(p.plan.Changes, part)
		}
	}
	return nil
}

// owns is the ownership table for a wanted key.
func (p *planner) owns(key Key, present, same bool) (bool, error) {
	if !present || p.mine[key] != nil || p.adopt {
		return true, nil
	}
	if other := p.otherOwner(key); other != "" {
		return false, fmt.Errorf("%w: it belongs to %q; release it there, or adopt it", ErrConflict, other)
	}
	switch {
	case slices.ContainsFunc(p.claim, func(prefix string) bool { return covers(prefix, key.Name, 0) }):
		return true, nil
	case same:
		return false, nil
	case p.owner == "":
		return false, fmt.Errorf("%w: it has another value; overwrite it to replace that", ErrConflict)
	}
	return false, fmt.Errorf("%w: someone else gave it another value; remove it, or adopt it", ErrConflict)
}

func (p *planner) otherOwner(key Key) (first string) {
	for owner, l := range p.others {
		if l[key] != nil && (first == "" || owner < first) {
			first = owner
		}
	}
	return first
}

// own lists a key in our ledger alone: two owners of one key would fight for ever.
func (p *planner) own(key Key, sources []string) {
	p.next.add(key, sources)
	p.next.add(key, p.heldSources(key))
	for owner, l := range p.others {
		if l[key] != nil && !p.frozen {
			if p.taken == nil {
				p.taken = map[string][]Key{}
			}
			p.taken[owner] = append(p.taken[owner], key)
		}
	}
}

// heldSources returns the held groups that gave a key earlier.
func (p *planner) heldSources(key Key) (held []string) {
	for _, source := range p.mine[key] {
		if slices.ContainsFunc(p.groups, func(g Group) bool { return g.Hold && g.ledgerName() == source }) {
			held = append(held, source)
		}
	}
	return held
}

// leave keeps a key, and a label's kept text, as they are on the object and in the ledger.
func (p *planner) leave(key Key) {
	p.settled[key] = true
	p.next.add(key, p.mine[key])
	if text := (Key{KindAnnotation, key.Name}); key.Kind == KindLabel && findDesired(p.desired, text) == nil {
		p.leave(text)
	}
}

// prune removes the owned keys that nobody wants.
func (p *planner) prune() {
	var unwanted []Key
	for key := range p.mine {
		if !p.settled[key] {
			unwanted = append(unwanted, key)
		}
	}
	if len(unwanted) == 0 {
		return
	}
	kept := map[Key]bool{}
	for _, g := range p.groups {
		for _, key := range g.Keep {
			kept[key] = true
		}
	}
	slices.SortFunc(unwanted, compareKeys) // labels first, since they decide for their kept text
	for _, key := range unwanted {
		old, present := p.live.get(key)
		switch {
		case kept[key] || p.heldSources(key) != nil:
			p.leave(key)
			p.plan.Held = append(p.plan.Held, key)
		case p.settled[key]:
		case !p.live.shows(key.Kind):
			p.refuse(key, p.mine[key], fmt.Errorf("not removed: %w", cmp.Or(p.reach.Check(key), errTaintsUnseen)))
			p.leave(key)
		case !present || p.otherOwner(key) != "":
			// It only leaves the ledger.
		default:
			if err := p.remove(key, old, p.reach.Check(key)); err != nil {
				p.refuse(key, p.mine[key], fmt.Errorf("not removed: %w", err))
				p.leave(key)
			}
		}
	}
}

// remove plans a removal, unless there is an objection to it or the filter stops it.
func (p *planner) remove(key Key, old string, objection error) error {
	if objection == nil {
		objection = p.propose(keyChange{Key: key, remove: true})
	}
	if objection == nil {
		p.plan.Changes = append(p.plan.Changes, Change{Key: key, Action: Removed, Old: old})
	}
	return objection
}

// areOptional reports whether only optional groups are among the sources.
func (p *planner) areOptional(sources []string) bool {
	return !slices.ContainsFunc(p.groups, func(g Group) bool { return !g.Optional && slices.Contains(sources, g.ledgerName()) })
}

// lift removes the startup taints unless a wanted label or taint was refused.
func (p *planner) lift() {
	for _, g := range p.groups {
		for _, name := range g.Lift {
			taints, shown := p.live.taints()
			if !shown {
				p.refuse(Key{KindTaint, name}, []string{g.Source}, errTaintsUnseen)
			}
			for _, t := range taints {
				if key := taintKey(t); t.Key == name && !p.lacking && !p.settled[key] {
					p.settled[key], p.plan.lifts = true, true
					if err := p.remove(key, t.Value, p.reach.checkLift(key)); err != nil {
						p.refuse(key, []string{g.Source}, fmt.Errorf("not lifted: %w", err))
					}
				}
			}
		}
	}
}

func (p *planner) propose(i keyChange) error {
	err := p.filter(i)
	if err == nil {
		p.plan.keyChanges = append(p.plan.keyChanges, i)
	}
	return err
}

func (p *planner) refuse(key Key, sources []string, err error) {
	p.plan.Refused = append(p.plan.Refused, &KeyError{key, strings.Join(sources, " and "), err})
}

// finish turns the decisions into the parts of a patch.
func (p *planner) finish() *Plan {
	plan := p.plan
	slices.SortFunc(plan.Changes, func(a, b Change) int { return compareKeys(a.Key, b.Key) })
	slices.SortStableFunc(plan.Refused, func(a, b *KeyError) int { return compareKeys(a.Key, b.Key) })
	for _, c := range plan.Changes {
		switch {
		case c.Kind == KindTaint:
			if plan.spec == nil {
				taints, _ := p.live.taints()
				plan.spec = &nodes.Spec{Taints: changeTaints(taints, plan.Changes)}
			}
		case c.Action == Removed:
			plan.set(c.Key, nil)
		default:
			plan.set(c.Key, &c.New)
		}
	}
	if len(plan.Changes) == 0 {
		p.next.keepGroups(p.mine)
	}
	if p.owner != "" && !p.frozen && (!p.stored || !p.next.equal(p.mine) || p.needsStamp()) {
		// A ledger that admission drops is sent along with other changes, but not alone.
		key := ledgerKeyOf(p.owner)
		if err := p.filter(keyChange{Key: key}); err != nil && len(plan.Changes) == 0 {
			p.refuse(key, nil, err)
		} else {
			p.store(p.owner, p.next, p.stamp)
		}
	}
	for owner, keys := range p.taken {
		rest := maps.Clone(p.others[owner])
		for _, key := range keys {
			delete(rest, key)
		}
		p.store(owner, rest, nodes.Stamp{})
	}
	return plan
}

// needsStamp reports whether the ledger has to be written for its stamp alone.
func (p *planner) needsStamp() bool {
	isDue := p.stamp.Force || (p.stamp.Text != "" && len(p.plan.Changes) > 0)
	return isDue && nodes.StampIn(p.live.annotations[p.owner+ledgerSuffix]) != p.stamp.Text
}

func (p *planner) store(owner string, l ledger, stamp nodes.Stamp) {
	key, value := ledgerKeyOf(owner), l.encode(owner, stamp)
	if _, present := p.live.get(key); present || value != nil {
		p.plan.set(key, value)
	}
}
