package ssa

import (
	"github.com/kubemeta/kubemeta/apply/manifest/internal/api"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/batch"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/livecheck"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/ownership"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/rule"
)

// A verdict is the answer to one item's dry run.
type verdict struct {
	after    map[string]any // the object as it would be
	unknown  []field.Path   // fields that had to be left out
	warnings []string
	err      error
}

func (v *verdict) settle(reply api.Reply, err error) {
	v.after, v.warnings, v.err = nil, reply.Warnings, err
	if err == nil {
		v.after, v.err = reply.Object()
	}
}

// accept turns a verdict into the item's outcome and findings.
func (r *Run) accept(it *item, v verdict) error {
	r.Report(it.Item, batch.ServerWarnings(it.Item, v.warnings)...)
	for _, path := range v.unknown {
		f := it.Finding(rule.UnknownField, path, "unknown field", "correct its name or indentation, or remove it; --validate=warn drops unknown fields")
		if r.Options.DropUnknownFields {
			f.IsWarning, f.Message, f.Fix = true, "unknown field, left out", "correct its name or indentation, or remove it"
		}
		r.Report(it.Item, f)
		delete(field.Map(it.Body, path[:len(path)-1]...), path.Name())
		delete(field.Map(it.request(), path[:len(path)-1]...), path.Name())
	}
	if v.err != nil {
		return r.refuse(it, v.err)
	}
	if object.IsDeleting(it.Live) {
		r.Report(it.Item, it.Finding(rule.Server, nil, "is being deleted", "apply again once it is gone").AsWarning())
	}
	before, after := object.Content(it.Live), object.Content(v.after)
	it.outcome, it.changed, it.pending = Created, nil, true
	it.isBare = !ownership.HasApplied(v.after, r.Options.FieldManager)
	if it.Live != nil {
		it.outcome, it.changed = Changed, changedFields(before, after)
		if len(it.changed) == 0 {
			// Ownership alone is worth a write: without it, a key could never be removed.
			it.outcome = Unchanged
			it.pending = it.isBare || it.needsPreparing() || it.rewrite || r.ownershipChanges(it, v.after)
		}
	}
	r.reportKeptFields(it)
	it.removed = nil
	if it.outcome == Changed {
		if err := r.noteRemovals(it, before, after); err != nil {
			return err
		}
	}
	it.diff = ""
	if r.Options.Diff && it.outcome != Unchanged {
		it.diff = it.diffOf(before, after)
	}
	return nil
}

// refuse is Fail that names the immutable field where the server names only its parent.
func (r *Run) refuse(it *item, err error) error {
	var findings object.Findings
	if batch.IsImmutable(err) {
		findings, _ = livecheck.FrozenFields(r.Batch, it.Item, true) // failing that, the server's words will do
	}
	if findings == nil {
		return r.Fail(it.Item, err)
	}
	for _, f := range findings {
		f.Err = err
	}
	r.Report(it.Item, findings...)
	return nil
}
