package migrate

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/api"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/batch"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
	"github.com/kubemeta/kubemeta/retry"
)

// migrationManager writes what no applier should inherit.
const migrationManager = "kubemeta-migration"

// A step finds out from the cluster whether it is done, so any can be repeated.
type step struct {
	text string
	run  func(ctx context.Context, dryRun bool) error

	deletesWorkload bool
}

func (m *Migration) steps() []step {
	var steps []step
	add := func(run func(context.Context, bool) error, format string, args ...any) {
		steps = append(steps, step{text: object.Line(fmt.Sprintf(format, args...)), run: run})
	}
	kind, secret := m.it.Ref.Kind, recordAddress(m.it.Ref).Name
	if m.stale != nil {
		add(m.forgetStale, "delete the Secret %s, left by a run that stopped early", secret)
	}
	if m.record == nil {
		return steps
	}
	if !m.Resumed {
		add(m.saveUndoably, "save the %s in the Secret %s", kind, secret)
	}
	for _, service := range m.widen {
		add(m.widener(service), "take %s out of the selector of the Service %s", strings.Join(field.Keys(m.Labels), ", "), service.Ref.Name)
	}
	add(m.orphaner(m.it.Address, m.Old), "delete the %s, and leave its pods running", kind)
	steps[len(steps)-1].deletesWorkload = true
	revision := m.revisions().Named(object.NameOf(m.Revision))
	if m.Revision != nil {
		add(m.orphaner(revision, m.Revision), "delete the %s %s in the same way", m.Revision["kind"], revision.Name)
	}
	if len(m.Labels) > 0 {
		add(m.relabelOrphans, "label the pods and earlier revisions with %s", m.describeLabels())
	}
	if m.Revision != nil {
		add(m.createRevision, "create the %s again with those labels, so that no pod restarts", m.Revision["kind"])
	}
	add(m.createWorkload, "create the %s again with the selector %s", kind, object.SelectorOf(m.New))
	add(m.awaitAdoption, "wait until it has adopted its pods")
	add(m.forget, "delete the Secret %s", secret)
	return steps
}

func (r *record) describeLabels() string {
	var parts []string
	for _, key := range field.Keys(r.Labels) {
		if value, ok := r.Labels[key].(string); ok {
			parts = append(parts, key+"="+value)
		} else {
			parts = append(parts, key+"-")
		}
	}
	return strings.Join(parts, " ")
}

func (m *Migration) saveUndoably(ctx context.Context, dryRun bool) error {
	if !dryRun {
		m.undo = append(m.undo, step{text: "undo: delete the Secret " + recordAddress(m.it.Ref).Name, run: m.forget})
	}
	return m.save(ctx, dryRun)
}

func (m *Migration) save(ctx context.Context, dryRun bool) error {
	at := recordAddress(m.it.Ref)
	secret, err := m.secret(at)
	if err != nil {
		return err
	}
	_, err = m.API.Create(ctx, at.Collection, secret, api.Options{Manager: migrationManager, DryRun: dryRun})
	if apierrors.IsAlreadyExists(err) {
		// A request that was repeated finds its own Secret.
		if existing, _ := m.API.Get(ctx, at); dryRun || reflect.DeepEqual(existing["data"], secret["data"]) {
			return nil
		}
	}
	return err
}

func deleteOptions(dryRun bool) metav1.DeleteOptions {
	if dryRun {
		return metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}
	}
	return metav1.DeleteOptions{}
}

func (m *Migration) forget(ctx context.Context, dryRun bool) error {
	return ignoreNotFound(m.API.Delete(ctx, recordAddress(m.it.Ref), deleteOptions(dryRun)))
}

// forgetStale first finishes with a Service that the earlier run was widening.
func (m *Migration) forgetStale(ctx context.Context, dryRun bool) error {
	for _, name := range field.Keys(m.stale.ServiceManagers) {
		if err := m.restoreManagers(ctx, m.collection("v1", "services").Named(name), m.stale.ServiceManagers[name], dryRun); err != nil {
			return err
		}
	}
	return m.forget(ctx, dryRun)
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// orphaner deletes the object that has old's uid, and waits until the garbage
// collector has released its dependents.
func (m *Migration) orphaner(at api.Address, old map[string]any) func(context.Context, bool) error {
	return func(ctx context.Context, dryRun bool) error {
		err := m.Await(ctx, func(ctx context.Context) (bool, error) {
			live, err := m.API.Get(ctx, at)
			if err != nil || object.UIDOf(live) != object.UIDOf(old) {
				return true, err
			}
			if object.IsDeleting(live) {
				return false, nil
			}
			if at == m.it.Address && !reflect.DeepEqual(object.Content(live), object.Content(old)) {
				return false, refusal(m.it, "it was changed while the migration was planned", "run migrate-selector again")
			}
			uid, version := types.UID(object.UIDOf(old)), object.VersionOf(live)
			orphan := metav1.DeletePropagationOrphan
			opts := deleteOptions(dryRun)
			opts.PropagationPolicy, opts.Preconditions = &orphan, &metav1.Preconditions{UID: &uid, ResourceVersion: &version}
			err = m.API.Delete(ctx, at, opts)
			if retry.Conflict(err) {
				return false, nil
			}
			return dryRun, ignoreNotFound(err)
		})
		if errors.Is(err, batch.ErrNotYet) {
			return fmt.Errorf("the garbage collector of kube-controller-manager has not finished: %w", err)
		}
		return err
	}
}

// relabelOrphans labels what the deletions released. Nothing else is both
// unowned and matched by the old selector: the plan made sure.
func (m *Migration) relabelOrphans(ctx context.Context, dryRun bool) error {
	for _, from := range []api.Collection{api.Pods(m.it.Ref.Namespace), m.revisions()} {
		list, err := m.API.List(ctx, from)
		if err != nil {
			return err
		}
		list = slices.DeleteFunc(object.Matching(list, object.SelectorOf(m.Old)), func(obj map[string]any) bool { return !dryRun && object.ControllerOf(obj) != nil })
		err = batch.Each(ctx, m.Options.Concurrency, list, func(ctx context.Context, obj map[string]any) error {
			patch := map[string]any{"metadata": map[string]any{"uid": object.UIDOf(obj), "labels": m.Labels}}
			_, err := m.API.Patch(ctx, from.Named(object.NameOf(obj)), types.MergePatchType, patch, api.Options{Manager: migrationManager, DryRun: dryRun, Brief: true})
			return ignoreNotFound(err)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// create makes an object again from its saved form, unless that is done.
func (m *Migration) create(ctx context.Context, in api.Collection, saved map[string]any, dryRun bool) error {
	obj := runtime.DeepCopyJSON(saved)
	delete(obj, "status")
	for _, key := range object.ServerMetadata() {
		delete(field.Map(obj, "metadata"), key)
	}
	if live, err := m.API.Get(ctx, in.Named(object.NameOf(saved))); err != nil || (live != nil && !dryRun) {
		return err
	}
	// The server finds the name taken only after validation and admission.
	_, err := m.API.Create(ctx, in, obj, api.Options{Manager: migrationManager, DryRun: dryRun})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// createRevision returns once the controllers know of the revision. A workload
// that came sooner would make a revision of its own, and restart its pods.
func (m *Migration) createRevision(ctx context.Context, dryRun bool) error {
	if err := m.create(ctx, m.revisions(), m.Revision, dryRun); err != nil || dryRun {
		return err
	}
	if m.it.Ref.Kind == "Deployment" {
		return m.Await(ctx, func(ctx context.Context) (bool, error) {
			live, err := m.API.Get(ctx, m.revisions().Named(object.NameOf(m.Revision)))
			return field.Int(live, "status", "observedGeneration") > 0, err
		})
	}
	// A ControllerRevision has no status. But the controllers share a cache with
	// the garbage collector, so they know of it once a later one is collected.
	marker := map[string]any{
		"apiVersion": "apps/v1", "kind": "ControllerRevision", "data": map[string]any{},
		"metadata": map[string]any{
			"name":            "kubemeta-migration-" + object.UIDOf(m.Old),
			"ownerReferences": []any{map[string]any{"apiVersion": "apps/v1", "kind": m.it.Ref.Kind, "name": m.it.Ref.Name, "uid": object.UIDOf(m.Old)}},
		},
	}
	if err := m.create(ctx, m.revisions(), marker, false); err != nil {
		return err
	}
	return m.Await(ctx, func(ctx context.Context) (bool, error) {
		live, err := m.API.Get(ctx, m.revisions().Named(object.NameOf(marker)))
		return live == nil, err
	})
}

func (m *Migration) createWorkload(ctx context.Context, dryRun bool) error {
	if err := m.create(ctx, m.it.Address.Collection, m.New, dryRun); err != nil {
		return err
	}
	return m.restoreManagers(ctx, m.it.Address, managersOf(m.Old), dryRun)
}

func managersOf(obj map[string]any) []any { return field.List(obj, "metadata", "managedFields") }

// restoreManagers gives the fields that the migration has written back to their
// managers. Helm or any other applier could otherwise neither change nor remove them.
func (m *Migration) restoreManagers(ctx context.Context, at api.Address, managers []any, dryRun bool) error {
	live, err := m.API.Get(ctx, at)
	if err != nil {
		return err
	}
	isOwner := slices.ContainsFunc(managersOf(live), func(entry any) bool { return field.String(entry, "manager") == migrationManager })
	if live == nil || (!isOwner && !dryRun) {
		return nil
	}
	if managers == nil {
		managers = []any{map[string]any{}} // the spelling that clears them
	}
	_, err = m.API.Patch(ctx, at, types.MergePatchType, map[string]any{"metadata": map[string]any{"managedFields": managers}},
		api.Options{Manager: migrationManager, DryRun: dryRun, Brief: true})
	return err
}

func (m *Migration) awaitAdoption(ctx context.Context, dryRun bool) error {
	if dryRun {
		return nil
	}
	return m.Await(ctx, func(ctx context.Context) (bool, error) {
		live, err := m.API.Get(ctx, m.it.Address)
		if err != nil || field.Int(live, "status", "observedGeneration") == 0 {
			return false, err
		}
		for _, from := range []api.Collection{m.revisions(), api.Pods(m.it.Ref.Namespace)} {
			list, err := m.API.List(ctx, from)
			if err != nil || slices.ContainsFunc(object.Matching(list, object.SelectorOf(m.New)), func(obj map[string]any) bool {
				return object.ControllerOf(obj) == nil && !object.IsFinished(obj)
			}) {
				return false, err
			}
		}
		return true, nil
	})
}
