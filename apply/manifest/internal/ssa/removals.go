package ssa

import (
	"cmp"
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/api"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
	"github.com/kubemeta/kubemeta/retry"
)

// Server-side apply does not always remove what leaves a manifest. This file
// makes up for it in two ways, and only where a dry run shows the need: a
// takeover inherits the fields of earlier writers, and a rewrite patches in the
// result that the apply should have had.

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
		before := object.Content(it.Live)
		v := r.dryRun(ctx, it)
		if v.err != nil {
			return v.err
		}
		if err := r.noteRemovals(it, before, object.Content(v.after)); err != nil {
			return err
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
