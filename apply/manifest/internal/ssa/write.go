package ssa

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/api"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/batch"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/rule"
)

// writePrerequisites writes what other objects wait for, and dry-runs those.
func (r *Run) writePrerequisites(ctx context.Context) error {
	for !r.Options.DryRun && !r.Refused() {
		waiting := r.where(func(it *item) bool { return it.needs != nil })
		if len(waiting) == 0 {
			break
		}
		// Needs have no cycle, so some prerequisite is always ready.
		ready := map[*item]bool{}
		for _, it := range waiting {
			for _, need := range it.needs {
				ready[need] = need.pending && need.needs == nil
			}
		}
		if err := r.writeStages(ctx, r.where(func(it *item) bool { return ready[it] })); err != nil || r.Refused() {
			return err
		}
		waiting = slices.DeleteFunc(waiting, func(it *item) bool { return slices.ContainsFunc(it.needs, isPending) })
		if err := r.dryRunDeferred(ctx, waiting); err != nil {
			return err
		}
	}
	return nil
}

func isPending(it *item) bool { return it.pending }

func (r *Run) writeRest(ctx context.Context) error {
	if r.Options.DryRun {
		return nil
	}
	return r.writeStages(ctx, r.where(isPending))
}

func (r *Run) writeStages(ctx context.Context, items []*item) error {
	var stages [lastStage + 1][]*item
	for _, it := range items {
		stages[it.stage()] = append(stages[it.stage()], it)
	}
	for _, stage := range stages {
		for _, step := range []func(context.Context, *item) error{r.write, r.awaitReady} {
			err := batch.Each(ctx, r.Options.Concurrency, stage, func(ctx context.Context, it *item) error { return r.Fail(it.Item, step(ctx, it)) })
			if err != nil || r.Refused() {
				return err
			}
		}
	}
	return nil
}

func (r *Run) write(ctx context.Context, it *item) error {
	if err := r.prepareRemovals(ctx, it); err != nil {
		return err
	}
	reply, err := r.API.Patch(ctx, it.Address, types.ApplyPatchType, it.request(),
		api.Options{Manager: r.Options.FieldManager, Force: r.Options.ForceConflicts, Brief: true})
	r.Report(it.Item, batch.ServerWarnings(it.Item, reply.Warnings)...)
	it.pending = err != nil
	if err == nil && it.isBare {
		return r.markApplied(ctx, it)
	}
	return err
}

// awaitReady waits until a CRD that was just written serves its kind.
func (r *Run) awaitReady(ctx context.Context, it *item) error {
	if !it.Ref.IsCRD() {
		return nil
	}
	err := r.Await(ctx, func(ctx context.Context) (bool, error) {
		crd, err := r.API.Get(ctx, it.Address)
		established := false
		for _, condition := range field.List(crd, "status", "conditions") {
			switch field.String(condition, "type") + "=" + field.String(condition, "status") {
			case "Established=True":
				established = true
			case "NamesAccepted=False":
				r.Report(it.Item, it.Finding(rule.Invalid, field.Path{"spec", "names"}, field.String(condition, "message"), "use names that no other CRD of the group has"))
			}
		}
		return established || it.Failed(), err
	})
	if errors.Is(err, batch.ErrNotYet) && ctx.Err() == nil {
		r.Report(it.Item, it.Finding(rule.Server, nil, "was not established within "+r.Options.Timeout.String(), "look at its status, then apply again"))
		return nil
	}
	return err
}
