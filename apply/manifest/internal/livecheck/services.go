package livecheck

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	k8slabels "k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/api"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/batch"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/rule"
)

// A service is a live Service with a selector, before and after the apply.
type service struct {
	name     string
	item     *batch.Item // nil if it is not in the batch
	was, now k8slabels.Selector
	targets  []target
}

// A target is what one port of a Service asks of a pod, before and after.
type target struct {
	was, now port
	isNew    bool // the Service does not have that port yet
}

// serviceOf returns nil if the endpoints are managed by hand.
func (c *checker) serviceOf(live map[string]any) *service {
	ref := object.RefOf(live)
	next := live
	if c.ByRef[ref] != nil {
		next = c.next[ref]
	}
	s := &service{name: ref.Name, item: c.ByRef[ref], was: object.SelectorOf(live), now: object.SelectorOf(next)}
	if s.was == nil || s.now == nil {
		return nil
	}
	s.targets = []target{{}} // first any pod at all
	byNumber, byName := map[string]any{}, map[string]any{}
	number := func(p any) string { return fmt.Sprint(field.Get(p, "port"), protocolOf(p)) }
	for _, p := range field.List(live, "spec", "ports") {
		byNumber[number(p)], byName[field.String(p, "name")] = p, p
	}
	for _, p := range field.List(next, "spec", "ports") {
		earlier, ok := byNumber[number(p)]
		if !ok {
			earlier, ok = byName[field.String(p, "name")]
		}
		if namedTarget(p) != (port{}) {
			s.targets = append(s.targets, target{namedTarget(earlier), namedTarget(p), !ok})
		}
	}
	return s
}

func namedTarget(servicePort any) port {
	if name := field.String(servicePort, "targetPort"); name != "" {
		return port{name, protocolOf(servicePort)}
	}
	return port{}
}

func (s *service) changes() bool {
	return object.SelectorChanges(s.was, s.now) != "" || slices.ContainsFunc(s.targets, func(t target) bool { return t.was != t.now })
}

// A turnover is the labels and ports that come to or leave any pod of a namespace.
type turnover struct {
	first  *source // one of those that change, or nil
	labels map[[2]string]bool
	ports  map[port]bool
}

func turnoverOf(sources []*source) turnover {
	t := turnover{labels: map[[2]string]bool{}, ports: map[port]bool{}}
	add := func(from, to shape) {
		for key, value := range from.labels {
			if !to.labels.Has(key) || to.labels[key] != value {
				t.labels[[2]string{key, value}] = true
			}
		}
		for p := range from.ports {
			t.ports[p] = t.ports[p] || !to.ports[p]
		}
	}
	for _, s := range sources {
		if s.changes {
			t.first = cmp.Or(t.first, s)
			add(s.before, s.after)
			add(s.after, s.before)
		}
	}
	return t
}

// concerns saves listing the pods when, as in most releases, no Service looks at what changes.
func (t turnover) concerns(s *service) bool {
	for _, r := range object.Requirements(s.now) {
		if value, _ := s.now.RequiresExactMatch(r.Key()); t.labels[[2]string{r.Key(), value}] {
			return true
		}
	}
	return slices.ContainsFunc(s.targets, func(target target) bool { return t.ports[target.now] })
}

func (c *checker) checkServices(ctx context.Context) error {
	inBatch := map[string][]map[string]any{}
	for namespace := range c.sources {
		inBatch[namespace] = nil
	}
	for _, it := range c.ByKind[schema.GroupKind{Kind: "Service"}] {
		if it.Live != nil {
			inBatch[it.Ref.Namespace] = append(inBatch[it.Ref.Namespace], it.Live)
		}
	}
	for _, namespace := range field.Keys(inBatch) {
		if err := c.checkServicesIn(ctx, namespace, inBatch[namespace]); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) checkServicesIn(ctx context.Context, namespace string, services []map[string]any) error {
	t := turnoverOf(c.sources[namespace])
	if t.first != nil {
		all, err := c.List(ctx, api.Collection{APIVersion: "v1", Resource: "services", Namespace: namespace})
		if err == nil {
			services = all
		} else if err := c.unchecked(t.first.Item, rule.ServiceOutage, "the Services outside the batch", err); err != nil {
			return err
		}
	}
	var concerned []*service
	for _, live := range services {
		if s := c.serviceOf(live); s != nil && (s.changes() || t.concerns(s)) {
			concerned = append(concerned, s)
		}
	}
	if concerned == nil {
		return nil
	}
	pods, err := c.populationOf(ctx, namespace)
	for _, s := range concerned {
		switch {
		case err == nil:
			c.checkService(s, pods)
		case s.item == nil:
			return c.unchecked(t.first.Item, rule.ServiceOutage, "the Service "+s.name, err)
		default:
			return c.Fail(s.item, err)
		}
	}
	return nil
}

func (c *checker) checkService(s *service, pods *population) {
	for _, t := range s.targets {
		if firstServing(&pods.now, s.was, t.was) == nil {
			continue
		}
		serving := firstServing(&pods.now, s.now, t.now)
		if serving == nil && t.isNew && firstServing(&pods.later, s.now, t.now) != nil {
			continue // The port comes with the pods that have it.
		}
		if serving == nil {
			c.reportOutage(s.item, s.immediateOutage(t, pods))
			return
		}
		if firstServing(&pods.later, s.now, t.now) == nil {
			blamed := cmp.Or(s.item, serving.source.Item)
			c.reportOutage(blamed, s.rolloutOutage(t, serving.source))
			return
		}
	}
	if s.item != nil {
		return
	}
	for p := range pods.later.Matching(s.now) {
		if p.source != nil && !s.now.Matches(p.source.before.labels) && s.now.Matches(p.source.after.labels) {
			c.Report(p.source.Item, p.source.Finding(rule.ServiceOutage, p.source.labelsPath(),
				"the Service "+s.name+", which is not in the batch, would start to send its traffic to these pods",
				"if that is not meant, use a label that its selector "+s.now.String()+" misses").AsWarning())
		}
	}
}

// keptKeysFix says how to remove the keys that stay in the selector because they are another manager's.
func (s *service) keptKeysFix() string {
	kept := map[string]any{}
	for _, r := range object.Requirements(s.now) {
		if s.item != nil && !field.Has(field.Map(s.item.Body, "spec", "selector"), r.Key()) {
			kept[r.Key()] = nil
		}
	}
	if len(kept) == 0 {
		return ""
	}
	patch, _ := json.Marshal(map[string]any{"spec": map[string]any{"selector": kept}}) // maps and nulls always encode
	return fmt.Sprintf("another manager has set keys that the manifest lacks; remove them with %s -p '%s'", s.item.Command("patch"), patch)
}

// immediateOutage is for a Service whose own change misses the running pods.
func (s *service) immediateOutage(t target, pods *population) *object.Finding {
	current := object.Count(len(slices.Collect(pods.now.Matching(s.was))), "pod")
	if t.now == (port{}) {
		return s.item.Finding(rule.ServiceOutage, field.Path{"spec", "selector"},
			fmt.Sprintf("the manifest %s, so the Service would go from %s to none", object.SelectorChanges(s.was, s.now), current),
			cmp.Or(s.keptKeysFix(), "select on labels that old and new pods share, or start the new pods first"))
	}
	return s.item.Finding(rule.ServiceOutage, field.Path{"spec", "ports"},
		fmt.Sprintf("no running pod that it selects has a port named %q, so that port would go from %s to none", t.now.name, current),
		"give targetPort as a number until the pods have that name")
}

// rolloutOutage is for a Service whose last pods are replaced by ones that it misses.
func (s *service) rolloutOutage(t target, by *source) *object.Finding {
	at, atService := by.labelsPath(), field.Path{"spec", "selector"}
	message := fmt.Sprintf("the selector %s misses the new pod template of %s, so the rollout would leave the Service %s no pod", s.now, by.Ref, s.name)
	fix := "keep the labels that the Service selects on, or first make it select on ones that old and new pods share"
	fix = cmp.Or(s.keptKeysFix(), fix)
	if t.now != (port{}) {
		at, atService = by.Ref.TemplatePath().Child("spec", "containers"), field.Path{"spec", "ports"}
		message = fmt.Sprintf("the new pod template of %s has no port named %q, so the rollout would leave that port of the Service %s no pod", by.Ref, t.now.name, s.name)
		fix = "keep the port's name, or give the Service's targetPort as a number"
	}
	if s.item != nil {
		return s.item.Finding(rule.ServiceOutage, atService, message, fix)
	}
	return by.Finding(rule.ServiceOutage, at, message, fix)
}
