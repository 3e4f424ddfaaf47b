package manifest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/api"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
)

const (
	pollInterval = 100 * time.Millisecond
	// settleTime is how long the server's caches may lag behind a prerequisite.
	settleTime = 5 * time.Second
)

// A verdict is the answer to one item's dry run.
type verdict struct {
	after    map[string]any // the object as it would be
	unknown  []field.Path   // fields that had to be left out
	warnings []string
	err      error
}

// dryRunAll has the server judge every item that it can, and notes what the others wait for.
func (b *batch) dryRunAll(ctx context.Context) error {
	var walker field.Walker
	for _, it := range b.items {
		it.body = requestBody(it.Object, &walker)
	}
	var mu sync.Mutex
	refusals := map[*item]verdict{}
	for _, definitions := range []bool{true, false} {
		items := b.where(func(it *item) bool { return (it.stage() == definitionStage) == definitions })
		err := each(ctx, b.opts.Concurrency, items, func(ctx context.Context, it *item) error {
			needs, impossible := b.blockers(it)
			if impossible {
				b.postpone(it, needs)
				return b.fail(it, b.checkNamespace(ctx, it))
			}
			v := b.dryRun(ctx, it)
			switch {
			case needs != nil && (v.err != nil || v.unknown != nil) && !apierrors.IsConflict(v.err) && !lacksRights(v.err) && !isMissingNamespace(v.err):
				b.postpone(it, needs)
			case isAdmissionRefusal(v.err) && !isMissingNamespace(v.err):
				b.postpone(it, nil)
				mu.Lock()
				defer mu.Unlock()
				refusals[it] = v
			default:
				it.needs = needs
				return b.accept(it, v)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	// Only now is it known which prerequisites change.
	for _, it := range b.items {
		if v, refused := refusals[it]; refused {
			if it.needs = b.remedies(it, v.err); len(it.needs) == 0 {
				it.needs = nil
				_ = b.accept(it, v) // a refusal is a finding, not an error
			}
		} else if it.needs != nil {
			it.needs = append(it.needs, b.admissionInputs(it)...)
		}
	}
	return nil
}

// postpone leaves an item's dry run for later, and foresees what it can.
func (b *batch) postpone(it *item, needs []*item) {
	it.needs, it.pending, it.outcome = needs, true, Changed
	if it.live == nil {
		it.outcome = Created
		if b.opts.Diff {
			it.diff = diff(it.ref, nil, content(it.body))
		}
	}
}

// checkNamespace looks for a namespace that the batch does not have, on behalf
// of an item that gets no dry run to do so.
func (b *batch) checkNamespace(ctx context.Context, it *item) error {
	if it.ref.Namespace == "" || b.namespaceOf(it) != nil {
		return nil
	}
	ns, err := b.api.Get(ctx, api.Collection{APIVersion: "v1", Resource: "namespaces"}.Named(it.ref.Namespace))
	if ns == nil && err == nil {
		return apierrors.NewNotFound(corev1.Resource("namespaces"), it.ref.Namespace)
	}
	if apierrors.IsForbidden(err) {
		return nil // the dry run will tell
	}
	return err
}

// dryRunDeferred judges items whose prerequisites were just written.
func (b *batch) dryRunDeferred(ctx context.Context, items []*item) error {
	settled := time.Now().Add(settleTime)
	return each(ctx, b.opts.Concurrency, items, func(ctx context.Context, it *item) (err error) {
		newSchema := slices.Contains(it.needs, it.crd) && it.crd.live != nil
		it.needs = nil
		var v verdict
		err = b.await(ctx, func(ctx context.Context) (_ bool, err error) {
			if newSchema { // the object may exist under a version that was not served before
				if err := b.read(ctx, it); err != nil {
					return false, err
				}
			}
			v = b.dryRun(ctx, it)
			lagging := isAdmissionRefusal(v.err) || newSchema && (v.err != nil || v.unknown != nil)
			return !lagging || time.Now().After(settled), nil
		})
		if err != nil && !errors.Is(err, errNotYet) {
			return b.fail(it, err)
		}
		return b.accept(it, v)
	})
}

// accept turns a verdict into the item's outcome and findings.
func (b *batch) accept(it *item, v verdict) error {
	b.report(it, serverWarnings(it, v.warnings)...)
	for _, path := range v.unknown {
		f := it.finding(RuleUnknownField, path, "unknown field", "correct its name or indentation, or remove it; --validate=warn drops unknown fields")
		if b.opts.DropUnknownFields {
			f.Severity, f.Message, f.Fix = Warning, "unknown field, left out", "correct its name or indentation, or remove it"
		}
		b.report(it, f)
		delete(field.Map(it.body, path[:len(path)-1]...), path.Name())
		delete(field.Map(it.request(), path[:len(path)-1]...), path.Name())
	}
	if v.err != nil {
		return b.fail(it, v.err)
	}
	if isDeleting(it.live) {
		b.report(it, it.finding(RuleServer, nil, "is being deleted", "apply again once it is gone").warning())
	}
	before, after := content(it.live), content(v.after)
	it.outcome, it.changed, it.pending = Created, nil, true
	if it.live != nil {
		it.outcome, it.changed = Changed, changedFields(before, after)
		if len(it.changed) == 0 {
			// Ownership alone is worth a write: without it, a key could never be removed.
			it.outcome = Unchanged
			it.pending = it.needsPreparing() || it.rewrite || b.ownershipChanges(it, v.after)
		}
	}
	b.reportKeptFields(it)
	it.removed = nil
	if it.outcome == Changed {
		removed, err := b.removedFields(it, before, after)
		if err != nil {
			return err
		}
		it.removed = removed
	}
	if it.diff = ""; b.opts.Diff && it.outcome != Unchanged {
		it.diff = diff(it.ref, before, after)
	}
	return nil
}

// dryRun asks the server what applying the item would do.
func (b *batch) dryRun(ctx context.Context, it *item) (v verdict) {
	if v.err = b.planOwnership(ctx, it); v.err != nil {
		return v
	}
	opts := api.Options{Manager: b.opts.FieldManager, Force: b.opts.ForceConflicts, DryRun: true}
	body := it.request()
	reply, err := b.api.Patch(ctx, it.address, types.ApplyPatchType, body, opts)
	// The server names only the first unknown field of each map.
	for unknown := unknownFields(body, err); unknown != nil; unknown = unknownFields(body, err) {
		v.unknown, body = append(v.unknown, unknown...), without(body, unknown)
		if len(v.unknown) > maxUnknownFields {
			break
		}
		reply, err = b.api.Patch(ctx, it.address, types.ApplyPatchType, body, opts)
	}
	v.settle(reply, err)
	v.err = it.ownershipConflicts(v.err)
	// The apply has found any unknown field and conflict. It may be wrong about
	// what leaves, and so about whether the result is valid.
	if it.live != nil && (v.err == nil || apierrors.IsInvalid(v.err) || isAdmissionRefusal(v.err)) {
		b.foreseeRemovals(ctx, it, &v)
	}
	return v
}

func (v *verdict) settle(reply api.Reply, err error) {
	v.after, v.warnings, v.err = nil, reply.Warnings, err
	if err == nil {
		v.after, v.err = reply.Object()
	}
}
