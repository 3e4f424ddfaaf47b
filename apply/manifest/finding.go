package manifest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/internal/printable"
)

// Severity says whether a finding stops a batch.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// A Rule classifies findings, for programs and CI filters.
type Rule string

// Rules that need no cluster.
const (
	RuleSyntax           Rule = "syntax"            // the input cannot be read, or not as it was meant
	RuleIdentity         Rule = "identity"          // apiVersion, kind, name or namespace is unusable
	RuleDuplicate        Rule = "duplicate"         // an object stands twice in the batch
	RuleKey              Rule = "key"               // an illegal label or annotation key
	RuleValue            Rule = "value"             // an illegal label value or selector expression
	RuleType             Rule = "type"              // a value that YAML does not read as a string
	RuleAnnotationSize   Rule = "annotation-size"   // annotations over their budget
	RuleSelectorMismatch Rule = "selector-mismatch" // a selector that misses its own template
	RuleVolatile         Rule = "volatile"          // a label that changes, where it must not
)

// Rules that need a cluster.
const (
	RuleImmutable     Rule = "immutable"      // a change to a selector or another immutable field
	RuleServiceOutage Rule = "service-outage" // a Service that would lose all its pods
	RuleUnknownKind   Rule = "unknown-kind"   // a kind in neither the cluster nor the batch
	RuleNamespace     Rule = "namespace"      // a namespace in neither the cluster nor the batch
	RuleUnknownField  Rule = "unknown-field"  // a field that the server's schema lacks
	RuleConflict      Rule = "conflict"       // a field that another manager owns
	RuleInvalid       Rule = "invalid"        // any other validation failure
	RuleDenied        Rule = "denied"         // a refusal by authorization or admission
	RuleServer        Rule = "server"         // a server's warning, or a request that failed
	RuleKept          Rule = "kept"           // a field that stays although it may be expected to go
	RuleMigration     Rule = "migration"      // a migration that is unsafe or unfinished
)

// A Finding is one fault. As an error it unwraps to the server's, if there was one.
type Finding struct {
	Severity Severity `json:"severity"`
	Rule     Rule     `json:"rule"`
	Source   Source   `json:"source,omitzero"`
	Object   Ref      `json:"object,omitzero"`
	Field    string   `json:"field,omitempty"`
	Message  string   `json:"message"`
	Fix      string   `json:"fix,omitempty"`

	err error
}

// Error returns up to three lines: source and object, cause, fix.
func (f *Finding) Error() string {
	text := string(f.Severity)
	if f.Source != (Source{}) {
		text = f.Source.String() + ": " + text
	}
	if f.Object != (Ref{}) {
		text += ": " + f.Object.String()
	}
	text += "\n  "
	if f.Field != "" {
		text += line(f.Field) + ": "
	}
	text += line(f.Message)
	if f.Fix != "" {
		text += "\n  fix: " + line(f.Fix)
	}
	return text
}

func (f *Finding) Unwrap() error { return f.err }

// Findings is a list of faults, in the order of the input.
type Findings []*Finding

// Err joins the findings whose severity is Error. It is nil if there are none.
func (findings Findings) Err() error {
	var errs []error
	for _, f := range findings {
		if f.Severity == Error {
			errs = append(errs, f)
		}
	}
	return errors.Join(errs...)
}

// Strict returns the findings with every warning made an error.
func (findings Findings) Strict() Findings {
	strict := slices.Clone(findings)
	for i, f := range strict {
		c := *f
		c.Severity = Error
		strict[i] = &c
	}
	return strict
}

func (o *Object) finding(rule Rule, path field.Path, message, fix string) *Finding {
	source, _ := o.locate(path)
	return &Finding{Severity: Error, Rule: rule, Source: source, Object: o.Ref(), Field: path.String(), Message: message, Fix: fix}
}

func (f *Finding) warning() *Finding {
	f.Severity = Warning
	return f
}

// line keeps others' text from moving a terminal's cursor or flooding it.
func line(text string) string { return printable.Line(text, 700) }

// count returns "1 pod" or "2 pods".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
