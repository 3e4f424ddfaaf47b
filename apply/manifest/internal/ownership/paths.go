package ownership

import (
	"fmt"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
)

// A finder follows managedFields paths through objects. It indexes each list
// that it enters, so that a long one is not searched again for every element.
type finder map[indexedList]map[string][]int

type indexedList struct {
	first *any   // identifies the list
	key   string // the field that it is indexed by; empty for a set
}

// at returns the value at path in v, or nil.
func (f finder) at(v any, path fieldpath.Path) any {
	for _, step := range path {
		if step.FieldName != nil {
			v = field.Get(v, *step.FieldName)
			continue
		}
		i := f.find(field.List(v), step)
		if i < 0 {
			return nil
		}
		v = field.Get(v, i)
	}
	return v
}

// has is true for an explicit null too.
func (f finder) has(v any, path fieldpath.Path) bool {
	last := len(path) - 1
	if path[last].FieldName == nil {
		return f.at(v, path) != nil
	}
	_, ok := field.Map(f.at(v, path[:last]))[*path[last].FieldName]
	return ok
}

// find returns the index of the element that step leads to, or -1.
func (f finder) find(list []any, step fieldpath.PathElement) int {
	if len(list) == 0 {
		return -1
	}
	id := indexedList{first: &list[0]}
	var wanted value.Value
	switch {
	case step.Value != nil:
		wanted = *step.Value
	case step.Key != nil && len(*step.Key) > 0:
		id.key, wanted = (*step.Key)[0].Name, (*step.Key)[0].Value
	default:
		return -1
	}
	if f[id] == nil {
		f[id] = map[string][]int{}
		for i, element := range list {
			if id.key != "" {
				element = field.Get(element, id.key)
			}
			f[id][spell(element)] = append(f[id][spell(element)], i)
		}
	}
	for _, i := range slices.Concat(f[id][spell(wanted.Unstructured())], f[id][spell(nil)]) {
		if matches(list[i], step) {
			return i
		}
	}
	return -1
}

// spell returns the same text for equal values, whichever numeric type holds them.
func spell(v any) string {
	if number, ok := v.(float64); ok && number == float64(int64(number)) {
		v = int64(number)
	}
	return fmt.Sprint(v)
}

// matches reports whether step leads to a list element. A key that the element
// omits has a default on the server, and matches.
func matches(element any, step fieldpath.PathElement) bool {
	if step.Value != nil {
		return value.Equals(*step.Value, value.NewValueInterface(element))
	}
	return !slices.ContainsFunc(*step.Key, func(key value.Field) bool {
		got := field.Get(element, key.Name)
		return got != nil && !value.Equals(key.Value, value.NewValueInterface(got))
	})
}

// keyOf returns the step to an element, given that to a sibling.
func keyOf(element any, sibling fieldpath.PathElement) fieldpath.PathElement {
	if sibling.Key == nil {
		v := value.NewValueInterface(element)
		return fieldpath.PathElement{Value: &v}
	}
	var key value.FieldList
	for _, f := range *sibling.Key {
		key = append(key, value.Field{Name: f.Name, Value: value.NewValueInterface(field.Get(element, f.Name))})
	}
	return fieldpath.PathElement{Key: &key}
}

func child(p fieldpath.Path, name string) fieldpath.Path {
	return append(p.Copy(), fieldpath.PathElement{FieldName: &name})
}

// nameAt returns the field name at an offset from the end of p, where -1 is the
// last step. It is empty for a list element, and beyond the start.
func nameAt(p fieldpath.Path, offset int) string {
	if i := len(p) + offset; i >= 0 && p[i].FieldName != nil {
		return *p[i].FieldName
	}
	return ""
}

func hasChildren(set *fieldpath.Set, p fieldpath.Path) bool {
	for _, step := range p {
		set = set.WithPrefix(step)
	}
	return !set.Empty()
}

// isWithin reports whether set has p or one of its parents.
func isWithin(set *fieldpath.Set, p fieldpath.Path) bool {
	for n := range p {
		if set.Has(p[:n+1]) {
			return true
		}
	}
	return false
}
