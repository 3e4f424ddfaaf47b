package ssa

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/api"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/batch"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/ownership"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/rule"
	"github.com/kubemeta/kubemeta/retry"
)

// Server-side apply does not always remove what leaves a manifest. This file
// makes up for it in two ways, and only where a dry run shows the need: a
// takeover inherits the fields of earlier writers, and a rewrite patches in the
// result that the apply should have had.

// planOwnership sets the item's plan, or nil if nobody else has written the object.
func (r *Run) planOwnership(ctx context.Context, it *item) (err error) {
	it.plan = nil
	if err := r.trackFields(ctx, it); err != nil {
		return err
	}
	if !r.Applier(it.Item).IsSoleWriter(it.Live) {
		it.plan, err = r.Applier(it.Item).Plan(it.Live, it.Body)
	}
	return err
}

// trackFields fills in the managedFields of a live object that has none. An
// apply of nothing shows them.
func (r *Run) trackFields(ctx context.Context, it *item) error {
	metadata := field.Map(it.Live, "metadata")
	if metadata == nil || metadata["managedFields"] != nil {
		return nil
	}
	stub := map[string]any{"apiVersion": it.GetAPIVersion(), "kind": it.Ref.Kind, "metadata": map[string]any{"name": it.Ref.Name}}
	if it.Ref.Namespace != "" {
		field.Map(stub, "metadata")["namespace"] = it.Ref.Namespace
	}
	if reflect.DeepEqual(stub, it.Body) && ownership.LastApplied(it.Live) == "" {
		return nil // the manifest can neither change nor remove anything
	}
	tracked, err := decoded(r.API.Patch(ctx, it.Address, types.ApplyPatchType, stub, api.Options{Manager: r.Options.FieldManager, DryRun: true, Brief: true}))
	if err == nil {
		metadata["managedFields"] = field.Get(tracked, "metadata", "managedFields")
	}
	return err
}

// request returns the body to apply.
func (it *item) request() map[string]any {
	if it.plan != nil {
		return it.plan.Body()
	}
	return it.Body
}

// needsPreparing reports whether the server's apply gives the wrong answer until
// fields have changed hands or a shared map has been written.
func (it *item) needsPreparing() bool { return it.plan != nil && (it.plan.Takes || it.plan.Merges) }

// ownershipConflicts corrects the conflicts of a dry-run apply by the item's plan.
func (it *item) ownershipConflicts(err error) error {
	if it.plan == nil {
		return err
	}
	var causes []metav1.StatusCause
	for _, c := range it.plan.Conflicts {
		causes = append(causes, metav1.StatusCause{Type: metav1.CauseTypeFieldManagerConflict, Field: c.Field, Message: fmt.Sprintf("conflict with %q", c.Manager)})
	}
	switch {
	case apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict):
		isOpen := it.plan.OpenConflicts()
		for _, cause := range batch.CausesOf(err) {
			if isOpen(ownership.Conflict{Field: cause.Field, Manager: batch.ConflictManager(cause)}) {
				causes = append(causes, cause)
			}
		}
	case !apierrors.IsInvalid(err) || causes == nil:
		return err // the fields can stay side by side after all
	}
	if causes == nil {
		return nil
	}
	return apierrors.NewApplyConflict(causes, batch.StatusOf(err).Message)
}

// reportKeptFields warns of what stays although the user may expect it to go.
func (r *Run) reportKeptFields(it *item) {
	if it.plan == nil {
		return
	}
	for _, at := range it.plan.Lingering {
		r.Report(it.Item, it.Finding(rule.Kept, at, "has left the manifest but stays, as it would with kubectl apply",
			"to remove it, apply once with it and once without").AsWarning())
	}
	for _, manager := range it.plan.Unclaimed {
		r.Report(it.Item, it.Finding(rule.Kept, nil, fmt.Sprintf("the fields of the manager %q stay, because only the first apply inherits", manager),
			"leave out --inherit-from; to remove a field, apply once with it and once without, or use kubectl edit").AsWarning())
	}
}

// removedFields returns the paths of what the apply takes out of the live object.
func (r *Run) removedFields(it *item, before, after map[string]any) ([]string, error) {
	plan, err := r.Applier(it.Item).Plan(it.Live, it.Body)
	if err != nil {
		return nil, err
	}
	return plan.Removed(before, after), nil
}

func decoded(reply api.Reply, err error) (map[string]any, error) {
	if err != nil {
		return nil, err
	}
	return reply.Object()
}

// ownershipChanges reports whether an apply with that result changes which fields are ours.
func (r *Run) ownershipChanges(it *item, after map[string]any) bool {
	return !reflect.DeepEqual(ownership.AppliedFields(it.Live, r.Options.FieldManager), ownership.AppliedFields(after, r.Options.FieldManager))
}

// foreseeRemovals corrects the verdict of a dry-run apply by a dry-run rewrite.
func (r *Run) foreseeRemovals(ctx context.Context, it *item, v *verdict) {
	it.rewrite = false
	if !it.needsPreparing() && v.err == nil && !r.ownershipChanges(it, v.after) {
		return
	}
	body := without(it.Body, v.unknown)
	plan, err := r.Applier(it.Item).Plan(it.Live, body)
	if err != nil {
		v.err = err
		return
	}
	removals, applied := plan.Removals(), v.after
	isRight := !removals.Any() || (applied != nil && removals.Done(applied))
	if isRight && !it.needsPreparing() {
		return
	}
	v.settle(r.patchToPreview(ctx, it, body, true))
	it.rewrite = applied == nil || plan.Merges || !removals.Agree(applied, v.after)
}

// prepareRemovals makes the writes that the apply itself has to follow.
func (r *Run) prepareRemovals(ctx context.Context, it *item) (err error) {
	if it.plan != nil && it.plan.Takes {
		if err := r.takeOver(ctx, it); err != nil {
			return err
		}
		// Only now can the server show what its own apply would remove.
		if v := r.dryRun(ctx, it); v.err != nil {
			return v.err
		}
	}
	if !it.rewrite {
		return nil
	}
	if it.Live, err = decoded(r.patchToPreview(ctx, it, it.Body, false)); err != nil {
		return err
	}
	it.unpin()
	// That was an update, whose fields the apply does not own yet.
	if err := r.planOwnership(ctx, it); err != nil {
		return err
	}
	return r.takeOver(ctx, it)
}

func (r *Run) takeOver(ctx context.Context, it *item) error {
	return r.untilCurrent(ctx, it, func(ctx context.Context) error {
		if it.plan == nil || !it.plan.Takes {
			return nil
		}
		entries, err := it.plan.Entries()
		if err != nil {
			return err
		}
		patch := map[string]any{"metadata": map[string]any{"resourceVersion": object.VersionOf(it.Live), "managedFields": entries}}
		live, err := decoded(r.API.Patch(ctx, it.Address, types.MergePatchType, patch, api.Options{Manager: r.Options.FieldManager}))
		if err == nil {
			it.Live = live
			it.unpin()
		}
		return err
	})
}

// unpin removes resourceVersion from the body, because our own write has made it stale.
func (it *item) unpin() {
	delete(field.Map(it.Body, "metadata"), "resourceVersion")
	delete(field.Map(it.request(), "metadata"), "resourceVersion")
}

// patchToPreview has the server validate, default and admit the previewed object.
func (r *Run) patchToPreview(ctx context.Context, it *item, body map[string]any, dryRun bool) (reply api.Reply, _ error) {
	err := r.untilCurrent(ctx, it, func(ctx context.Context) error {
		plan, err := r.Applier(it.Item).Plan(it.Live, body)
		if err != nil {
			return err
		}
		preview := plan.Preview()
		var patch []map[string]any
		for _, name := range changedFields(it.Live, preview) {
			op := map[string]any{"op": "remove", "path": "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(name)}
			if value, ok := preview[name]; ok {
				op["op"], op["value"] = "add", value
			}
			patch = append(patch, op)
		}
		patch = append(patch, map[string]any{"op": "add", "path": "/metadata/resourceVersion", "value": object.VersionOf(preview)})
		opts := api.Options{Manager: r.Options.FieldManager, DryRun: dryRun}
		if plan.Merges {
			opts.Manager = r.Applier(it.Item).Merger()
		}
		reply, err = r.API.Patch(ctx, it.Address, types.JSONPatchType, patch, opts)
		return err
	})
	return reply, err
}

// untilCurrent repeats f, with the item read and planned again, while f finds
// that the live object has moved on.
func (r *Run) untilCurrent(ctx context.Context, it *item, f func(context.Context) error) error {
	stale := false
	policy := retry.Policy{Timeout: r.Options.Timeout, If: func(err error) bool { return retry.Conflict(err) && object.VersionOf(it.Body) == "" }}
	return retry.Do(ctx, policy, func(ctx context.Context) error {
		if stale {
			live, err := r.API.Get(ctx, it.Address)
			if live == nil {
				return cmp.Or(err, error(apierrors.NewNotFound(schema.GroupResource{Resource: it.Address.Resource}, it.Ref.Name)))
			}
			it.Live = live
			if err := r.planOwnership(ctx, it); err != nil {
				return err
			}
		}
		stale = true
		return f(ctx)
	})
}
