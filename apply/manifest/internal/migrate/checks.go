package migrate

import (
	"context"
	"fmt"

	k8slabels "k8s.io/apimachinery/pkg/labels"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/api"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/batch"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/rule"
)

// This file holds what makes a migration unsafe.

// checkReplaceable refuses a workload that would not come back as it was.
func checkReplaceable(it *batch.Item) *object.Finding {
	live, status := it.Live, it.Live["status"]
	total, updated := field.Int(status, "replicas"), field.Int(status, "updatedReplicas")
	if it.Ref.Kind == "DaemonSet" {
		total, updated = field.Int(status, "currentNumberScheduled"), field.Int(status, "updatedNumberScheduled")
	}
	if it.Ref.Kind == "StatefulSet" && field.Get(status, "currentRevision") == field.Get(status, "updateRevision") {
		updated = total // old controllers leave the count out
	}
	switch {
	case object.IsDeleting(live):
		return refusal(it, "it is being deleted", "apply once it is gone")
	case object.ControllerOf(live) != nil:
		return refusal(it, "it is controlled by "+describeController(live)+", which would create it again", "change the selector through that owner")
	case field.List(live, "metadata", "finalizers") != nil:
		return refusal(it, "it has finalizers, whose controllers would take the deletion as final", "remove the finalizers first, if that is safe")
	case field.String(live, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete":
		return refusal(it, "its volume claims are set to be deleted with it", "set persistentVolumeClaimRetentionPolicy.whenDeleted to Retain first")
	case field.Int(status, "observedGeneration") < field.Int(live, "metadata", "generation"):
		return refusal(it, "its controller has not seen its latest change", "check that kube-controller-manager runs, then try again")
	case updated < total:
		return refusal(it, fmt.Sprintf("a rollout is under way, with %d of %s updated", updated, object.Count(int(total), "pod")), "let it finish, or undo it")
	}
	return nil
}

// checkPods refuses a selector that reaches what is not the workload's.
func (m *Migration) checkPods(ctx context.Context, seen *lists) error {
	was, now := object.SelectorOf(m.Old), object.SelectorOf(m.New)
	for _, from := range []api.Collection{api.Pods(m.it.Ref.Namespace), m.revisions()} {
		list, err := seen.get(ctx, from)
		if err != nil {
			return err
		}
		for _, obj := range list {
			set, owned := object.OwnLabels(obj), object.ControllerOf(obj) != nil
			if owned && (was.Matches(set) || object.IsFinished(obj)) || object.IsDeleting(obj) {
				continue
			}
			if now.Matches(set) || was.Matches(set) {
				return refusal(m.it, fmt.Sprintf("its selector would reach %s %s, which is not its own", obj["kind"], object.NameOf(obj)),
					"add a label that tells them apart, or remove that object")
			}
		}
	}
	return nil
}

// An otherWorkload is a workload, parsed once for comparing with every migration.
type otherWorkload struct {
	obj             map[string]any
	uid, controller string
	selector        k8slabels.Selector
	pods            k8slabels.Set
	item            *batch.Item // nil for a live one
}

func parseWorkload(obj map[string]any, it *batch.Item) otherWorkload {
	return otherWorkload{obj, object.UIDOf(obj), field.String(object.ControllerOf(obj), "uid"), object.SelectorOf(obj), object.TemplateLabels(obj), it}
}

func (r otherWorkload) selects(other otherWorkload) bool {
	return r.selector != nil && r.selector.Matches(other.pods)
}

// workloads returns the workloads of the namespace: the live ones, then the batch's.
func (m *Migration) workloads(ctx context.Context, seen *lists) ([]otherWorkload, error) {
	namespace := m.it.Ref.Namespace
	if workloads, ok := seen.workloads[namespace]; ok {
		return workloads, nil
	}
	collections := []api.Collection{m.collection("v1", "replicationcontrollers")}
	for _, resource := range []string{"deployments", "statefulsets", "daemonsets", "replicasets"} {
		collections = append(collections, m.collection("apps/v1", resource))
	}
	var workloads []otherWorkload
	for _, from := range collections {
		list, err := seen.get(ctx, from)
		if err != nil {
			return nil, err
		}
		for _, obj := range list {
			workloads = append(workloads, parseWorkload(obj, nil))
		}
	}
	for _, it := range m.Items {
		if it.Ref.IsMigratable() && it.Ref.Namespace == namespace {
			workloads = append(workloads, parseWorkload(it.Object.Object, it))
		}
	}
	seen.workloads[namespace] = workloads
	return workloads, nil
}

// checkOtherWorkloads refuses pods that another workload could adopt while they have no
// owner, and a selector that reaches the pods that another workload would start.
func (m *Migration) checkOtherWorkloads(ctx context.Context, seen *lists) error {
	workloads, err := m.workloads(ctx, seen)
	before, after := parseWorkload(m.Old, nil), parseWorkload(m.New, nil)
	for _, other := range workloads {
		live := other.item == nil
		if other.item == m.it || live && (other.uid == before.uid || other.controller == before.uid) {
			continue
		}
		if other.selects(after) || live && (other.selects(before) || after.selects(other) && !before.selects(other)) {
			return m.overlap(other.obj)
		}
	}
	return err
}

func (m *Migration) overlap(other map[string]any) *object.Finding {
	return refusal(m.it, fmt.Sprintf("it and %s %s would select the same pods", other["kind"], object.NameOf(other)), "add a label that tells them apart to both selectors")
}

// checkPolicies looks for network policies and disruption budgets that would lose the pods.
func (m *Migration) checkPolicies(ctx context.Context, seen *lists) error {
	if len(m.Labels) == 0 {
		return nil
	}
	var refused error
	for _, from := range []api.Collection{
		m.collection("networking.k8s.io/v1", "networkpolicies"),
		m.collection("policy/v1", "poddisruptionbudgets"), m.collection("policy/v1beta1", "poddisruptionbudgets"),
	} {
		policies, err := seen.get(ctx, from)
		if err != nil {
			return err
		}
		for _, policy := range policies {
			field.Maps(policy["spec"], nil, func(at field.Path, value map[string]any) bool {
				switch selector := object.LabelSelector(value); {
				case selector == nil || !m.flips(selector, nil):
				case at.Name() == "podSelector":
					refused = refusal(m.it, "the NetworkPolicy "+object.NameOf(policy)+" selects on a label that changes", "take that label out of its selectors first")
				case at.Name() == "selector":
					m.Report(m.it, m.it.Finding(rule.Migration, nil, "the PodDisruptionBudget "+object.NameOf(policy)+" will not cover the relabelled pods", "apply its new selector straight after").AsWarning())
				}
				return true
			})
		}
	}
	return refused
}
