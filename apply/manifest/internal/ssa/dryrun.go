package ssa

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/api"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/batch"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
)

// settleTime is how long the server's caches may lag behind a prerequisite.
const settleTime = 5 * time.Second

// dryRunAll has the server judge every item that it can, and notes what the others wait for.
func (r *Run) dryRunAll(ctx context.Context) error {
	var mu sync.Mutex
	refusals := map[*item]verdict{}
	for _, definitions := range []bool{true, false} {
		items := r.where(func(it *item) bool { return !it.isExcused && (it.stage() == definitionStage) == definitions })
		err := batch.Each(ctx, r.Options.Concurrency, items, func(ctx context.Context, it *item) error {
			refusal, err := r.judge(ctx, it)
			if refusal != nil {
				mu.Lock()
				defer mu.Unlock()
				refusals[it] = *refusal
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	// Only now is it known which prerequisites change.
	for _, it := range r.items {
		v, isRefused := refusals[it]
		switch {
		case it.refusal != nil:
			it.repairs = r.prerequisitesFor(it, it.refusal, refusals)
		case isRefused:
			it.needs = r.prerequisitesFor(it, v.err, refusals)
			if it.needs == nil {
				_ = r.accept(it, v) // a refusal is a finding, not an error
			}
		case it.needs != nil:
			it.needs = append(it.needs, r.admissionInputs(it)...)
		}
	}
	return nil
}

// judge dry-runs one item. It returns the verdict if that is a refusal which
// another object of the batch may lift.
func (r *Run) judge(ctx context.Context, it *item) (*verdict, error) {
	needs, impossible := r.blockers(it)
	if impossible {
		r.postpone(it, needs)
		return nil, r.Fail(it.Item, r.checkNamespace(ctx, it))
	}
	v := r.dryRun(ctx, it)
	isFinal := apierrors.IsConflict(v.err) || batch.LacksRights(v.err) || batch.IsMissingNamespace(v.err)
	switch {
	case needs != nil && (v.err != nil || v.unknown != nil) && !isFinal:
		r.postpone(it, needs)
	case v.unknown == nil && r.setAside(it, v):
	case batch.IsAdmissionRefusal(v.err) && !isFinal:
		r.postpone(it, nil)
		return &v, nil
	default:
		it.needs = needs
		return nil, r.accept(it, v)
	}
	return nil, nil
}

// postpone leaves an item's dry run for later, and foresees what it can.
func (r *Run) postpone(it *item, needs []*item) {
	it.needs, it.pending, it.outcome = needs, true, Changed
	if it.Live == nil {
		it.outcome = Created
		if r.Options.Diff {
			it.diff = it.diffOf(nil, object.Content(it.Body))
		}
	}
}

// checkNamespace looks for a namespace that the batch does not have, on behalf
// of an item that gets no dry run to do so.
func (r *Run) checkNamespace(ctx context.Context, it *item) error {
	if it.Ref.Namespace == "" || r.namespaceOf(it) != nil {
		return nil
	}
	ns, err := r.API.Get(ctx, api.Collection{APIVersion: "v1", Resource: "namespaces"}.Named(it.Ref.Namespace))
	if ns == nil && err == nil {
		return apierrors.NewNotFound(corev1.Resource("namespaces"), it.Ref.Namespace)
	}
	if apierrors.IsForbidden(err) {
		return nil // the dry run will tell
	}
	return err
}

// dryRunDeferred judges items whose prerequisites were just written.
func (r *Run) dryRunDeferred(ctx context.Context, items []*item) error {
	settled := time.Now().Add(settleTime)
	return batch.Each(ctx, r.Options.Concurrency, items, func(ctx context.Context, it *item) error {
		needs := it.needs
		it.needs = nil
		return r.accept(it, r.dryRunSettled(ctx, it, needs, settled))
	})
}

// dryRunSettled repeats a dry run while what was written for it may not be in force yet.
func (r *Run) dryRunSettled(ctx context.Context, it *item, written []*item, settled time.Time) (v verdict) {
	newSchema := slices.Contains(written, it.crd) && it.crd.Live != nil
	// A webhook's new pods take longer than a cache, and get the whole timeout.
	newPods := slices.ContainsFunc(written, func(need *item) bool { return need.Ref.IsMigratable() })
	err := r.Await(ctx, func(ctx context.Context) (bool, error) {
		if newSchema { // the object may exist under a version that was not served before
			it.ReadErr = r.Read(ctx, it.Item)
		}
		latest := r.dryRun(ctx, it)
		if ctx.Err() == nil {
			v = latest // one that the timeout has cut short says less than the one before
		}
		isLagging := batch.IsAdmissionRefusal(v.err) || (newSchema && (v.err != nil || v.unknown != nil))
		isStarting := newPods && batch.FailedWebhook(v.err) != ""
		return !isStarting && (!isLagging || time.Now().After(settled)), ctx.Err()
	})
	if ctx.Err() != nil || (v.err == nil && v.after == nil) {
		v.err = err
	}
	return v
}

// dryRun asks the server what applying the item would do.
func (r *Run) dryRun(ctx context.Context, it *item) (v verdict) {
	if it.ReadErr != nil {
		return verdict{err: it.ReadErr}
	}
	if err := r.planOwnership(ctx, it); err != nil {
		return verdict{err: err}
	}
	opts := api.Options{Manager: r.Options.FieldManager, Force: r.Options.ForceConflicts, DryRun: true}
	body := it.request()
	reply, err := r.API.Patch(ctx, it.Address, types.ApplyPatchType, body, opts)
	// The server names only the first unknown field of each map.
	for unknown := unknownFields(body, err); unknown != nil; unknown = unknownFields(body, err) {
		v.unknown, body = append(v.unknown, unknown...), without(body, unknown)
		if len(v.unknown) > maxUnknownFields {
			break
		}
		reply, err = r.API.Patch(ctx, it.Address, types.ApplyPatchType, body, opts)
	}
	v.settle(reply, err)
	v.err = it.ownershipConflicts(v.err)
	// The apply has found any unknown field and conflict. It may be wrong about
	// what leaves, and so about whether the result is valid.
	if it.Live != nil && (v.err == nil || apierrors.IsInvalid(v.err) || batch.IsAdmissionRefusal(v.err)) {
		r.foreseeRemovals(ctx, it, &v)
	}
	return v
}
