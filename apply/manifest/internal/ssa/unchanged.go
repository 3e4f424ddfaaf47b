package ssa

import (
	"context"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/batch"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/rule"
)

// An object that would not change never blocks the others. Otherwise a webhook
// that is down, or a policy that came later, could stop the batch that repairs it.

// excuseUnchanged turns the offline errors of an object that is already live as it
// stands into warnings, and leaves that object alone.
func (r *Run) excuseUnchanged(ctx context.Context) error {
	isAboutInput := func(f *object.Finding) bool { return !f.IsWarning && (f.Field == "" || f.Rule == rule.Syntax) }
	faulty := r.where(func(it *item) bool { return it.Failed() && !slices.ContainsFunc(it.Findings, isAboutInput) })
	if r.Options.WarningsAsErrors || len(faulty) == 0 {
		return nil
	}
	refs := map[object.Ref]bool{}
	for _, it := range faulty {
		refs[it.Ref] = true
	}
	if err := r.ReadLive(ctx, func(ref object.Ref) bool { return refs[ref] }); err != nil {
		return err
	}
	for _, it := range faulty {
		if r.likeness(it) == same {
			it.outcome, it.isExcused = Unchanged, true
		}
		for _, f := range it.Findings {
			// An object that exists cannot be renamed, and may well work under its name.
			isLiveName := it.Live != nil && f.Field == "metadata.name"
			f.IsWarning = f.IsWarning || it.isExcused || isLiveName
		}
	}
	return nil
}

// A likeness is how a manifest compares with its live object, judged without the server.
type likeness int

const (
	different    likeness = iota
	probablySame          // the live object has more fields, which may be defaults
	same
)

func (r *Run) likeness(it *item) likeness {
	if it.Live == nil {
		return different
	}
	differences, err := r.Differences(it.Item)
	plan, planErr := r.Applier(it.Item).Plan(it.Live, it.Body)
	if err != nil || planErr != nil {
		return different
	}
	isDropping := plan.Removals().Any()
	mayBeDefault := func(d batch.Difference) bool {
		isInList := slices.ContainsFunc(d.Path, func(step any) bool { return reflect.TypeOf(step).Kind() == reflect.Int })
		isBlank := field.Get(it.Body, d.Path...) == ""
		return d.Next == nil && d.Path.Name() != "" && !isDropping && (isInList || isBlank)
	}
	switch {
	case slices.ContainsFunc(differences, func(d batch.Difference) bool { return !mayBeDefault(d) }):
		return different
	case len(differences) > 0:
		return probablySame
	}
	return same
}

// setAside leaves an item for last if the server refuses it although it would not change.
func (r *Run) setAside(it *item, v verdict) bool {
	if batch.StatusOf(v.err).Code == 0 || apierrors.IsConflict(v.err) || r.likeness(it) == different {
		return false
	}
	it.outcome, it.refusal = Unchanged, v.err
	return true
}

// retrySetAside dry-runs those items again, now that the rest is written.
func (r *Run) retrySetAside(ctx context.Context) error {
	items := r.where(func(it *item) bool { return it.refusal != nil })
	settled := time.Now().Add(settleTime)
	err := batch.Each(ctx, r.Options.Concurrency, items, func(ctx context.Context, it *item) error {
		v := verdict{err: it.refusal}
		switch {
		case it.repairs != nil && r.Options.DryRun:
			it.needs = it.repairs
			return nil
		case it.repairs != nil:
			v = r.dryRunSettled(ctx, it, it.repairs, settled)
		}
		if v.err == nil || r.likeness(it) != same {
			return r.accept(it, v)
		}
		for _, f := range batch.Explain(it.Item, v.err) {
			f.Message = "is unchanged, but the server would refuse to write it: " + f.Message
			r.Report(it.Item, f.AsWarning())
		}
		return nil
	})
	if err != nil {
		return err
	}
	return r.writeRest(ctx)
}
