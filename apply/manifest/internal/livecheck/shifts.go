package livecheck

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	k8slabels "k8s.io/apimachinery/pkg/labels"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/api"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/batch"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
)

// A Relabel is a change to the labels of an item's pods.
type Relabel struct {
	Item          *batch.Item
	Before, After k8slabels.Set
}

// A Shift is a NetworkPolicy's gain or loss of relabelled pods.
type Shift struct {
	*Relabel
	Policy object.Ref
	Part   string // podSelector, ingress or egress
	Gains  bool
	// IsEdited is true if the batch changes that part of the policy too.
	IsEdited bool
}

// PolicyName returns the policy's name, with its namespace if that is not the pods'.
func (s Shift) PolicyName() string {
	if s.Policy.Namespace != s.Item.Ref.Namespace {
		return s.Policy.Namespace + "/" + s.Policy.Name
	}
	return s.Policy.Name
}

const ownPods = "podSelector"

// A peer selects pods. With no namespaces, it does so in the policy's own.
type peer struct{ pods, namespaces k8slabels.Selector }

// A part of a policy is its own pods, or those that one direction allows on some ports.
type part struct{ name, ports string }

// peersOf returns the selectors of each part of a policy. Rules for the same ports are one part.
func peersOf(policy map[string]any) map[part][]peer {
	orAll := func(selector map[string]any) k8slabels.Selector {
		if selector == nil {
			return k8slabels.Everything()
		}
		if parsed := object.LabelSelector(selector); parsed != nil {
			return parsed
		}
		return k8slabels.Nothing() // the offline check has reported it
	}
	parts := map[part][]peer{{name: ownPods}: {{pods: orAll(field.Map(policy, "spec", ownPods))}}}
	for direction, ends := range map[string]string{"ingress": "from", "egress": "to"} {
		for _, r := range field.List(policy, "spec", direction) {
			var ports []string
			for _, p := range field.List(r, "ports") {
				ports = append(ports, fmt.Sprint(field.Get(p, "port"), "/", protocolOf(p), field.Int(p, "endPort")))
			}
			key := part{direction, strings.Join(ports, " ")}
			if len(field.List(r, ends)) == 0 {
				parts[key] = append(parts[key], peer{k8slabels.Everything(), k8slabels.Everything()})
			}
			for _, end := range field.List(r, ends) {
				if field.Get(end, "ipBlock") == nil {
					parts[key] = append(parts[key], peer{orAll(field.Map(end, "podSelector")), object.LabelSelector(field.Map(end, "namespaceSelector"))})
				}
			}
		}
	}
	return parts
}

// allowing returns the peers of a part, with those that its direction allows on every port.
func allowing(parts map[part][]peer, p part) []peer {
	if p.ports == "" {
		return parts[p]
	}
	return slices.Concat(parts[p], parts[part{name: p.name}])
}

func sortedParts(was, now map[part][]peer) []part {
	both := maps.Clone(was)
	maps.Copy(both, now)
	return slices.SortedFunc(maps.Keys(both), func(a, b part) int { return strings.Compare(a.name+a.ports, b.name+b.ports) })
}

// A shiftFinder compares policies with relabels.
type shiftFinder struct {
	*batch.Batch
	everywhere  object.Index[*Relabel]
	byNamespace map[string]*object.Index[*Relabel]
	namespaces  map[string]k8slabels.Set // the labels of those that have been read
}

// PolicyShifts returns how the relabels move pods into and out of network policies.
// next has the policies that change along with them.
func PolicyShifts(ctx context.Context, b *batch.Batch, relabels []*Relabel, next map[object.Ref]map[string]any) ([]Shift, error) {
	f := &shiftFinder{Batch: b, byNamespace: map[string]*object.Index[*Relabel]{}, namespaces: map[string]k8slabels.Set{}}
	for _, r := range relabels {
		namespace := r.Item.Ref.Namespace
		f.byNamespace[namespace] = cmp.Or(f.byNamespace[namespace], &object.Index[*Relabel]{})
		for _, index := range []*object.Index[*Relabel]{&f.everywhere, f.byNamespace[namespace]} {
			index.Add(r.Before, r)
			index.Add(r.After, r)
		}
	}
	policies, err := f.listPolicies(ctx)
	var shifts []Shift
	for _, policy := range policies {
		ref := object.RefOf(policy)
		was := peersOf(policy)
		now := was
		if next[ref] != nil {
			now = peersOf(next[ref])
		}
		for _, p := range sortedParts(was, now) {
			shifts = append(shifts, f.shifts(ctx, Shift{Policy: ref, Part: p.name}, allowing(was, p), allowing(now, p))...)
		}
	}
	return shifts, err
}

// listPolicies lists all namespaces if the caller may, since a policy can admit pods from any.
func (f *shiftFinder) listPolicies(ctx context.Context) ([]map[string]any, error) {
	from := api.Collection{APIVersion: "networking.k8s.io/v1", Resource: "networkpolicies"}
	policies, err := f.List(ctx, from)
	if !apierrors.IsForbidden(err) {
		return policies, err
	}
	for _, from.Namespace = range field.Keys(f.byNamespace) {
		list, err := f.List(ctx, from)
		if err != nil {
			return policies, err
		}
		policies = append(policies, list...)
	}
	return policies, nil
}

// shifts completes base for each relabel that one part of a policy gains or loses.
func (f *shiftFinder) shifts(ctx context.Context, base Shift, was, now []peer) (shifts []Shift) {
	base.IsEdited = !reflect.DeepEqual(was, now)
	for _, r := range f.candidates(base.Policy.Namespace, slices.Concat(was, now)) {
		selects := func(peers []peer, labels k8slabels.Set) bool {
			return slices.ContainsFunc(peers, func(p peer) bool {
				return p.pods.Matches(labels) && f.reaches(ctx, p, base.Policy.Namespace, r.Item.Ref.Namespace)
			})
		}
		before, after := selects(was, r.Before), selects(now, r.After)
		// The policy is written first, and so meets the old pods during the rollout.
		meanwhile := selects(now, r.Before)
		isDueToLabels := before != selects(was, r.After) || meanwhile != after
		if isDueToLabels && (before != after || (before && !meanwhile)) {
			base.Relabel, base.Gains = r, !before
			shifts = append(shifts, base)
		}
	}
	return shifts
}

// candidates returns the relabels whose labels, before or after, one of the peers matches.
func (f *shiftFinder) candidates(namespace string, peers []peer) (found []*Relabel) {
	seen := map[*Relabel]bool{}
	for _, p := range peers {
		index := f.byNamespace[namespace]
		if p.namespaces != nil {
			index = &f.everywhere
		}
		if index == nil || p.pods.Empty() {
			continue // no change of labels matters to a selector that takes every pod
		}
		for r := range index.Matching(p.pods) {
			if !seen[r] {
				seen[r] = true
				found = append(found, r)
			}
		}
	}
	return found
}

// reaches reports whether a peer of a policy in one namespace looks at the pods of another.
func (f *shiftFinder) reaches(ctx context.Context, p peer, from, to string) bool {
	if p.namespaces == nil {
		return from == to
	}
	if f.namespaces[to] == nil {
		// A namespace that cannot be read is still known by the label of its name.
		live, _ := f.API.Get(ctx, api.Collection{APIVersion: "v1", Resource: "namespaces"}.Named(to))
		f.namespaces[to] = k8slabels.Merge(k8slabels.Set{corev1.LabelMetadataName: to}, object.OwnLabels(live))
	}
	return p.namespaces.Matches(f.namespaces[to])
}
