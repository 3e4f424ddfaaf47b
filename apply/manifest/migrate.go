package manifest

import (
	"context"
	"errors"
	"slices"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/batch"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/migrate"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
)

// A Migration is the replacement of one workload's selector.
type Migration struct {
	Workload Ref `json:"workload"`
	// Changes says how the selector changes, key by key.
	Changes string `json:"changes"`
	// HelmRelease names the release that the workload belongs to, if any.
	HelmRelease string `json:"helmRelease,omitempty"`
	// Resumed is true if an earlier run was interrupted after its delete.
	Resumed bool `json:"resumed,omitempty"`
	// Steps describes what is done, in order, and Done counts those that were.
	Steps []string `json:"steps"`
	Done  int      `json:"done"`
}

// Migrate gives each Deployment, StatefulSet and DaemonSet in the batch the
// selector of its manifest, without restarting a pod. The workload is deleted
// with its pods orphaned, the pods are relabelled if need be, and it is created
// again and adopts them. A StatefulSet's claim templates get their labels and
// annotations in the same way. The rest of the manifest is left to [Client.Apply].
//
// Every workload is checked and every step dry-run before the first write.
// What is needed after the delete is saved in the cluster first, so a run that
// is killed at any point is completed by the next one. If ctx ends before a
// workload's deletion, its steps so far are undone. If it ends later, Migrate
// finishes that workload before it returns, within Options.Timeout for each step.
//
// Pass the whole batch: its Services matter. Predicates narrow the workloads to
// migrate. The error joins the findings that refused the batch and whatever
// interrupted it.
func (c *Client) Migrate(ctx context.Context, objects Objects, only ...Predicate) ([]Migration, Findings, error) {
	// The rest of the batch may well have kinds that the cluster lacks so far.
	relevant := slices.DeleteFunc(objects.copies(), func(o *object.Object) bool {
		return o.Hooks() != nil || (!o.Ref().IsWorkload() && !o.Ref().IsService())
	})
	b, err := batch.New(ctx, c.api, c.batchOptions(), relevant)
	var plans []*migrate.Migration
	if err == nil {
		plans, err = migrate.Plan(ctx, b, func(o *object.Object) bool { return Objects{objectOf(o)}.Find(only...) != nil })
	}
	if err == nil && !c.opts.DryRun && !b.Refused() {
		if c.opts.OnWarnings != nil {
			c.opts.OnWarnings(findingsOf(b.Findings()))
		}
		err = migrate.Run(ctx, b, plans, func(workload object.Ref, step string) {
			if c.opts.OnStep != nil {
				c.opts.OnStep(Ref(workload), step)
			}
		})
	}
	migrations := make([]Migration, len(plans))
	for i, m := range plans {
		migrations[i] = Migration{Workload: Ref(m.Workload()), Changes: m.Changes(), HelmRelease: m.HelmRelease(), Resumed: m.Resumed, Steps: m.Steps(), Done: m.Done}
	}
	findings := findingsOf(b.Findings())
	return migrations, findings, errors.Join(err, findings.Err())
}
