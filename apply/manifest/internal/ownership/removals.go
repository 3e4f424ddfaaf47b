package ownership

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
)

// Removals are the places at which an apply can go wrong: each field that leaves,
// each map or list that the manifest leaves empty, and the keys that must not go
// with them. Kubernetes 1.18 keeps a struct's fields, and every release turns an
// emptied map into null.
type Removals struct {
	plan  *Plan
	paths []fieldpath.Path
}

// Removals finds those places.
func (plan *Plan) Removals() Removals {
	r := Removals{plan: plan}
	plan.leaving(func(p fieldpath.Path) {
		r.paths = append(r.paths, p)
		if parent := p[:len(p)-1]; isEmpty(plan.at(plan.want, parent)) {
			r.paths = append(r.paths, parent)
		}
	})
	return r
}

func isEmpty(v any) bool {
	return reflect.DeepEqual(v, map[string]any{}) || reflect.DeepEqual(v, []any{})
}

// Any reports whether anything leaves.
func (r Removals) Any() bool { return len(r.paths) > 0 }

// Done reports whether result is as it should be in each of those places.
func (r Removals) Done(result map[string]any) bool {
	return r.agree(r.paths, result, r.plan.want) && r.keeps(result)
}

// Agree reports whether two results are alike in each of those places.
func (r Removals) Agree(a, b map[string]any) bool {
	return r.agree(r.paths, a, b) && r.keeps(a) == r.keeps(b)
}

func (r Removals) keeps(result map[string]any) bool {
	return !slices.ContainsFunc(r.plan.kept, func(p fieldpath.Path) bool { return r.plan.at(result, p) == nil })
}

func (r Removals) agree(paths []fieldpath.Path, a, b map[string]any) bool {
	return !slices.ContainsFunc(paths, func(p fieldpath.Path) bool { return !reflect.DeepEqual(r.plan.at(a, p), r.plan.at(b, p)) })
}

// Removed returns the path of each field of before that after lacks, or has reset
// to its default. It compares the objects, so it also shows what the server has
// removed on its own account.
func (plan *Plan) Removed(before, after map[string]any) []string {
	c := comparison{plan: plan}
	c.compare(before, after, nil, plan.all)
	return c.removed
}

type comparison struct {
	plan    *Plan
	removed []string
}

func (c *comparison) compare(before, after any, p fieldpath.Path, owned *fieldpath.Set) {
	if after == nil && len(p) > 0 && c.isRemovedAsOne(before, p) {
		c.add(p)
		return
	}
	switch before := before.(type) {
	case nil:
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(before)) {
			at := child(p, key)
			c.compare(before[key], field.Get(after, key), at, owned.WithPrefix(at[len(p)]))
		}
	case []any:
		c.compareLists(before, field.List(after), p, owned)
	default:
		// The server leaves out a false or empty value that the manifest sets.
		isGone := after == nil || (c.plan.mine.Has(p) && !reflect.DeepEqual(before, after))
		if isGone && c.plan.at(c.plan.want, p) == nil {
			c.add(p)
		}
	}
}

func (c *comparison) isRemovedAsOne(before any, p fieldpath.Path) bool {
	isAtomicList := len(field.List(before)) > 0 && !hasChildren(c.plan.all, p)
	return isAtomicList || p[len(p)-1].FieldName == nil || c.plan.wholes.Has(p)
}

func (c *comparison) compareLists(before, after []any, p fieldpath.Path, owned *fieldpath.Set) {
	steps := c.plan.stepsTo(before, owned)
	for i, step := range steps {
		c.compare(before[i], c.plan.at(after, fieldpath.Path{step}), append(p.Copy(), step), owned.WithPrefix(step))
	}
	if steps != nil {
		return
	}
	for i, successor := range successors(before, after) {
		c.compare(before[i], successor, append(p.Copy(), fieldpath.PathElement{Index: &i}), fieldpath.NewSet())
	}
}

// successors returns what has become of each element of an atomic list, or nil if it
// is gone. The elements have no keys, so each changed one gets the likest that is left.
func successors(before, after []any) []any {
	found, unmatched := make([]any, len(before)), map[string][]int{}
	for i, element := range before {
		unmatched[spell(element)] = append(unmatched[spell(element)], i)
	}
	var changed []any
	for _, element := range after {
		text := spell(element)
		if same := unmatched[text]; len(same) > 0 {
			found[same[0]], unmatched[text] = element, same[1:]
		} else {
			changed = append(changed, element)
		}
	}
	free := slices.Concat(slices.Collect(maps.Values(unmatched))...)
	slices.Sort(free)
	for _, element := range changed[:min(len(changed), len(free))] {
		const lookAhead = 16 // which keeps the time linear
		best := 0
		for n, i := range free[:min(len(free), lookAhead)] {
			if equalFields(before[i], element) > equalFields(before[free[best]], element) {
				best = n
			}
		}
		found[free[best]] = element
		copy(free[1:], free[:best])
		free = free[1:]
	}
	return found
}

func equalFields(a, b any) (n int) {
	for key, value := range field.Map(a) {
		if reflect.DeepEqual(value, field.Get(b, key)) {
			n++
		}
	}
	return n
}

// A listKey is printed in brackets, as in env[name=DEBUG].
type listKey string

func (c *comparison) add(p fieldpath.Path) { c.removed = append(c.removed, spellPath(p)) }

func spellPath(p fieldpath.Path) string {
	var path field.Path
	for _, step := range p {
		switch {
		case step.FieldName != nil:
			path = append(path, *step.FieldName)
		case step.Index != nil:
			path = append(path, *step.Index)
		case step.Value != nil:
			path = append(path, listKey(spell((*step.Value).Unstructured())))
		default:
			var keys []string
			for _, key := range *step.Key {
				keys = append(keys, key.Name+"="+spell(key.Value.Unstructured()))
			}
			path = append(path, listKey(strings.Join(keys, ",")))
		}
	}
	return path.String()
}
