package ownership

import (
	"maps"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Preview returns the object that the apply should give, before the server fills
// in defaults. It needs no schema: managedFields shows how each list merges.
func (plan *Plan) Preview() map[string]any {
	return plan.mergeMap(plan.live, plan.want, owners{plan.mine, plan.others})
}

// owners holds the owned fields below one place in an object.
type owners struct{ mine, others *fieldpath.Set }

func (o owners) below(step fieldpath.PathElement) owners {
	return owners{o.mine.WithPrefix(step), o.others.WithPrefix(step)}
}

func holds(s *fieldpath.Set, step fieldpath.PathElement) bool {
	return s.Members.Has(step) || !s.WithPrefix(step).Empty()
}

// stepsTo returns the step to each element of a live list, or nil if the list is atomic.
func (f finder) stepsTo(list []any, owned ...*fieldpath.Set) []fieldpath.PathElement {
	var known []fieldpath.PathElement
	add := func(step fieldpath.PathElement) { known = append(known, step) }
	for _, s := range owned {
		s.Members.Iterate(add)
		s.Children.Iterate(add)
	}
	if len(known) == 0 {
		return nil
	}
	steps := make([]fieldpath.PathElement, len(list))
	for i, element := range list {
		steps[i] = keyOf(element, known[0])
	}
	for _, step := range known {
		if i := f.find(list, step); i >= 0 {
			steps[i] = step
		}
	}
	return steps
}

func (f finder) merge(live, want any, o owners) any {
	switch live := live.(type) {
	case map[string]any:
		if want, ok := want.(map[string]any); ok {
			return f.mergeMap(live, want, o)
		}
	case []any:
		if want, ok := want.([]any); ok {
			return f.mergeList(live, want, o)
		}
	}
	return want
}

func (f finder) mergeMap(live, want map[string]any, o owners) map[string]any {
	merged := map[string]any{}
	maps.Copy(merged, want)
	for key, have := range live {
		step := fieldpath.PathElement{FieldName: &key}
		below := o.below(step)
		// A map that is owned as one leaf is atomic, or else was empty when written.
		// The manifest has the keys that stay in a shared one.
		isOwned := o.mine.Members.Has(step) || o.others.Members.Has(step)
		atomic := isOwned && below.mine.Empty() && below.others.Empty()
		if want[key] == nil {
			if rest, ok := f.prune(have, step, o); ok {
				merged[key] = rest
			}
		} else if !atomic {
			merged[key] = f.merge(have, want[key], below)
		}
	}
	return merged
}

func (f finder) mergeList(live, want []any, o owners) []any {
	steps := f.stepsTo(live, o.mine, o.others)
	if steps == nil {
		return want
	}
	merged := slices.Clone(want)
	for n, have := range live {
		if i := f.find(want, steps[n]); i >= 0 {
			merged[i] = f.merge(have, want[i], o.below(steps[n]))
		} else if rest, ok := f.prune(have, steps[n], o); ok {
			merged = append(merged, rest)
		}
	}
	return merged
}

// prune returns what is left of a value that the manifest no longer has.
func (f finder) prune(have any, step fieldpath.PathElement, o owners) (rest any, stays bool) {
	if !holds(o.mine, step) {
		return have, true
	}
	if !holds(o.others, step) {
		return nil, false
	}
	switch below := o.below(step); have := have.(type) {
	case map[string]any:
		keys := map[string]any{}
		if step.Key != nil {
			for _, key := range *step.Key {
				keys[key.Name] = have[key.Name]
			}
		}
		return f.mergeMap(have, keys, below), true
	case []any:
		if !below.mine.Empty() || !below.others.Empty() {
			return f.mergeList(have, []any{}, below), true
		}
	}
	return have, true
}
