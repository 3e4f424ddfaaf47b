package migrate

import (
	"context"
	"fmt"
	"maps"

	k8slabels "k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/api"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/batch"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/rule"
)

// A Migration replaces one workload.
type Migration struct {
	*batch.Batch
	*record
	Done    int  // how many steps have been taken
	Resumed bool // the old workload's deletion has begun

	it         *batch.Item
	stale      *record                    // is from before that point, and in the way
	widen      []*batch.Item              // Services that select on a label that changes
	undo       []step                     // for the steps before the deletion
	neighbours map[string][]otherWorkload // by namespace; shared by the batch's migrations
}

func refusal(it *batch.Item, message, fix string) *object.Finding {
	return it.Finding(rule.Migration, field.Path{"spec", "selector"}, "cannot be migrated: "+message, fix)
}

// planMigration returns nil if the item needs none, and a *Finding if it is unsafe.
func planMigration(ctx context.Context, b *batch.Batch, it *batch.Item, neighbours map[string][]otherWorkload) (*Migration, error) {
	saved, err := loadRecord(ctx, b, it)
	if err != nil {
		return nil, err
	}
	m := &Migration{Batch: b, it: it, record: saved, neighbours: neighbours}
	want := object.SelectorOf(it.Object.Object)
	if saved != nil && (object.UIDOf(it.Live) != object.UIDOf(saved.Old) || object.IsDeleting(it.Live)) {
		m.Resumed = true
		target := object.SelectorOf(saved.New)
		if object.SelectorChanges(target, want) != "" {
			return nil, refusal(it, "an interrupted migration leads to the selector "+target.String(), "finish that one first, with the manifests that began it")
		}
		if it.Live != nil && !object.IsDeleting(it.Live) && object.SelectorChanges(target, object.SelectorOf(it.Live)) != "" {
			return nil, refusal(it, "it was created again, with another selector, while a migration was interrupted",
				"check that its pods have an owner, then delete the Secret "+recordAddress(it.Ref).Name)
		}
		return m, nil
	}
	// Until the deletion, the cluster is a better source than the record.
	m.stale, m.record = saved, nil
	if it.SelectorChanges() == "" && !changesClaimMetadata(it) {
		if m.stale != nil {
			return m, nil
		}
		return nil, nil
	}
	if !it.Ref.IsMigratable() {
		return nil, refusal(it, "only a Deployment, StatefulSet or DaemonSet can be", "keep the live selector, or give the "+it.Ref.Kind+" a new name")
	}
	if f := checkReplaceable(it); f != nil {
		return nil, f
	}
	m.record = newRecord(it)
	if want == nil || !want.Matches(object.TemplateLabels(m.New)) || want.Empty() {
		return nil, refusal(it, "the new selector is empty or misses the pod template", "give the whole workload, with a selector that matches its template")
	}
	for _, check := range []func(context.Context) error{m.checkPods, m.checkOtherWorkloads, m.planServices, m.checkPolicies, m.planRevision} {
		if err := check(ctx); err != nil {
			return nil, err
		}
	}
	m.warnOfHelmRollback()
	return m, nil
}

// changesClaimMetadata reports whether the manifest gives a live claim template other labels or annotations.
func changesClaimMetadata(it *batch.Item) bool {
	changes := false
	eachClaimMap(it.Live, it.Body, func(metadata map[string]any, key string, wanted any) {
		changes = changes || !maps.Equal(field.Strings(metadata, key), field.Strings(wanted))
	})
	return changes
}

// eachClaimMap calls f for the labels and the annotations of each claim template that the manifest has too.
func eachClaimMap(workload, manifest map[string]any, f func(metadata map[string]any, key string, wanted any)) {
	for _, claim := range field.List(workload, "spec", "volumeClaimTemplates") {
		for _, wanted := range field.List(manifest, "spec", "volumeClaimTemplates") {
			if object.NameOf(field.Map(wanted)) == object.NameOf(field.Map(claim)) {
				f(field.Ensure(field.Map(claim), "metadata"), "labels", field.Get(wanted, "metadata", "labels"))
				f(field.Ensure(field.Map(claim), "metadata"), "annotations", field.Get(wanted, "metadata", "annotations"))
			}
		}
	}
}

// newRecord derives the replacement from the live workload and not from the
// manifest: a migration changes the selector, and leaves the upgrade to Apply.
func newRecord(it *batch.Item) *record {
	manifest := it.Body
	r := &record{Version: 1, Old: it.Live, New: runtime.DeepCopyJSON(it.Live), Labels: map[string]any{}, ServiceManagers: map[string][]any{}}
	have, want := object.TemplateLabels(it.Live), object.TemplateLabels(manifest)
	for _, requirement := range object.Requirements(object.SelectorOf(manifest)) {
		if key := requirement.Key(); !requirement.Matches(have) {
			r.Labels[key] = nil
			if want.Has(key) {
				r.Labels[key] = want[key]
			}
		}
	}
	field.Map(r.New, "spec")["selector"] = field.Get(manifest, "spec", "selector")
	r.relabel(r.New, "spec", "template", "metadata", "labels")
	// Claim templates are immutable too, and tools label them along with the selector.
	eachClaimMap(r.New, manifest, func(metadata map[string]any, key string, wanted any) { metadata[key] = wanted })
	return r
}

// relabel makes the record's label changes to a map in object.
func (r *record) relabel(obj map[string]any, at ...string) {
	set := field.Ensure(obj, at...)
	maps.Copy(set, r.Labels)
	maps.DeleteFunc(set, func(_ string, value any) bool { return value == nil })
}

func (r *record) relabelled(set k8slabels.Set) k8slabels.Set {
	out := k8slabels.Merge(set, field.Strings(r.Labels))
	maps.DeleteFunc(out, func(key, _ string) bool { return field.Has(r.Labels, key) && r.Labels[key] == nil })
	return out
}

func (m *Migration) collection(apiVersion, resource string) api.Collection {
	return api.Collection{APIVersion: apiVersion, Resource: resource, Namespace: m.it.Ref.Namespace}
}

// revisions is where the workload keeps its history.
func (m *Migration) revisions() api.Collection {
	if m.it.Ref.Kind == "Deployment" {
		return m.collection("apps/v1", "replicasets")
	}
	return m.collection("apps/v1", "controllerrevisions")
}

// planRevision rewrites the current revision to the new template. Without that
// the controller would see a new template, and restart every pod.
func (m *Migration) planRevision(ctx context.Context) error {
	if len(m.Labels) == 0 {
		return nil
	}
	list, err := m.List(ctx, m.revisions())
	if err != nil {
		return err
	}
	var current map[string]any
	for _, revision := range list {
		if field.String(object.ControllerOf(revision), "uid") == object.UIDOf(m.Old) &&
			(field.Int(revision, "spec", "replicas") > 0 || field.Int(revision, "revision") > field.Int(current, "revision")) {
			current = revision
		}
	}
	if current == nil {
		return nil // a Deployment with no pods
	}
	if field.List(current, "metadata", "finalizers") != nil {
		return refusal(m.it, fmt.Sprintf("its %s %s has finalizers", current["kind"], object.NameOf(current)), "remove the finalizers first, if that is safe")
	}
	m.Revision = runtime.DeepCopyJSON(current)
	delete(field.Map(m.Revision, "metadata"), "ownerReferences")
	m.relabel(m.Revision, "metadata", "labels")
	if m.it.Ref.Kind != "Deployment" {
		m.relabel(m.Revision, "data", "spec", "template", "metadata", "labels")
		return nil
	}
	m.relabel(m.Revision, "spec", "template", "metadata", "labels")
	const hash = "pod-template-hash"
	selector := runtime.DeepCopyJSON(field.Map(m.New, "spec", "selector"))
	field.Ensure(selector, "matchLabels")[hash] = field.Get(current, "spec", "selector", "matchLabels", hash)
	field.Map(m.Revision, "spec")["selector"] = selector
	return nil
}

func describeController(obj map[string]any) string {
	owner := object.ControllerOf(obj)
	return field.String(owner, "kind") + " " + field.String(owner, "name")
}
