// Package livecheck compares a batch with the cluster before anything is written.
package livecheck

import (
	"context"
	"fmt"
	"maps"
	"slices"

	k8slabels "k8s.io/apimachinery/pkg/labels"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/api"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/batch"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/rule"
)

// Compares reports whether Check needs the live form of an object.
func Compares(ref object.Ref) bool { return ref.IsWorkload() || ref.IsService() }

// Check compares the batch's selectors with the cluster's.
func Check(ctx context.Context, b *batch.Batch) error {
	workloads := map[string][]*batch.Item{} // by namespace
	relabelled := map[string][]*batch.Item{}
	for _, it := range b.Where(func(it *batch.Item) bool { return it.Ref.IsWorkload() }) {
		if changes := it.SelectorChanges(); changes != "" {
			fix := "keep the live selector, or run migrate-selector on these manifests first"
			if !it.Ref.IsMigratable() {
				fix = "keep the live selector, or give the " + it.Ref.Kind + " a new name"
			}
			b.Report(it, it.Finding(rule.Immutable, field.Path{"spec", "selector"}, "is immutable, and the manifest "+changes, fix))
		}
		workloads[it.Ref.Namespace] = append(workloads[it.Ref.Namespace], it)
		if want := object.TemplateLabels(it.Object.Object); it.Live != nil && len(want) > 0 && !maps.Equal(want, object.TemplateLabels(it.Live)) {
			relabelled[it.Ref.Namespace] = append(relabelled[it.Ref.Namespace], it)
		}
	}
	pods := map[string][]map[string]any{}
	for _, it := range b.Where(func(it *batch.Item) bool { return it.Ref.IsService() && it.Live != nil }) {
		namespace := it.Ref.Namespace
		was, now := object.SelectorOf(it.Live), object.SelectorOf(it.Object.Object)
		if was == nil || now == nil {
			continue // its endpoints are managed by hand
		}
		leaving := leavers(now, relabelled[namespace], workloads[namespace])
		if object.SelectorChanges(was, now) == "" && leaving == nil {
			continue
		}
		if _, listed := pods[namespace]; !listed {
			list, err := b.API.List(ctx, api.Pods(namespace))
			if err != nil {
				if err := b.Fail(it, err); err != nil {
					return err
				}
				continue
			}
			pods[namespace] = slices.DeleteFunc(list, object.IsFinished)
		}
		if f := serviceOutage(it, pods[namespace], leaving); f != nil {
			if b.Options.AllowServiceOutage {
				f.IsWarning = true
			}
			b.Report(it, f)
		}
	}
	return nil
}

// leavers returns the workloads whose new pods a selector misses although it
// matches their old ones: none if another workload in the batch steps in.
func leavers(selector k8slabels.Selector, relabelled, all []*batch.Item) (leaving []*batch.Item) {
	for _, w := range relabelled {
		if selector.Matches(object.TemplateLabels(w.Live)) && !selector.Matches(object.TemplateLabels(w.Object.Object)) {
			leaving = append(leaving, w)
		}
	}
	if leaving != nil && slices.ContainsFunc(all, func(w *batch.Item) bool { return selector.Matches(object.TemplateLabels(w.Object.Object)) }) {
		return nil
	}
	return leaving
}

func serviceOutage(service *batch.Item, pods []map[string]any, leaving []*batch.Item) *object.Finding {
	was, now := object.SelectorOf(service.Live), object.SelectorOf(service.Object.Object)
	current, next := object.Matching(pods, was), object.Matching(pods, now)
	at := field.Path{"spec", "selector"}
	switch {
	case len(current) == 0:
		return nil
	case len(next) == 0:
		return service.Finding(rule.ServiceOutage, at,
			fmt.Sprintf("the manifest %s, so the Service would go from %s to none", object.SelectorChanges(was, now), object.Count(len(current), "pod")),
			"select on labels that old and new pods share, or start the new pods first")
	}
	for _, w := range leaving {
		if selector := object.SelectorOf(w.Live); selector != nil {
			next = slices.DeleteFunc(next, func(pod map[string]any) bool { return selector.Matches(object.OwnLabels(pod)) })
		}
		if len(next) == 0 {
			return service.Finding(rule.ServiceOutage, at,
				fmt.Sprintf("%s misses the new pod template of %s, so the rollout would leave the Service no pod", now, w.Ref),
				"select on labels that old and new pods share")
		}
	}
	return nil
}
