package apply

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubemeta/kubemeta/annotations"
	"github.com/kubemeta/kubemeta/internal/printable"
	"github.com/kubemeta/kubemeta/labels"
)

// A Group is the keys that one source wants on an object. The groups of one
// call are the owner's whole desired state.
type Group struct {
	// Source names the group in errors and in the ledger, such as "cpu" or
	// "rule gpu". Keep it the same from call to call.
	Source string
	// Labels are written verbatim, and must be legal.
	Labels map[string]string
	// TextLabels hold any text, written as by [labels.Encode]. Text that has to
	// be shortened is kept in an annotation under the same key.
	TextLabels map[string]string
	// SlugLabels hold any text, written as by [labels.Slug]. Text that the slug
	// changes is kept in an annotation under the same key.
	SlugLabels  map[string]string
	Annotations map[string]string
	// Taints apply to Nodes that are read whole, and need [Reach.Taints].
	Taints []Taint
	// Lift names startup taints to remove in the same patch, whoever set them.
	// They stay while any wanted label or taint is refused. A privileged key, such
	// as a Node role, also has to be in [Reach].
	Lift []string
	// Optional says that a refusal of this group's keys keeps no startup taint on.
	Optional bool
	// Hold says that the source could not be read, so none of the keys that it
	// gave earlier is removed. Keys that it gives now are still set.
	Hold bool
	// Keep is Hold for single keys, whichever group gave them.
	Keep []Key
}

// A Kind says which part of an object a key is in.
type Kind uint8

// The kinds of key.
const (
	KindLabel Kind = iota
	KindAnnotation
	KindTaint
)

func (k Kind) String() string {
	switch k {
	case KindLabel:
		return "label"
	case KindAnnotation:
		return "annotation"
	default:
		return "taint"
	}
}

// A Key names one label, annotation or taint. A taint's name is "key:Effect".
type Key struct {
	Kind Kind
	Name string
}

func (k Key) String() string { return fmt.Sprintf(`%s "%s"`, k.Kind, printable.Line(k.Name, 320)) }

func compareKeys(a, b Key) int {
	if a.Kind != b.Kind {
		return cmp.Compare(a.Kind, b.Kind)
	}
	return strings.Compare(a.Name, b.Name)
}

// A desiredKey is one wanted key, as it will be stored.
type desiredKey struct {
	Key
	value    string
	original string // the text to keep beside a label, if any
	sources  []string
	err      error
}

// desiredKeysOf encodes and validates the groups. The result is sorted, with one desiredKey per key.
func desiredKeysOf(groups []Group) []desiredKey {
	size := 0
	for _, g := range groups {
		size += len(g.Labels) + len(g.TextLabels) + len(g.SlugLabels) + len(g.Annotations) + len(g.Taints)
	}
	desired := make([]desiredKey, 0, size)
	for _, g := range groups {
		desired = g.appendDesired(desired)
	}
	slices.SortFunc(desired, func(a, b desiredKey) int {
		if order := compareKeys(a.Key, b.Key); order != 0 {
			return order
		}
		return strings.Compare(a.sources[0], b.sources[0])
	})

	merged := desired[:0]
	for _, w := range desired {
		if len(merged) == 0 || merged[len(merged)-1].Key != w.Key {
			merged = append(merged, w)
			continue
		}
		first := &merged[len(merged)-1]
		first.sources = slices.Compact(slices.Concat(first.sources, w.sources))
		if first.value != w.value || first.original != w.original {
			first.err = fmt.Errorf("%w: it is wanted with two different values; make them agree", ErrConflict)
		}
	}
	for i, w := range merged {
		if w.original == "" {
			continue
		}
		if rival := findDesired(merged, Key{KindAnnotation, w.Name}); rival != nil {
			rival.err = errors.New("a label keeps its text in the annotation with the same key, so both cannot be wanted; rename one")
			merged[i].err = rival.err
		}
	}
	return merged
}

func findDesired(desired []desiredKey, key Key) *desiredKey {
	if i, ok := slices.BinarySearchFunc(desired, key, func(w desiredKey, k Key) int { return compareKeys(w.Key, k) }); ok {
		return &desired[i]
	}
	return nil
}

func (g Group) appendDesired(desired []desiredKey) []desiredKey {
	sources := []string{g.ledgerName()}
	label := func(name, value, original string) {
		err := labels.ValidateKey(name)
		if err == nil {
			err = labels.ValidateValue(name, value)
		}
		desired = append(desired, desiredKey{Key{KindLabel, name}, value, original, sources, err})
	}
	for name, value := range g.Labels {
		label(name, value, "")
	}
	for name, text := range g.TextLabels {
		if value, needsOriginal := labels.Value(text); needsOriginal {
			label(name, value, labels.Original(text))
		} else {
			label(name, value, "")
		}
	}
	for name, text := range g.SlugLabels {
		if slug := labels.Slug(text); slug != text {
			label(name, slug, labels.Original(text))
		} else {
			label(name, slug, "")
		}
	}
	for name, value := range g.Annotations {
		err := cmp.Or(annotations.ValidateKey(name), annotations.ValidateValue(name, value))
		if isLedgerKey(name) {
			err = fmt.Errorf("keys that end in %q are ledgers; choose another name", ledgerSuffix)
		}
		desired = append(desired, desiredKey{Key{KindAnnotation, name}, value, "", sources, err})
	}
	for _, t := range g.Taints {
		desired = append(desired, desiredKey{t.key(), t.Value, "", sources, t.Validate()})
	}
	return desired
}

// ledgerName is the source as JSON will give it back.
func (g Group) ledgerName() string { return strings.ToValidUTF8(g.Source, "?") }
