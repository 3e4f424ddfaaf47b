package apply

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemeta/kubemeta/internal/warnings"
	"github.com/kubemeta/kubemeta/retry"
)

// A writer is the one write path: read, plan, patch, and again after a conflict.
type writer struct {
	manager string
	wait    *retry.Policy
	dryRun  bool
	denied  denialCache
}

func (w *writer) write(ctx context.Context, t Target, requestFor func(metav1.Object) *request) (Result, error) {
	if t.get == nil {
		return Result{}, errors.New("the target is empty; make one with Typed, Dynamic or Metadata, from a client that is not nil")
	}
	policy := retry.Policy{If: retry.Conflict, MaxDelay: 200 * time.Millisecond}
	if w.wait != nil {
		policy = *w.wait
		if policy.If == nil {
			policy.If = retry.Missing
		}
		policy.If = retry.Any(retry.Conflict, policy.If)
	}
	// Without a resourceVersion, the patch would have no precondition.
	known := t.current
	if known != nil && (known.GetResourceVersion() == "" || known.GetName() != t.name) {
		known = nil
	}

	conflicts := 0
	ctx, warned := warnings.Collect(ctx)
	result, err := retry.Watching(ctx, policy, t.watcher, t.name, func(ctx context.Context) (result Result, err error) {
		obj := known
		known = nil
		if obj == nil {
			if obj, err = t.get(ctx); err != nil {
				return Result{}, readable(err)
			}
		}
		result, err = w.attempt(ctx, t, requestFor(obj))
		if retry.Conflict(err) {
			conflicts++
		}
		return result, err
	})
	result.Conflicts = conflicts
	result.Warnings = append(result.Warnings, warned.Texts()...)
	if err == nil {
		err = refusalOf(t.name, result.Refused)
	}
	return result, err
}

// attempt plans and patches one version of the object.
func (w *writer) attempt(ctx context.Context, t Target, r *request) (Result, error) {
	obj := r.live.obj
	var plan *Plan
	send := func() (metav1.Object, error) {
		remembered := w.denied.filter(obj.GetUID())
		// An open gate cannot be taken back, so first see that no webhook drops a label.
		plan = r.plan(remembered)
		if plan.lifts && len(plan.Changes) > 1 {
			if reply, err := w.patch(ctx, t, plan.Patch, true); err == nil {
				w.findUndone(r, plan, reply)
				plan = r.plan(remembered)
			} else if !isDenial(err) {
				return nil, err
			}
		}
		if plan.Patch == nil {
			return obj, nil
		}
		reply, err := w.patch(ctx, t, plan.Patch, w.dryRun)
		if err == nil {
			w.findUndone(r, plan, reply)
		}
		return reply, err
	}

	after, err := send()
	if isDenial(err) {
		err = w.findDenied(ctx, t, r, plan.keyChanges, err)
		if err == nil {
			after, err = send()
		}
	}
	if err != nil {
		return Result{}, err
	}
	return Result{
		Object:   after,
		Patched:  plan.Patch != nil,
		Changes:  plan.Changes,
		Held:     plan.Held,
		Refused:  plan.Refused,
		Warnings: plan.Warnings,
	}, nil
}

func (w *writer) patch(ctx context.Context, t Target, patch []byte, dryRun bool) (metav1.Object, error) {
	const longestManager = 128
	opts := metav1.PatchOptions{
		FieldManager: w.manager[:min(len(w.manager), longestManager)],
		// A plan has no unknown fields, and looking for them is a fifth of the server's work.
		FieldValidation: metav1.FieldValidationIgnore,
	}
	if dryRun {
		opts.DryRun = []string{metav1.DryRunAll}
	}
	obj, err := t.patch(ctx, patch, opts)
	return obj, readable(err)
}
