package livecheck

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	k8slabels "k8s.io/apimachinery/pkg/labels"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/api"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/batch"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/rule"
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
	Part   string // podSelector, or a rule such as ingress[0]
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

// peersOf returns the selectors of each part of a policy.
func peersOf(policy map[string]any) map[string][]peer {
	orAll := func(selector map[string]any) k8slabels.Selector {
		if selector == nil {
			return k8slabels.Everything()
		}
		if parsed := object.LabelSelector(selector); parsed != nil {
			return parsed
		}
		return k8slabels.Nothing() // the offline check has reported it
	}
	parts := map[string][]peer{ownPods: {{pods: orAll(field.Map(policy, "spec", ownPods))}}}
	for direction, ends := range map[string]string{"ingress": "from", "egress": "to"} {
		for i, r := range field.List(policy, "spec", direction) {
			part := fmt.Sprintf("%s[%d]", direction, i)
			for _, end := range field.List(r, ends) {
				if field.Get(end, "ipBlock") == nil {
					parts[part] = append(parts[part], peer{orAll(field.Map(end, "podSelector")), object.LabelSelector(field.Map(end, "namespaceSelector"))})
				}
			}
		}
	}
	return parts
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
		parts := maps.Clone(was)
		maps.Copy(parts, now)
		for _, part := range field.Keys(parts) {
			shifts = append(shifts, f.shifts(ctx, Shift{Policy: ref, Part: part}, was[part], now[part])...)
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

func (c *checker) checkPolicies(ctx context.Context) error {
	if err := c.checkPolicySelectors(ctx); err != nil {
		return err
	}
	var relabels []*Relabel
	for _, namespace := range field.Keys(c.sources) {
		for _, s := range c.sources[namespace] {
			if s.changes && !maps.Equal(s.before.labels, s.after.labels) {
				relabels = append(relabels, &Relabel{s.Item, s.before.labels, s.after.labels})
			}
		}
	}
	if relabels == nil {
		return nil
	}
	shifts, err := PolicyShifts(ctx, c.Batch, relabels, c.next)
	for _, s := range shifts {
		c.reportOutage(s.Item, s.finding())
	}
	if err != nil {
		return c.unchecked(relabels[0].Item, rule.NetworkPolicy, "network policies", err)
	}
	return nil
}

// finding is a mere warning for a shift that cuts off no traffic, or that was surely meant.
func (s Shift) finding() *object.Finding {
	var effect string
	switch {
	case s.Gains && s.Part == ownPods:
		effect = "gain these pods, and limit their traffic"
	case s.Part == ownPods:
		effect = "lose these pods, and no longer allow or limit their traffic"
	case s.Gains:
		effect = "gain these pods in " + s.Part + ", and allow their traffic"
	default:
		effect = "lose these pods in " + s.Part + ", and no longer allow their traffic"
	}
	f := s.Item.Finding(rule.NetworkPolicy, s.Item.Ref.TemplatePath().Child("metadata", "labels"), "the NetworkPolicy "+s.PolicyName()+" would "+effect,
		"keep the labels that the policy selects on, or first make it select old and new pods alike; if this is meant, use --allow-service-outage")
	if s.Gains && (s.Part != ownPods || s.IsEdited) {
		f.IsWarning, f.Fix = true, "if that is not meant, use a label that the policy does not select on"
	}
	return f
}

// checkPolicySelectors compares the running pods with each podSelector that the batch changes.
func (c *checker) checkPolicySelectors(ctx context.Context) error {
	populations := map[string]*population{}
	for _, it := range c.Where(func(it *batch.Item) bool { return isPolicy(it.Ref) && it.Live != nil }) {
		was, now := peersOf(it.Live)[ownPods][0].pods, peersOf(c.next[it.Ref])[ownPods][0].pods
		changes := object.SelectorChanges(was, now)
		if changes == "" {
			continue
		}
		if populations[it.Ref.Namespace] == nil {
			pods, err := c.populationOf(ctx, it.Ref.Namespace)
			if err != nil {
				return c.unchecked(it, rule.NetworkPolicy, "the running pods", err)
			}
			populations[it.Ref.Namespace] = pods
		}
		running := &populations[it.Ref.Namespace].now
		before, after := slices.Collect(running.Matching(was)), slices.Collect(running.Matching(now))
		lost := slices.DeleteFunc(slices.Clone(before), func(p *pod) bool { return now.Matches(p.labels) })
		gained := len(after) - len(before) + len(lost)
		if len(lost)+gained == 0 {
			continue
		}
		f := it.Finding(rule.NetworkPolicy, field.Path{"spec", ownPods},
			fmt.Sprintf("the manifest %s, so the policy would lose %d of its %s and gain %d", changes, len(lost), object.Count(len(before), "pod"), gained),
			"select on labels that old and new pods share; if this is meant, use --allow-service-outage")
		f.IsWarning = len(lost) == 0 || len(lost) < len(before)
		c.reportOutage(it, f)
	}
	return nil
}
