package manifest

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/api"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/retry"
)

// Apply makes the cluster match the batch, by server-side apply.
//
// Nothing is written until every object has passed [Client.Check] and a dry run
// on the server. The exception is an object that the server cannot judge before
// a prerequisite in the same batch, such as its namespace or CRD, is written.
// Then those prerequisites alone go first, and the object's dry run follows.
// Writes go in stages, and stop after a stage in which one failed. An object
// that already matches is not written, and none is ever deleted.
//
// The report is never nil. The error joins the findings that refused the batch
// and whatever interrupted it.
func (c *Client) Apply(ctx context.Context, objects Objects) (*Report, error) {
	b, err := c.newBatch(ctx, objects)
	for _, phase := range []func(context.Context) error{b.inspect, b.dryRunAll, b.writePrerequisites, b.writeRest} {
		if err == nil && !b.refused() {
			err = phase(ctx)
		}
	}
	err = errors.Join(err, b.findings().Err())
	report := &Report{DryRun: c.opts.DryRun, Results: []Result{}}
	for _, it := range b.items {
		report.add(it.result(err != nil))
	}
	return report, err
}

func (b *batch) refused() bool { return slices.ContainsFunc(b.items, (*item).failed) }

func (it *item) result(stopped bool) Result {
	r := Result{Object: it.ref, Source: it.Source, Outcome: it.outcome, Findings: it.findings, Diff: it.diff}
	switch {
	case it.failed():
		r.Outcome = Failed
	case it.outcome == "" || stopped && it.pending && it.outcome != Unchanged:
		r.Outcome = Skipped
	default:
		r.Removed = it.removed
		for _, need := range it.needs {
			r.WaitsFor = append(r.WaitsFor, need.ref)
		}
	}
	return r
}

func (b *batch) inspect(ctx context.Context) error {
	if err := b.readLive(ctx, func(Ref) bool { return true }); err != nil {
		return err
	}
	return b.checkLive(ctx)
}

// writePrerequisites writes what other objects wait for, and dry-runs those.
func (b *batch) writePrerequisites(ctx context.Context) error {
	for !b.opts.DryRun && !b.refused() {
		waiting := b.where(func(it *item) bool { return it.needs != nil })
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
		if err := b.writeStages(ctx, b.where(func(it *item) bool { return ready[it] })); err != nil || b.refused() {
			return err
		}
		waiting = slices.DeleteFunc(waiting, func(it *item) bool { return slices.ContainsFunc(it.needs, isPending) })
		if err := b.dryRunDeferred(ctx, waiting); err != nil {
			return err
		}
	}
	return nil
}

func isPending(it *item) bool { return it.pending }

func (b *batch) writeRest(ctx context.Context) error {
	if b.opts.DryRun {
		return nil
	}
	return b.writeStages(ctx, b.where(isPending))
}

func (b *batch) writeStages(ctx context.Context, items []*item) error {
	var stages [lastStage + 1][]*item
	for _, it := range items {
		stages[it.stage()] = append(stages[it.stage()], it)
	}
	for _, stage := range stages {
		for _, step := range []func(context.Context, *item) error{b.write, b.awaitReady} {
			err := each(ctx, b.opts.Concurrency, stage, func(ctx context.Context, it *item) error { return b.fail(it, step(ctx, it)) })
			if err != nil || b.refused() {
				return err
			}
		}
	}
	return nil
}

func (b *batch) write(ctx context.Context, it *item) error {
	if err := b.prepareRemovals(ctx, it); err != nil {
		return err
	}
	reply, err := b.api.Patch(ctx, it.address, types.ApplyPatchType, it.request(),
		api.Options{Manager: b.opts.FieldManager, Force: b.opts.ForceConflicts, Brief: true})
	b.report(it, serverWarnings(it, reply.Warnings)...)
	it.pending = err != nil
	return err
}

// awaitReady waits until a CRD that was just written serves its kind.
func (b *batch) awaitReady(ctx context.Context, it *item) error {
	if !it.ref.isCRD() {
		return nil
	}
	err := b.await(ctx, func(ctx context.Context) (bool, error) {
		crd, err := b.api.Get(ctx, it.address)
		established := false
		for _, condition := range field.List(crd, "status", "conditions") {
			switch field.String(condition, "type") + "=" + field.String(condition, "status") {
			case "Established=True":
				established = true
			case "NamesAccepted=False":
				b.report(it, it.finding(RuleInvalid, field.Path{"spec", "names"}, field.String(condition, "message"), "use names that no other CRD of the group has"))
			}
		}
		return established || it.failed(), err
	})
	if errors.Is(err, errNotYet) && ctx.Err() == nil {
		b.report(it, it.finding(RuleServer, nil, "was not established within "+b.opts.Timeout.String(), "look at its status, then apply again"))
		return nil
	}
	return err
}

var errNotYet = errors.New("still waiting")

// await polls until done reports true. After the timeout the error wraps errNotYet.
func (c *Client) await(ctx context.Context, done func(context.Context) (bool, error)) error {
	policy := retry.Policy{Timeout: c.opts.Timeout, MaxDelay: pollInterval, If: func(err error) bool { return errors.Is(err, errNotYet) }}
	return retry.Do(ctx, policy, func(ctx context.Context) error {
		ok, err := done(ctx)
		if err == nil && !ok {
			return errNotYet
		}
		return err
	})
}
