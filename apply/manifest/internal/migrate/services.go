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
	"github.com/kubemeta/kubemeta/apply/manifest/internal/livecheck"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
)

// planServices finds the Services that relabelling would cut off. Each is first
// widened to the labels that stay, so that it holds the pods before and after.
// A Service may gain the pods only if its manifest selects them.
func (m *Migration) planServices(ctx context.Context) error {
	if len(m.Labels) == 0 {
		return nil
	}
	services, err := m.List(ctx, m.collection("v1", "services"))
	if err != nil {
		return err
	}
	relabels, err := m.relabels(ctx)
	if err != nil {
		return err
	}
	for _, service := range services {
		name := object.NameOf(service)
		inBatch := m.ByRef[object.Ref{Kind: "Service", Namespace: m.it.Ref.Namespace, Name: name}]
		switch loses, gains := effectOn(object.SelectorOf(service), relabels); {
		case !loses && !gains:
		case inBatch == nil:
			return refusal(m.it, "the Service "+name+" selects on a label that changes, and is not in the batch", "add it to the batch, or take that label out of its selector")
		case loses:
			if err := m.planWidening(ctx, service, inBatch); err != nil {
				return err
			}
		case !selectsAny(object.SelectorOf(inBatch.Object.Object), relabels):
			return refusal(m.it, "the Service "+name+" would gain these pods, which its manifest does not select", "apply that Service first")
		}
	}
	return nil
}

func selectsAny(selector k8slabels.Selector, relabels []*livecheck.Relabel) bool {
	return selector != nil && slices.ContainsFunc(relabels, func(r *livecheck.Relabel) bool { return selector.Matches(r.After) })
}

func (m *Migration) planWidening(ctx context.Context, service map[string]any, inBatch *batch.Item) error {
	pods, err := m.List(ctx, api.Pods(m.it.Ref.Namespace))
	if err != nil {
		return err
	}
	pods = slices.DeleteFunc(slices.Clone(pods), object.IsFinished)
	wide := field.Strings(service, "spec", "selector")
	maps.DeleteFunc(wide, func(key, _ string) bool { return field.Has(m.Labels, key) })
	if len(wide) == 0 || len(object.Matching(pods, k8slabels.SelectorFromSet(wide))) > len(object.Matching(pods, object.SelectorOf(service))) {
		return refusal(m.it, "the Service "+inBatch.Ref.Name+" needs the label that changes to tell these pods from others", "first give the pods and the Service another label that does so")
	}
	m.widen = append(m.widen, inBatch)
	m.ServiceManagers[inBatch.Ref.Name] = managersOf(service)
	return nil
}

func (m *Migration) widener(service *batch.Item) func(context.Context, bool) error {
	return func(ctx context.Context, dryRun bool) error {
		live, err := m.API.Get(ctx, service.Address)
		if live == nil {
			return err
		}
		setSelector := func(ctx context.Context, keys map[string]any, dryRun bool) error {
			_, err := m.API.Patch(ctx, service.Address, types.MergePatchType, map[string]any{"spec": map[string]any{"selector": keys}},
				api.Options{Manager: migrationManager, DryRun: dryRun, Brief: true})
			if err != nil {
				return err
			}
			return m.restoreManagers(ctx, service.Address, m.ServiceManagers[service.Ref.Name], dryRun)
		}
		// An earlier workload of the batch may have taken a key out already, and needs it to stay out.
		removed, previous := map[string]any{}, map[string]any{}
		for key := range m.Labels {
			removed[key], previous[key] = nil, field.Get(live, "spec", "selector", key)
		}
		if !dryRun {
			m.undo = append(m.undo, step{
				text: "undo: give the Service " + service.Ref.Name + " its selector back",
				run:  func(ctx context.Context, dryRun bool) error { return setSelector(ctx, previous, dryRun) },
			})
		}
		return setSelector(ctx, removed, dryRun)
	}
}
