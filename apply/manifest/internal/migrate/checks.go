package migrate

import (
	"cmp"
	"context"
	"fmt"

	k8slabels "k8s.io/apimachinery/pkg/labels"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/api"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/batch"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/livecheck"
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
func (m *Migration) checkPods(ctx context.Context) error {
	was, now := object.SelectorOf(m.Old), object.SelectorOf(m.New)
	for _, from := range []api.Collection{api.Pods(m.it.Ref.Namespace), m.revisions()} {
		list, err := m.List(ctx, from)
		if err != nil {
			return err
		}
		for _, obj := range list {
			set, owned := object.OwnLabels(obj), object.ControllerOf(obj) != nil
			if object.IsDeleting(obj) || (owned && (was.Matches(set) || object.IsFinished(obj))) {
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
func (m *Migration) workloads(ctx context.Context) ([]otherWorkload, error) {
	namespace := m.it.Ref.Namespace
	if workloads, ok := m.neighbours[namespace]; ok {
		return workloads, nil
	}
	collections := []api.Collection{m.collection("v1", "replicationcontrollers")}
	for _, resource := range []string{"deployments", "statefulsets", "daemonsets", "replicasets"} {
		collections = append(collections, m.collection("apps/v1", resource))
	}
	var workloads []otherWorkload
	for _, from := range collections {
		list, err := m.List(ctx, from)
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
	m.neighbours[namespace] = workloads
	return workloads, nil
}

// checkOtherWorkloads refuses pods that another workload could adopt while they have no
// owner, and a selector that reaches the pods that another workload would start.
func (m *Migration) checkOtherWorkloads(ctx context.Context) error {
	workloads, err := m.workloads(ctx)
	before, after := parseWorkload(m.Old, nil), parseWorkload(m.New, nil)
	for _, other := range workloads {
		live := other.item == nil
		isOwn := other.uid == before.uid || other.controller == before.uid
		if other.item == m.it || (live && isOwn) {
			continue
		}
		isNewlyReached := after.selects(other) && !before.selects(other)
		if other.selects(after) || (live && (other.selects(before) || isNewlyReached)) {
			return m.overlap(other.obj)
		}
	}
	return err
}

func (m *Migration) overlap(other map[string]any) *object.Finding {
	return refusal(m.it, fmt.Sprintf("it and %s %s would select the same pods", other["kind"], object.NameOf(other)), "add a label that tells them apart to both selectors")
}

// checkPolicies refuses labels that move the pods into or out of a network policy.
func (m *Migration) checkPolicies(ctx context.Context) error {
	if len(m.Labels) == 0 {
		return nil
	}
	relabels, err := m.relabels(ctx)
	if err != nil {
		return err
	}
	shifts, err := livecheck.PolicyShifts(ctx, m.Batch, relabels, nil)
	if len(shifts) > 0 {
		return refusal(m.it, "the NetworkPolicy "+shifts[0].PolicyName()+" selects on a label that changes", "take that label out of its selectors first")
	}
	if err != nil {
		return err
	}
	return m.warnOfBudgets(ctx, relabels)
}

// relabels returns the change to the template's labels, and to each pod's.
func (m *Migration) relabels(ctx context.Context) ([]*livecheck.Relabel, error) {
	pods, err := m.List(ctx, api.Pods(m.it.Ref.Namespace))
	sets := []k8slabels.Set{object.TemplateLabels(m.Old)}
	for _, pod := range object.Matching(pods, object.SelectorOf(m.Old)) {
		if !object.IsFinished(pod) {
			sets = append(sets, object.OwnLabels(pod))
		}
	}
	var relabels []*livecheck.Relabel
	for _, set := range sets {
		relabels = append(relabels, &livecheck.Relabel{Item: m.it, Before: set, After: m.relabelled(set)})
	}
	return relabels, err
}

// effectOn reports whether a selector would lose or gain the template or one of the pods.
func effectOn(selector k8slabels.Selector, relabels []*livecheck.Relabel) (loses, gains bool) {
	if selector == nil {
		return false, false
	}
	for _, r := range relabels {
		before, after := selector.Matches(r.Before), selector.Matches(r.After)
		loses, gains = loses || (before && !after), gains || (after && !before)
	}
	return loses, gains
}

func (m *Migration) warnOfBudgets(ctx context.Context, relabels []*livecheck.Relabel) error {
	for _, version := range []string{"policy/v1", "policy/v1beta1"} {
		budgets, err := m.List(ctx, m.collection(version, "poddisruptionbudgets"))
		if err != nil {
			return err
		}
		for _, budget := range budgets {
			name := "the PodDisruptionBudget " + object.NameOf(budget)
			switch loses, gains := effectOn(object.SelectorOf(budget), relabels); {
			case loses:
				m.Report(m.it, m.it.Finding(rule.Migration, nil, name+" will not cover the relabelled pods", "apply its new selector straight after").AsWarning())
			case gains:
				m.Report(m.it, m.it.Finding(rule.Migration, nil, name+" will start to cover the relabelled pods", "see that no other budget covers them too, or they cannot be evicted").AsWarning())
			}
		}
	}
	return nil
}

// warnOfHelmRollback says how to go back. Helm writes the other objects of a
// revision even when the server refuses its workload.
func (m *Migration) warnOfHelmRollback() {
	release := m.HelmRelease()
	if release == "" {
		return
	}
	namespace := cmp.Or(field.String(m.Old, "metadata", "annotations", "meta.helm.sh/release-namespace"), m.it.Ref.Namespace)
	m.Report(m.it, m.it.Finding(rule.Migration, nil,
		fmt.Sprintf("after this, helm rollback of the release %s to any revision so far fails on the %s, and can leave its Services no pod", release, m.it.Ref.Kind),
		fmt.Sprintf("run the next helm upgrade without --atomic or --rollback-on-failure; before helm rollback %[1]s N, run: "+
			"helm get manifest %[1]s --revision N -n %[2]s | kubectl meta migrate-selector -n %[2]s -f -", release, namespace)).AsWarning())
}
