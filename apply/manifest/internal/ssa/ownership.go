package ssa

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/api"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/batch"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/ownership"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/rule"
	"github.com/kubemeta/kubemeta/retry"
)

// planOwnership sets the item's plan, or nil if nobody else has written the object.
func (r *Run) planOwnership(ctx context.Context, it *item) (err error) {
	it.plan = nil
	if err := r.showFields(ctx, it); err != nil {
		return err
	}
	if !r.Applier(it.Item).IsSoleWriter(it.Live) {
		it.plan, err = r.Applier(it.Item).Plan(it.Live, it.Body)
	}
	return err
}

// showFields fills in the managedFields of a live object that has none. An
// apply of nothing shows them.
func (r *Run) showFields(ctx context.Context, it *item) error {
	metadata := field.Map(it.Live, "metadata")
	if metadata == nil || metadata["managedFields"] != nil {
		return nil
	}
	stub := map[string]any{"apiVersion": it.GetAPIVersion(), "kind": it.Ref.Kind, "metadata": map[string]any{"name": it.Ref.Name}}
	tracked, err := decoded(r.API.Patch(ctx, it.Address, types.ApplyPatchType, stub, api.Options{Manager: r.Options.FieldManager, DryRun: true, Brief: true}))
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
	return it.Body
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
		for _, cause := range batch.CausesOf(err) {
			if isOpen(ownership.Conflict{Field: cause.Field, Manager: batch.ConflictManager(cause)}) {
				causes = append(causes, cause)
			}
		}
	case !apierrors.IsInvalid(err) || causes == nil:
		return err // the fields can stay side by side after all
	}
	if causes == nil {
		return nil
	}
	return apierrors.NewApplyConflict(causes, batch.StatusOf(err).Message)
}

// reportKeptFields warns of what stays although the user may expect it to go.
func (r *Run) reportKeptFields(it *item) {
	if it.plan == nil {
		return
	}
	for _, at := range it.plan.Lingering {
		r.Report(it.Item, it.Finding(rule.Kept, at, "has left the manifest but stays, as it would with kubectl apply",
			"to remove it, apply once with it and once without").AsWarning())
	}
	for _, shared := range it.plan.SharedMaps {
		f := it.Finding(rule.Kept, nil, "keeps "+strings.Join(shared.Keys, ", ")+", which the manifest lacks but another manager may have set",
			"add them to the manifest; to remove them, apply once with them and once without").AsWarning()
		f.Field = shared.Path
		r.Report(it.Item, f)
	}
	for _, manager := range it.plan.Unclaimed {
		r.Report(it.Item, it.Finding(rule.Kept, nil, fmt.Sprintf("the fields of the manager %q stay, because only the first apply inherits", manager),
			"leave out --inherit-from; to remove a field, apply once with it and once without, or use kubectl edit").AsWarning())
	}
}

// noteRemovals adds the paths of what the apply takes out of the live object to those already foreseen.
func (r *Run) noteRemovals(it *item, before, after map[string]any) error {
	plan, err := r.Applier(it.Item).Plan(it.Live, it.Body)
	if err != nil {
		return err
	}
	foreseen := sets.New(it.removed...)
	it.removed = append(it.removed, slices.DeleteFunc(plan.Removed(before, after), foreseen.Has)...)
	return nil
}

// markApplied records an apply that has left the manager no field, so that the next is not taken for the first.
func (r *Run) markApplied(ctx context.Context, it *item) error {
	return retry.Do(ctx, retry.Policy{Timeout: r.Options.Timeout, If: retry.Conflict}, func(ctx context.Context) error {
		live, err := r.API.Get(ctx, it.Address)
		if live == nil || ownership.HasApplied(live, r.Options.FieldManager) {
			return err
		}
		it.Live = live
		if err := r.showFields(ctx, it); err != nil {
			return err
		}
		entries := append(field.List(live, "metadata", "managedFields"), ownership.Mark(r.Options.FieldManager, it.GetAPIVersion()))
		patch := map[string]any{"metadata": map[string]any{"resourceVersion": object.VersionOf(live), "managedFields": entries}}
		_, err = r.API.Patch(ctx, it.Address, types.MergePatchType, patch, api.Options{Manager: r.Options.FieldManager, Brief: true})
		return err
	})
}

func decoded(reply api.Reply, err error) (map[string]any, error) {
	if err != nil {
		return nil, err
	}
	return reply.Object()
}

// ownershipChanges reports whether an apply with that result changes which fields are ours.
func (r *Run) ownershipChanges(it *item, after map[string]any) bool {
	return !reflect.DeepEqual(ownership.AppliedFields(it.Live, r.Options.FieldManager), ownership.AppliedFields(after, r.Options.FieldManager))
}
