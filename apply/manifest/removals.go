package manifest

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
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/ownership"
	"github.com/kubemeta/kubemeta/retry"
)

// Server-side apply does not always remove what leaves a manifest. This file
// makes up for it in two ways, and only where a dry run shows the need: a
// takeover inherits the fields of earlier writers, and a rewrite patches in the
// result that the apply should have had.

func (b *batch) applier(it *item) ownership.Applier {
	return ownership.Applier{Manager: b.opts.FieldManager, Predecessors: b.opts.Predecessors, First: it.first, Force: b.opts.ForceConflicts}
}

// planOwnership sets the item's plan, or nil if nobody else has written the object.
func (b *batch) planOwnership(ctx context.Context, it *item) (err error) {
	it.plan = nil
	if err := b.trackFields(ctx, it); err != nil {
		return err
	}
	if !b.applier(it).IsSoleWriter(it.live) {
		it.plan, err = b.applier(it).Plan(it.live, it.body)
	}
	return err
}

// trackFields fills in the managedFields of a live object that has none. An
// apply of nothing shows them.
func (b *batch) trackFields(ctx context.Context, it *item) error {
	metadata := field.Map(it.live, "metadata")
	if metadata == nil || metadata["managedFields"] != nil {
		return nil
	}
	stub := map[string]any{"apiVersion": it.GetAPIVersion(), "kind": it.ref.Kind, "metadata": map[string]any{"name": it.ref.Name}}
	if it.ref.Namespace != "" {
		field.Map(stub, "metadata")["namespace"] = it.ref.Namespace
	}
	if reflect.DeepEqual(stub, it.body) && ownership.LastApplied(it.live) == "" {
		return nil // the manifest can neither change nor remove anything
	}
	tracked, err := decoded(b.api.Patch(ctx, it.address, types.ApplyPatchType, stub, api.Options{Manager: b.opts.FieldManager, DryRun: true, Brief: true}))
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
	return it.body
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
		for _, cause := range causesOf(err) {
			if isOpen(ownership.Conflict{Field: cause.Field, Manager: conflictManager(cause)}) {
				causes = append(causes, cause)
			}
		}
	case !apierrors.IsInvalid(err) || causes == nil:
		return err // the fields can stay side by side after all
	}
	if causes == nil {
		return nil
	}
	return apierrors.NewApplyConflict(causes, statusOf(err).Message)
}

// reportKeptFields warns of what stays although the user may expect it to go.
func (b *batch) reportKeptFields(it *item) {
	if it.plan == nil {
		return
	}
	for _, at := range it.plan.Lingering {
		b.report(it, it.finding(RuleKept, at, "has left the manifest but stays, as it would with kubectl apply",
			"to remove it, apply once with it and once without").warning())
	}
	for _, manager := range it.plan.Unclaimed {
		b.report(it, it.finding(RuleKept, nil, fmt.Sprintf("the fields of the manager %q stay, because only the first apply inherits", manager),
			"leave out --inherit-from; to remove a field, apply once with it and once without, or use kubectl edit").warning())
	}
}

// removedFields returns the paths of what the apply takes out of the live object.
func (b *batch) removedFields(it *item, before, after map[string]any) ([]string, error) {
	plan, err := b.applier(it).Plan(it.live, it.body)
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
func (b *batch) ownershipChanges(it *item, after map[string]any) bool {
	return !reflect.DeepEqual(ownership.AppliedFields(it.live, b.opts.FieldManager), ownership.AppliedFields(after, b.opts.FieldManager))
}

// foreseeRemovals corrects the verdict of a dry-run apply by a dry-run rewrite.
func (b *batch) foreseeRemovals(ctx context.Context, it *item, v *verdict) {
	it.rewrite = false
	if !it.needsPreparing() && v.err == nil && !b.ownershipChanges(it, v.after) {
		return
	}
	body := without(it.body, v.unknown)
	plan, err := b.applier(it).Plan(it.live, body)
	if err != nil {
		v.err = err
		return
	}
	removals, applied := plan.Removals(), v.after
	isRight := !removals.Any() || (applied != nil && removals.Done(applied))
	if isRight && !it.needsPreparing() {
		return
	}
	v.settle(b.patchToPreview(ctx, it, body, true))
	it.rewrite = applied == nil || plan.Merges || !removals.Agree(applied, v.after)
}

// prepareRemovals makes the writes that the apply itself has to follow.
func (b *batch) prepareRemovals(ctx context.Context, it *item) (err error) {
	if it.plan != nil && it.plan.Takes {
		if err := b.takeOver(ctx, it); err != nil {
			return err
		}
		// Only now can the server show what its own apply would remove.
		if v := b.dryRun(ctx, it); v.err != nil {
			return v.err
		}
	}
	if !it.rewrite {
		return nil
	}
	if it.live, err = decoded(b.patchToPreview(ctx, it, it.body, false)); err != nil {
		return err
	}
	it.unpin()
	// That was an update, whose fields the apply does not own yet.
	if err := b.planOwnership(ctx, it); err != nil {
		return err
	}
	return b.takeOver(ctx, it)
}

func (b *batch) takeOver(ctx context.Context, it *item) error {
	return b.untilCurrent(ctx, it, func(ctx context.Context) error {
		if it.plan == nil || !it.plan.Takes {
			return nil
		}
		entries, err := it.plan.Entries()
		if err != nil {
			return err
		}
		patch := map[string]any{"metadata": map[string]any{"resourceVersion": versionOf(it.live), "managedFields": entries}}
		live, err := decoded(b.api.Patch(ctx, it.address, types.MergePatchType, patch, api.Options{Manager: b.opts.FieldManager}))
		if err == nil {
			it.live = live
			it.unpin()
		}
		return err
	})
}

// unpin removes resourceVersion from the body, because our own write has made it stale.
func (it *item) unpin() {
	delete(field.Map(it.body, "metadata"), "resourceVersion")
	delete(field.Map(it.request(), "metadata"), "resourceVersion")
}

func versionOf(object map[string]any) string {
	return field.String(object, "metadata", "resourceVersion")
}

// patchToPreview has the server validate, default and admit the previewed object.
func (b *batch) patchToPreview(ctx context.Context, it *item, body map[string]any, dryRun bool) (reply api.Reply, _ error) {
	err := b.untilCurrent(ctx, it, func(ctx context.Context) error {
		plan, err := b.applier(it).Plan(it.live, body)
		if err != nil {
			return err
		}
		preview := plan.Preview()
		var patch []map[string]any
		for _, name := range changedFields(it.live, preview) {
			op := map[string]any{"op": "remove", "path": "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(name)}
			if value, ok := preview[name]; ok {
				op["op"], op["value"] = "add", value
			}
			patch = append(patch, op)
		}
		patch = append(patch, map[string]any{"op": "add", "path": "/metadata/resourceVersion", "value": versionOf(preview)})
		opts := api.Options{Manager: b.opts.FieldManager, DryRun: dryRun}
		if plan.Merges {
			opts.Manager = b.applier(it).Merger()
		}
		reply, err = b.api.Patch(ctx, it.address, types.JSONPatchType, patch, opts)
		return err
	})
	return reply, err
}

// untilCurrent repeats f, with the item read and planned again, while f finds
// that the live object has moved on.
func (b *batch) untilCurrent(ctx context.Context, it *item, f func(context.Context) error) error {
	stale := false
	policy := retry.Policy{Timeout: b.opts.Timeout, If: func(err error) bool { return retry.Conflict(err) && versionOf(it.body) == "" }}
	return retry.Do(ctx, policy, func(ctx context.Context) error {
		if stale {
			live, err := b.api.Get(ctx, it.address)
			if live == nil {
				return cmp.Or(err, error(apierrors.NewNotFound(schema.GroupResource{Resource: it.address.Resource}, it.ref.Name)))
			}
			it.live = live
			if err := b.planOwnership(ctx, it); err != nil {
				return err
			}
		}
		stale = true
		return f(ctx)
	})
}
