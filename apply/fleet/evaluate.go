package fleet

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8slabels "k8s.io/apimachinery/pkg/labels"

	"github.com/kubemeta/kubemeta/apply"
	"github.com/kubemeta/kubemeta/internal/nodes"
	"github.com/kubemeta/kubemeta/labels"
)

// mostRounds is the longest chain of rules that read each other's labels.
const mostRounds = 32

// evaluate returns the rules' output for node. owned lists the keys that the
// controller already owns there. Rules that never settle are held, and named in the error.
//
// It starts from the Node without the controller's labels, and feeds the rules
// their own results until those stop changing. So a chain of rules takes one
// patch, and no label can keep itself alive or switch itself off.
func (s *setup) evaluate(node *nodes.Node, owned []apply.Key) ([]apply.Group, error) {
	base := metav1.ObjectMeta{Name: node.Name, Labels: map[string]string{}, Annotations: map[string]string{}}
	for key, value := range node.Labels {
		if s.reads[key] {
			base.Labels[key] = value
			if text, ok := node.Annotations[key]; ok {
				base.Annotations[key] = text
			}
		}
	}
	for _, key := range owned {
		// A forged ledger must not hide labels that the controller cannot have set.
		if key.Kind == apply.KindLabel && s.reads[key.Name] && s.reach.Check(key) == nil {
			delete(base.Labels, key.Name)
		}
	}

	view := base
	var (
		groups, last []apply.Group
		unsettled    = map[int]bool{}
	)
	for round := range 2 * mostRounds {
		last, groups = groups, make([]apply.Group, len(s.rules))
		for i, r := range s.rules {
			groups[i] = r.evaluate(&view)
			if round >= mostRounds && !reflect.DeepEqual(groups[i], last[i]) {
				unsettled[i] = true
			}
		}
		next := s.overlay(base, node, groups)
		if maps.Equal(next.Labels, view.Labels) {
			return slices.DeleteFunc(groups, func(g apply.Group) bool { return g.Source == "" }), nil
		}
		view = next
	}
	var cycle []*rule
	for _, i := range slices.Sorted(maps.Keys(unsettled)) {
		groups[i] = apply.Group{Source: s.rules[i].source, Hold: true}
		cycle = append(cycle, s.rules[i])
	}
	return groups, cycleError(cycle)
}

// overlay returns the labels that rules read, as they will be once groups are applied.
func (s *setup) overlay(base metav1.ObjectMeta, node *nodes.Node, groups []apply.Group) metav1.ObjectMeta {
	view := metav1.ObjectMeta{Name: base.Name, Labels: maps.Clone(base.Labels), Annotations: maps.Clone(base.Annotations)}
	given, disputed := map[string]string{}, map[string]bool{}
	give := func(key, value string) bool {
		if _, foreign := base.Labels[key]; !s.reads[key] || (foreign && !s.adopt) ||
			s.reach.Check(apply.Key{Kind: apply.KindLabel, Name: key}) != nil {
			return false
		}
		if earlier, ok := given[key]; ok && earlier != value {
			disputed[key] = true
		}
		given[key], view.Labels[key] = value, value
		return true
	}
	for _, g := range groups {
		for key, value := range g.Labels {
			give(key, value)
		}
		for key, text := range g.TextLabels {
			if value, shortened := labels.Value(text); give(key, value) && shortened {
				view.Annotations[key] = labels.Original(text)
			}
		}
	}
	for key := range disputed { // it stays as it is
		if value, ok := node.Labels[key]; ok {
			view.Labels[key] = value
		} else {
			delete(view.Labels, key)
		}
	}
	return view
}

// obstacles spells out the labels of a Node that keep the rules from giving it a key:
// each that fails a condition of a rule with that key, and each that makes up a key.
// If rules give such a label in turn, its own obstacles count too.
func (s *setup) obstacles(node *nodes.Node, key apply.Key) string {
	var text strings.Builder
	chain := []apply.Key{key}
	for i := 0; i < len(chain); i++ {
		for _, r := range s.rulesFor(chain[i]) {
			for _, name := range r.obstacles(node, chain[i]) {
				label := apply.Key{Kind: apply.KindLabel, Name: name}
				if !slices.Contains(chain, label) {
					chain = append(chain, label)
				}
				if !s.adopt || s.rulesFor(label) == nil { // An adopted label stops being the Node's own.
					value, ok := node.Labels[name]
					fmt.Fprintln(&text, name, value, ok)
				}
			}
		}
	}
	return text.String()
}

// rulesFor returns the rules that may give a key.
func (s *setup) rulesFor(key apply.Key) (rules []*rule) {
	for _, r := range s.rules {
		if slices.ContainsFunc(r.outputs, func(o output) bool { return o.mayGive(key) }) {
			rules = append(rules, r)
		}
	}
	return rules
}

// obstacles names the labels that fail the rule's conditions, or that it makes the key from.
func (r *rule) obstacles(node *nodes.Node, key apply.Key) (names []string) {
	requirements, _ := r.selector.Requirements()
	for _, requirement := range requirements {
		if !requirement.Matches(k8slabels.Set(node.Labels)) {
			names = append(names, requirement.Key())
		}
	}
	for _, o := range r.outputs {
		if o.mayGive(key) {
			names = append(names, o.key.references()...)
		}
	}
	return names
}

func (o output) mayGive(key apply.Key) bool {
	name, _, _ := strings.Cut(key.Name, ":")
	return o.kind == key.Kind && o.key.mayGive(name)
}
