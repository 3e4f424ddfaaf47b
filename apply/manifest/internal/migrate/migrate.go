// Package migrate replaces a workload's immutable selector while its pods keep running.
//
// plan.go works out the replacement, checks.go and services.go find what makes it
// unsafe, run.go takes it through the steps of steps.go, and record.go saves it for
// a run that is killed.
package migrate

import (
	"cmp"
	"context"
	"errors"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/batch"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
)

// Plan plans and rehearses the migration of each chosen workload. A refusal is a finding.
func Plan(ctx context.Context, b *batch.Batch, isChosen func(*object.Object) bool) (plans []*Migration, _ error) {
	if b.Refused() {
		return nil, nil
	}
	if err := b.ReadLive(ctx, object.Ref.IsWorkload); err != nil || b.Refused() {
		return nil, err
	}
	neighbours := map[string][]otherWorkload{}
	for _, it := range b.Items {
		if !it.Ref.IsWorkload() || !isChosen(it.Object) {
			continue
		}
		m, err := planMigration(ctx, b, it, neighbours)
		if m != nil && !m.Resumed {
			err = m.rehearse(ctx)
		}
		if f := (*object.Finding)(nil); errors.As(err, &f) {
			b.Report(it, f)
		} else if err != nil {
			if err := b.Fail(it, err); err != nil {
				return nil, err
			}
		} else if m != nil {
			plans = append(plans, m)
		}
	}
	return plans, nil
}

// rehearse dry-runs the steps, so that a missing right or an admission policy
// stops the migration before the delete and not after it.
func (m *Migration) rehearse(ctx context.Context) error {
	for _, s := range m.steps() {
		if err := s.run(ctx, true); err != nil {
			return err
		}
	}
	return nil
}

// Workload names what is migrated.
func (m *Migration) Workload() object.Ref { return m.it.Ref }

// Changes says how the selector changes, key by key.
func (m *Migration) Changes() string {
	if m.record == nil {
		return "keeps its selector"
	}
	return cmp.Or(object.SelectorChanges(object.SelectorOf(m.Old), object.SelectorOf(m.New)), "changes the metadata of its claim templates")
}

// HelmRelease names the release that the workload belongs to, if any.
func (m *Migration) HelmRelease() string {
	if m.record == nil {
		return ""
	}
	return field.String(m.Old, "metadata", "annotations", "meta.helm.sh/release-name")
}

// Steps describes what is done, in order.
func (m *Migration) Steps() (texts []string) {
	for _, s := range m.steps() {
		texts = append(texts, s.text)
	}
	return texts
}
