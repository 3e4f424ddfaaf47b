package livecheck

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	k8slabels "k8s.io/apimachinery/pkg/labels"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/api"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/batch"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
)

// A shape is what a Service or a policy sees of a pod.
type shape struct {
	labels k8slabels.Set
	ports  map[port]bool
}

// A port is a container's named port. The zero value stands for a number, which every pod can serve.
type port struct{ name, protocol string }

func (s shape) serves(p port) bool { return p == port{} || s.ports[p] }

func (s shape) equal(other shape) bool {
	return maps.Equal(s.labels, other.labels) && maps.Equal(s.ports, other.ports)
}

// shapeOf takes a pod or a pod template.
func shapeOf(pod map[string]any) shape {
	s := shape{object.OwnLabels(pod), map[port]bool{}}
	sidecars := slices.DeleteFunc(slices.Clone(field.List(pod, "spec", "initContainers")), func(c any) bool { return field.String(c, "restartPolicy") != "Always" })
	for _, container := range append(sidecars, field.List(pod, "spec", "containers")...) {
		for _, p := range field.List(container, "ports") {
			if name := field.String(p, "name"); name != "" {
				s.ports[port{name, protocolOf(p)}] = true
			}
		}
	}
	return s
}

func protocolOf(port any) string { return cmp.Or(field.String(port, "protocol"), "TCP") }

func makesPods(ref object.Ref) bool {
	return ref.IsWorkload() || ref.Is("", "ReplicationController") || ref.Is("batch", "CronJob") || ref.Is("", "Pod")
}

// A source is an object of the batch that makes pods, or is one.
type source struct {
	*batch.Item
	before, after shape
	changes       bool // it is live, and the two differ
}

func (c *checker) sourceOf(it *batch.Item) (*source, error) {
	at := it.Ref.TemplatePath()
	s := &source{Item: it, before: shapeOf(field.Map(it.Live, at...)), after: shapeOf(field.Map(it.Body, at...))}
	if it.Live == nil || s.before.equal(s.after) {
		return s, nil
	}
	// What the manifest lacks may be somebody else's, and stay.
	next, err := c.Next(it)
	s.after = shapeOf(field.Map(next, at...))
	s.changes = !s.before.equal(s.after)
	return s, err
}

func (s *source) labelsPath() field.Path { return s.Ref.TemplatePath().Child("metadata", "labels") }

// keepsRunning reports whether the source has pods for a Service to rely on.
func (s *source) keepsRunning() bool {
	return s.Ref.Group != "batch" && field.Get(s.Body, "spec", "replicas") != int64(0)
}

// owns reports whether a pod that the source's selector matches is its own.
func (s *source) owns(p *pod) bool {
	if s.Ref.Kind == "Deployment" && p.controller != "" {
		return strings.HasPrefix(p.controller, s.Ref.Name+"-") && !strings.Contains(p.controller[len(s.Ref.Name)+1:], "-")
	}
	return p.controller == "" || p.controller == s.Ref.Name
}

// A pod is a running one, or stands for those that a source will start.
type pod struct {
	shape
	name, controller string
	source           *source // set if the batch changes its shape
}

// replacement returns the pod as the rollout leaves it. Labels from outside the
// template, such as a StatefulSet's pod name, are taken to come back.
func (p *pod) replacement() *pod {
	if p.source == nil {
		return p
	}
	labels := maps.Clone(p.labels)
	maps.DeleteFunc(labels, func(key, _ string) bool { return p.source.before.labels.Has(key) })
	maps.Copy(labels, p.source.after.labels)
	return &pod{shape{labels, p.source.after.ports}, p.name, p.controller, p.source}
}

// A population is a namespace's pods, now and once every rollout has finished.
type population struct{ now, later object.Index[*pod] }

func (c *checker) populationOf(ctx context.Context, namespace string) (*population, error) {
	list, err := c.List(ctx, api.Pods(namespace))
	if err != nil {
		return nil, err
	}
	var pods population
	byName := map[string]*pod{}
	for _, live := range list {
		if !object.IsFinished(live) {
			p := &pod{shape: shapeOf(live), name: object.NameOf(live), controller: field.String(object.ControllerOf(live), "name")}
			pods.now.Add(p.labels, p)
			byName[p.name] = p
		}
	}
	for _, s := range c.sources[namespace] {
		if s.keepsRunning() {
			pods.later.Add(s.after.labels, &pod{shape: s.after})
		}
		if !s.changes {
			continue
		}
		if p := byName[s.Ref.Name]; p != nil && s.Ref.Kind == "Pod" {
			p.source = s
		}
		for p := range pods.now.Matching(object.SelectorOf(s.Live)) {
			if s.owns(p) {
				p.source = s
			}
		}
	}
	for p := range pods.now.Matching(k8slabels.Everything()) {
		next := p.replacement()
		pods.later.Add(next.labels, next)
	}
	return &pods, nil
}

// firstServing returns a pod that a selector matches and that has the port, or nil.
func firstServing(pods *object.Index[*pod], selector k8slabels.Selector, target port) *pod {
	for p := range pods.Matching(selector) {
		if p.serves(target) {
			return p
		}
	}
	return nil
}
