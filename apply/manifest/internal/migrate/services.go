package migrate

import (
	"context"
	"maps"
	"slices"

	k8slabels "k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/api"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/batch"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
)

// planServices finds the Services that relabelling would cut off. Each is first
// widened to the labels that stay, so that it holds the pods before and after.
func (m *Migration) planServices(ctx context.Context, seen *lists) error {
	if len(m.Labels) == 0 {
		return nil
	}
	services, err := seen.get(ctx, m.collection("v1", "services"))
	if err != nil {
		return err
	}
	pods, err := seen.get(ctx, api.Pods(m.it.Ref.Namespace))
	if err != nil {
		return err
	}
	pods = slices.DeleteFunc(slices.Clone(pods), object.IsFinished)
	for _, service := range services {
		selector := object.SelectorOf(service)
		if selector == nil || !m.flips(selector, object.Matching(pods, object.SelectorOf(m.Old))) {
			continue
		}
		name := object.NameOf(service)
		wide := field.Strings(service, "spec", "selector")
		maps.DeleteFunc(wide, func(key, _ string) bool { return field.Has(m.Labels, key) })
		inBatch := m.ByRef[object.Ref{Kind: "Service", Namespace: m.it.Ref.Namespace, Name: name}]
		switch {
		case inBatch == nil:
			return refusal(m.it, "the Service "+name+" selects on a label that changes, and is not in the batch", "add it to the batch, or take that label out of its selector")
		case len(wide) == 0 || len(object.Matching(pods, k8slabels.SelectorFromSet(wide))) > len(object.Matching(pods, selector)):
			return refusal(m.it, "the Service "+name+" needs the label that changes to tell these pods from others", "first give the pods and the Service another label that does so")
		}
		m.widen = append(m.widen, inBatch)
	}
	return nil
}

// flips reports whether a selector would lose the template or one of the pods.
func (m *Migration) flips(selector k8slabels.Selector, pods []map[string]any) bool {
	loses := func(set k8slabels.Set) bool { return selector.Matches(set) && !selector.Matches(m.relabelled(set)) }
	return loses(object.TemplateLabels(m.Old)) || slices.ContainsFunc(pods, func(pod map[string]any) bool { return loses(object.OwnLabels(pod)) })
}

func (m *Migration) widener(service *batch.Item) func(context.Context, bool) error {
	return func(ctx context.Context, dryRun bool) error {
		selector := map[string]any{}
		for key := range m.Labels {
			selector[key] = nil
		}
		// As the applier, who thus inherits the selector and can set it afterwards.
		_, err := m.API.Patch(ctx, service.Address, types.MergePatchType, map[string]any{"spec": map[string]any{"selector": selector}},
			api.Options{Manager: m.Options.FieldManager, DryRun: dryRun})
		return err
	}
}
