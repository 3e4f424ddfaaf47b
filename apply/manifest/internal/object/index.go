package object

import (
	"iter"

	k8slabels "k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// An Index finds values by their labels, without trying a selector on all of them.
// The zero value is ready to use.
type Index[T any] struct {
	all    []*labelled[T]
	byPair map[[2]string][]*labelled[T]
}

type labelled[T any] struct {
	labels k8slabels.Set
	value  T
}

// Add adds a value. It may be added again with other labels.
func (x *Index[T]) Add(labels k8slabels.Set, value T) {
	if x.byPair == nil {
		x.byPair = map[[2]string][]*labelled[T]{}
	}
	entry := &labelled[T]{labels, value}
	x.all = append(x.all, entry)
	for key, text := range labels {
		x.byPair[[2]string{key, text}] = append(x.byPair[[2]string{key, text}], entry)
	}
}

// Matching yields the values whose labels match. A nil selector matches nothing.
func (x *Index[T]) Matching(selector k8slabels.Selector) iter.Seq[T] {
	return func(yield func(T) bool) {
		if selector == nil {
			return
		}
		for _, candidates := range x.fewestCandidates(selector) {
			for _, entry := range candidates {
				if selector.Matches(entry.labels) && !yield(entry.value) {
					return
				}
			}
		}
	}
}

// fewestCandidates returns the entries that meet the selector's narrowest requirement.
func (x *Index[T]) fewestCandidates(selector k8slabels.Selector) [][]*labelled[T] {
	fewest, least := [][]*labelled[T]{x.all}, len(x.all)
	for _, r := range Requirements(selector) {
		if r.Operator() != selection.Equals && r.Operator() != selection.In {
			continue
		}
		var lists [][]*labelled[T]
		total := 0
		for _, text := range r.Values().List() {
			list := x.byPair[[2]string{r.Key(), text}]
			lists, total = append(lists, list), total+len(list)
		}
		if total < least {
			fewest, least = lists, total
		}
	}
	return fewest
}
