package manifest

import (
	"fmt"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/ssa"
)

// An Outcome is what happened to an object, or in a dry run what would.
type Outcome string

// The outcomes.
const (
	Created   Outcome = ssa.Created
	Changed   Outcome = ssa.Changed
	Unchanged Outcome = ssa.Unchanged
	Failed    Outcome = ssa.Failed
	Skipped   Outcome = ssa.Skipped // not written, because another object failed or it is a Helm hook
)

// A Result is the outcome for one object.
type Result struct {
	Object  Ref     `json:"object"`
	Source  Source  `json:"source,omitzero"`
	Outcome Outcome `json:"outcome"`
	// WaitsFor lists, in a dry run, the prerequisites in the batch without which
	// the server could not check this object.
	WaitsFor []Ref `json:"waitsFor,omitempty"`
	// Removed has the path of each field that leaves the object or returns to its
	// default, such as data.password. It has no values.
	Removed  []string `json:"removed,omitempty"`
	Findings Findings `json:"findings,omitempty"`
	// Diff is a unified diff of the object as YAML, with a Secret's values masked.
	Diff string `json:"diff,omitempty"`
}

// A Report has a Result for each object, in the order of the batch.
type Report struct {
	DryRun  bool     `json:"dryRun"`
	Results []Result `json:"results"`
	Summary Summary  `json:"summary"`
}

// A Summary counts outcomes.
type Summary struct {
	Created   int `json:"created"`
	Changed   int `json:"changed"`
	Unchanged int `json:"unchanged"`
	Failed    int `json:"failed"`
	Skipped   int `json:"skipped"`
	// RemovedFields counts the paths in every Result.Removed.
	RemovedFields int `json:"removedFields"`
}

// String returns "1 created, 2 changed, 3 unchanged, 0 failed", followed by the
// objects skipped and the fields removed if there are any.
func (s Summary) String() string {
	text := fmt.Sprintf("%d created, %d changed, %d unchanged, %d failed", s.Created, s.Changed, s.Unchanged, s.Failed)
	if s.Skipped > 0 {
		text += fmt.Sprintf(", %d skipped", s.Skipped)
	}
	if s.RemovedFields > 0 {
		text += "; " + object.Count(s.RemovedFields, "field") + " removed"
	}
	return text
}

// Findings returns the findings of all objects.
func (r *Report) Findings() Findings {
	var all Findings
	for _, result := range r.Results {
		all = append(all, result.Findings...)
	}
	return all
}

func (r *Report) add(result Result) {
	r.Results = append(r.Results, result)
	r.Summary.RemovedFields += len(result.Removed)
	switch result.Outcome {
	case Created:
		r.Summary.Created++
	case Changed:
		r.Summary.Changed++
	case Unchanged:
		r.Summary.Unchanged++
	case Failed:
		r.Summary.Failed++
	case Skipped:
		r.Summary.Skipped++
	}
}
