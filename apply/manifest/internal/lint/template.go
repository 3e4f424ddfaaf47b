package lint

import (
	batchv1 "k8s.io/api/batch/v1"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/rule"
)

// checkTemplate checks that a workload selects its own pods.
func (c *Checker) checkTemplate(workload map[string]any, at field.Path) {
	template := field.Map(workload, "spec", "template")
	if template == nil {
		return // It is a partial manifest, and another manager has the rest.
	}
	ref, selector := c.o.Ref(), object.SelectorOf(workload)
	if ref.Group == "apps" && selector != nil && selector.Empty() {
		c.report(rule.Value, at.Child("spec", "selector"), "is empty, and would select every pod", "list the pod template's stable labels under matchLabels")
	}
	written, have := field.Map(template, "metadata", "labels"), object.TemplateLabels(workload)
	if ref.Is("batch", "Job") && !hasManualSelector(workload) {
		// The server adds these labels before it compares.
		have["job-name"], have[batchv1.JobNameLabel] = ref.Name, ref.Name
	}
	for key, value := range written {
		if value == nil {
			have[key] = ""
		}
	}
	for _, r := range object.Requirements(selector) {
		// A value that is no string has its own finding.
		if _, ok := asString(written[r.Key()]); ok && !r.Matches(have) {
			c.report(rule.SelectorMismatch, at.Child("spec", "template", "metadata", "labels", r.Key()),
				"the selector requires "+r.String()+", which the pod template does not satisfy",
				"give the label the same value in both")
		}
	}
}

func hasManualSelector(job map[string]any) bool {
	return field.Get(job, "spec", "manualSelector") == true
}
