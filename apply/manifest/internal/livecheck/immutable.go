package livecheck

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/batch"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/rule"
)

func (c *checker) checkSelector(it *batch.Item) {
	if !it.Ref.IsWorkload() || it.SelectorChanges() == "" {
		return
	}
	fix := "keep the live selector, or run migrate-selector on these manifests first"
	if !it.Ref.IsMigratable() {
		fix = "keep the live selector, or give the " + it.Ref.Kind + " a new name"
	}
	c.Report(it, it.Finding(rule.Immutable, field.Path{"spec", "selector"}, "is immutable, and the manifest "+it.SelectorChanges(), fix))
}

// checkClusterIP also finds a Service that stops being headless, which newer
// servers accept and then ignore.
func (c *checker) checkClusterIP(it *batch.Item, next map[string]any) {
	was, now := field.String(it.Live, "spec", "clusterIP"), field.String(next, "spec", "clusterIP")
	isAddressKept := now == "" && was != corev1.ClusterIPNone
	if was == "" || was == now || isAddressKept || field.String(next, "spec", "type") == "ExternalName" {
		return
	}
	d := batch.Difference{Path: field.Path{"spec", "clusterIP"}, Live: was, Next: now}
	if now == "" {
		d.Next = nil
	}
	c.Report(it, immutableFinding(it, d, "keep clusterIP: "+was+", or run "+it.Command("delete")+" and apply again, which interrupts its traffic"))
}

// CheckFrozenFields finds the other changes that the server refuses in a Job or a
// StatefulSet. An apply leaves that verdict to its dry run, which also sees what
// webhooks do.
func CheckFrozenFields(b *batch.Batch) error {
	for _, it := range b.Items {
		findings, err := FrozenFields(b, it, false)
		if err != nil {
			return err
		}
		b.Report(it, findings...)
	}
	return nil
}

// FrozenFields returns the first change to each immutable field of the item's spec.
// If the server has refused the item, it includes those that only some releases freeze.
func FrozenFields(b *batch.Batch, it *batch.Item, refused bool) (findings object.Findings, _ error) {
	isJob := it.Ref.Is("batch", "Job")
	if it.Live == nil || (!isJob && !it.Ref.Is("apps", "StatefulSet")) {
		return nil, nil
	}
	differences, err := b.Differences(it)
	reported := map[string]bool{}
	for _, d := range differences {
		if len(d.Path) < 2 || d.Path[0] != "spec" {
			continue
		}
		fix := statefulSetFix(it, d.Path, refused)
		if isJob {
			fix = jobFix(it, d.Path)
		}
		if key := fmt.Sprint(d.Path[1], fix); fix != "" && !reported[key] {
			reported[key] = true
			findings = append(findings, immutableFinding(it, d, fix))
		}
	}
	return findings, err
}

// statefulSetFix returns what to do about a change at a path, or "" if it is allowed.
func statefulSetFix(it *batch.Item, at field.Path, refused bool) string {
	isClaimMetadata := len(at) >= 5 && at[3] == "metadata" && (at[4] == "labels" || at[4] == "annotations")
	switch {
	case at[1] == "volumeClaimTemplates" && isClaimMetadata:
		return "keep the live value, or run migrate-selector on these manifests first"
	case at[1] == "volumeClaimTemplates", at[1] == "serviceName", at[1] == "podManagementPolicy", at[1] == "revisionHistoryLimit" && refused:
		return "keep the live value, or run " + it.Command("delete") + " --cascade=orphan and apply again; existing claims stay as they are"
	}
	return ""
}

// jobFix is statefulSetFix for a Job.
func jobFix(it *batch.Item, at field.Path) string {
	spec := it.Live["spec"]
	isFrozen := false
	switch at[1] {
	case "template":
		isFrozen = field.Get(spec, "suspend") != true || !isSchedulingDirective(at)
	case "completions":
		isFrozen = field.String(spec, "completionMode") != "Indexed"
	case "completionMode", "podFailurePolicy", "backoffLimitPerIndex", "managedBy", "successPolicy":
		isFrozen = true
	}
	if !isFrozen {
		return ""
	}
	return "give the Job a new name, or run " + it.Command("delete") + " and apply again, which runs it anew"
}

// isSchedulingDirective reports whether a suspended Job may change that part of its template.
func isSchedulingDirective(at field.Path) bool {
	return slices.ContainsFunc(at[2:], func(step any) bool {
		return slices.Contains([]any{"metadata", "affinity", "nodeSelector", "tolerations", "schedulingGates", "resources"}, step)
	})
}

func immutableFinding(it *batch.Item, d batch.Difference, fix string) *object.Finding {
	change := fmt.Sprintf("changes it from %.100q to %.100q", fmt.Sprint(d.Live), fmt.Sprint(d.Next))
	switch {
	case d.Live == nil:
		change = "adds it"
	case d.Next == nil:
		change = "removes it"
	}
	return it.Finding(rule.Immutable, d.Path, "field is immutable, and the manifest "+change, fix)
}
