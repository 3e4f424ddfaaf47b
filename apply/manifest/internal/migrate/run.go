package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/batch"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/rule"
)

// Run carries out the migrations in turn. It stops at a step that fails, which is a finding.
//
// Ending ctx never cuts a step short. Before the workload's deletion the steps so
// far are undone, and from then on that workload is finished first.
func Run(ctx context.Context, b *batch.Batch, plans []*Migration, onStep func(object.Ref, string)) error {
	for i, m := range plans {
		if b.Refused() {
			return nil
		}
		if err := m.run(ctx, onStep); err != nil {
			return fmt.Errorf("interrupted with %d of %s migrated; run migrate-selector again for the rest: %w", i, object.Count(len(plans), "workload"), err)
		}
	}
	return nil
}

// run returns an error only if it has given way to the end of ctx.
func (m *Migration) run(ctx context.Context, onStep func(object.Ref, string)) error {
	steady, isDeleted := context.WithoutCancel(ctx), m.Resumed
	take := func(s step) bool {
		onStep(m.it.Ref, s.text)
		err := s.run(steady, false)
		if err != nil {
			m.Report(m.it, m.stoppedAt(s, err, isDeleted))
		}
		return err == nil
	}
	for _, s := range m.steps() {
		if ctx.Err() != nil && !isDeleted {
			for _, undo := range slices.Backward(m.undo) {
				if !take(undo) {
					break
				}
			}
			m.Done = 0
			return ctx.Err()
		}
		isDeleted = isDeleted || s.deletesWorkload
		if !take(s) {
			return nil
		}
		m.Done++
	}
	return nil
}

func (m *Migration) stoppedAt(s step, err error, isDeleted bool) *object.Finding {
	fix := "run migrate-selector again, which goes on from here"
	if isDeleted && !errors.As(err, new(*object.Finding)) {
		fix += "; until then the " + m.it.Ref.Kind + " may be deleted, so that its pods run on but none is replaced"
	}
	f := m.it.Finding(rule.Migration, nil, "stopped at: "+s.text+": "+err.Error(), fix)
	f.Err = err
	return f
}
