package manifest

import (
	"context"
	"errors"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/batch"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/ssa"
)

// Apply makes the cluster match the batch, by server-side apply.
//
// Nothing is written until every object has passed [Client.Check] and a dry run
// on the server. The exception is an object that the server cannot judge before
// a prerequisite in the same batch, such as its namespace or CRD, is written.
// Then those prerequisites alone go first, and the object's dry run follows.
// Writes go in stages, and stop after a stage in which one failed. An object
// that already matches is not written and never holds up the others, and none is
// ever deleted. A Helm hook that no install or upgrade would run is skipped.
//
// The report is never nil. The error joins the findings that refused the batch
// and whatever interrupted it.
func (c *Client) Apply(ctx context.Context, objects Objects) (*Report, error) {
	b, err := batch.New(ctx, c.api, c.batchOptions(), objects.copies())
	run := ssa.New(b)
	if err == nil {
		err = run.Apply(ctx)
	}
	report := &Report{DryRun: c.opts.DryRun, Results: []Result{}}
	for _, r := range run.Results(err != nil) {
		result := Result{Object: Ref(r.Ref), Source: Source(r.Source), Outcome: Outcome(r.Outcome), Removed: r.Removed, Findings: findingsOf(r.Findings), Diff: r.Diff}
		for _, ref := range r.WaitsFor {
			result.WaitsFor = append(result.WaitsFor, Ref(ref))
		}
		report.add(result)
	}
	return report, errors.Join(err, report.Findings().Err())
}
