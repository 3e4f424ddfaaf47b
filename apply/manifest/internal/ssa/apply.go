// Package ssa applies a batch by server-side apply: every object is dry-run first,
// and then written in stages.
//
// dryrun.go has the server judge each object, prerequisites.go says what has to
// be written before it can, and write.go writes. ownership.go settles whose fields
// are whose, removals.go makes up for what server-side apply fails to remove, and
// unchanged.go keeps an object that would not change from blocking the others.
package ssa

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/batch"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/livecheck"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/migrate"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/ownership"
)

// The outcomes. See manifest.Outcome.
const (
	Created   = "created"
	Changed   = "changed"
	Unchanged = "unchanged"
	Failed    = "failed"
	Skipped   = "skipped"
)

// A Run is one apply of a batch.
type Run struct {
	*batch.Batch
	items    []*item
	itemOf   map[*batch.Item]*item
	backends map[string][]*item // see webhookBackend; by namespace
}

// An item is an object of the batch, and the state of its apply.
type item struct {
	*batch.Item
	crd     *item           // defines its kind, if that is in the batch
	plan    *ownership.Plan // nil if nobody else has written the object
	rewrite bool            // the apply alone would not remove what leaves the manifest
	needs   []*item         // prerequisites to write before its dry run counts
	outcome string          // as the dry run foresees it
	isBare  bool            // the apply leaves no trace in managedFields
	pending bool            // a write is due
	changed []string        // the top-level fields that it changes; nil if not known
	removed []string        // the paths of the fields that it removes
	diff    string

	// See unchanged.go.
	isExcused bool    // it gets no dry run
	refusal   error   // of its dry run, if it was set aside
	repairs   []*item // what may lift that refusal
}

// New prepares an apply. It sends no request.
func New(b *batch.Batch) *Run {
	r := &Run{Batch: b, itemOf: map[*batch.Item]*item{}, backends: map[string][]*item{}}
	for _, it := range b.All {
		r.itemOf[it] = &item{Item: it}
	}
	for _, it := range b.Items {
		r.items = append(r.items, r.itemOf[it])
	}
	for _, it := range r.items {
		it.crd = r.itemOf[it.CRD]
	}
	return r
}

// Apply goes through the phases until one refuses the batch, which is a finding and not an error.
func (r *Run) Apply(ctx context.Context) error {
	if err := r.excuseUnchanged(ctx); err != nil {
		return err
	}
	for _, phase := range []func(context.Context) error{r.inspect, r.dryRunAll, r.writePrerequisites, r.writeRest, r.retrySetAside} {
		if r.Refused() {
			return nil
		}
		if err := phase(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *Run) inspect(ctx context.Context) error {
	if err := r.ReadLive(ctx, func(object.Ref) bool { return true }); err != nil {
		return err
	}
	if err := livecheck.Check(ctx, r.Batch); err != nil {
		return err
	}
	return migrate.CheckUnfinished(ctx, r.Batch)
}

// A Result is the outcome for one object. See manifest.Result.
type Result struct {
	*batch.Item
	Outcome  string
	WaitsFor []object.Ref
	Removed  []string
	Diff     string
}

// Results returns each object's outcome, in the order of the batch.
func (r *Run) Results(interrupted bool) []Result {
	stopped := interrupted || r.Refused()
	results := make([]Result, len(r.All))
	for i, it := range r.All {
		results[i] = r.itemOf[it].result(stopped)
	}
	return results
}

func (it *item) result(stopped bool) Result {
	result := Result{Item: it.Item, Outcome: it.outcome, Diff: it.diff}
	isUnwritten := stopped && it.pending && it.outcome != Unchanged
	switch {
	case it.Failed():
		result.Outcome = Failed
	case it.outcome == "", isUnwritten:
		result.Outcome = Skipped
	default:
		result.Removed = it.removed
		for _, need := range it.needs {
			result.WaitsFor = append(result.WaitsFor, need.Ref)
		}
	}
	return result
}

func (r *Run) where(keep func(*item) bool) []*item {
	return slices.DeleteFunc(slices.Clone(r.items), func(it *item) bool { return !keep(it) })
}

// named returns the batch's object of that name, or nil.
func (r *Run) named(ref object.Ref) *item { return r.itemOf[r.ByRef[ref]] }

func (r *Run) ofKind(group, kind string) (items []*item) {
	for _, it := range r.ByKind[schema.GroupKind{Group: group, Kind: kind}] {
		items = append(items, r.itemOf[it])
	}
	return items
}
