package livecheck

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/api"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/batch"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/rule"
)

func (c *checker) checkPolicies(ctx context.Context) error {
	if err := c.checkPolicySelectors(ctx); err != nil {
		return err
	}
	if err := c.checkPolicyPorts(ctx); err != nil {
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
		effect = "gain these pods in an " + s.Part + " rule, and allow their traffic"
	default:
		effect = "lose these pods in an " + s.Part + " rule, and no longer allow their traffic"
	}
	f := s.Item.Finding(rule.NetworkPolicy, s.Item.Ref.TemplatePath().Child("metadata", "labels"), "the NetworkPolicy "+s.PolicyName()+" would "+effect,
		"keep the labels that the policy selects on, or first make it select old and new pods alike; if this is meant, use --allow-service-outage")
	if s.Gains && (s.Part != ownPods || s.IsEdited) {
		f.IsWarning, f.Fix = true, "if that is not meant, use a label that the policy does not select on"
	}
	return f
}

// checkPolicySelectors compares the running pods with the selectors that the batch changes in a policy.
func (c *checker) checkPolicySelectors(ctx context.Context) error {
	populations := map[string]*population{}
	for _, it := range c.Where(func(it *batch.Item) bool { return isPolicy(it.Ref) && it.Live != nil }) {
		was, now := peersOf(it.Live), peersOf(c.next[it.Ref])
		if reflect.DeepEqual(was, now) {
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
		for _, p := range sortedParts(was, now) {
			if !reflect.DeepEqual(was[p], now[p]) {
				c.checkPolicyPart(it, p, selected(running, allowing(was, p)), selected(running, allowing(now, p)))
			}
		}
	}
	return nil
}

// selected returns the running pods of the policy's own namespace that the peers surely select.
func selected(running *object.Index[*pod], peers []peer) sets.Set[*pod] {
	pods := sets.New[*pod]()
	for _, p := range peers {
		if p.namespaces == nil || p.namespaces.Empty() {
			pods.Insert(slices.Collect(running.Matching(p.pods))...)
		}
	}
	return pods
}

// checkPolicyPart only warns about a rule, since editing one is how access is meant to be taken away.
func (c *checker) checkPolicyPart(it *batch.Item, p part, before, after sets.Set[*pod]) {
	lost, gained := before.Difference(after).Len(), after.Difference(before).Len()
	if lost == 0 && (gained == 0 || p.name != ownPods) {
		return
	}
	f := it.Finding(rule.NetworkPolicy, field.Path{"spec", p.name},
		fmt.Sprintf("with this change it would lose %d of its %s, and gain %d", lost, object.Count(before.Len(), "pod"), gained),
		"if that is not meant, select on labels that old and new pods share")
	f.IsWarning = p.name != ownPods || lost == 0 || lost < before.Len()
	if !f.IsWarning {
		f.Fix += "; if it is, use --allow-service-outage"
	}
	c.reportOutage(it, f)
}

// checkPolicyPorts finds an ingress rule that allows a port by a name which its pods lose.
func (c *checker) checkPolicyPorts(ctx context.Context) error {
	for _, namespace := range field.Keys(c.sources) {
		var losing object.Index[*source]
		var first *source
		for _, s := range c.sources[namespace] {
			if s.changes && !maps.Equal(s.before.ports, s.after.ports) {
				losing.Add(s.after.labels, s)
				first = cmp.Or(first, s)
			}
		}
		if first == nil {
			continue
		}
		policies, err := c.List(ctx, api.Collection{APIVersion: "networking.k8s.io/v1", Resource: "networkpolicies", Namespace: namespace})
		if err != nil {
			return c.unchecked(first.Item, rule.NetworkPolicy, "network policies", err)
		}
		for _, policy := range policies {
			if next := c.next[object.RefOf(policy)]; next != nil {
				policy = next
			}
			c.checkIngressPorts(policy, &losing)
		}
	}
	return nil
}

func (c *checker) checkIngressPorts(policy map[string]any, losing *object.Index[*source]) {
	for _, r := range field.List(policy, "spec", "ingress") {
		for _, allowed := range field.List(r, "ports") {
			named := port{field.String(allowed, "port"), protocolOf(allowed)}
			if named.name == "" {
				continue
			}
			for s := range losing.Matching(peersOf(policy)[part{name: ownPods}][0].pods) {
				if s.before.ports[named] && !s.after.ports[named] {
					c.reportOutage(s.Item, s.Finding(rule.NetworkPolicy, s.Ref.TemplatePath().Child("spec", "containers"),
						fmt.Sprintf("the NetworkPolicy %s allows traffic to the port %q, which these pods would no longer have", object.NameOf(policy), named.name),
						"keep the port's name, or give the policy's port as a number"))
				}
			}
		}
	}
}
