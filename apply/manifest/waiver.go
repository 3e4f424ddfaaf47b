package manifest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/rule"
)

// A Waiver accepts the warnings of one rule on one object. It never hides an error.
type Waiver struct {
	Rule Rule
	// Kind may be in any letter case, and have its group: "Deployment" or "deployment.apps".
	Kind string
	// Namespace may be empty, and then stands for any.
	Namespace, Name string
}

// ParseWaiver reads RULE:KIND/NAME or RULE:KIND/NAMESPACE/NAME, such as volatile:deployment/canary.
func ParseWaiver(text string) (Waiver, error) {
	name, target, _ := strings.Cut(text, ":")
	parts := strings.Split(target, "/")
	if len(parts) < 2 || len(parts) > 3 || slices.Contains(parts, "") {
		return Waiver{}, fmt.Errorf("%.100q is not RULE:KIND/NAME or RULE:KIND/NAMESPACE/NAME, as in volatile:deployment/canary", text)
	}
	if !slices.Contains(rule.All(), name) {
		return Waiver{}, fmt.Errorf("%.100q is not a rule; use one of %s", name, strings.Join(rule.All(), ", "))
	}
	w := Waiver{Rule: Rule(name), Kind: parts[0], Name: parts[len(parts)-1]}
	if len(parts) == 3 {
		w.Namespace = parts[1]
	}
	return w, nil
}

// Without returns the findings that are not waived.
func (findings Findings) Without(waivers ...Waiver) Findings {
	return slices.DeleteFunc(slices.Clone(findings), func(f *Finding) bool { return f.Severity == Warning && waives(waivers, f.Rule, f.Object) })
}

func waives(waivers []Waiver, name Rule, ref Ref) bool {
	return slices.ContainsFunc(waivers, func(w Waiver) bool {
		// Without a cluster, an object that names no namespace may land in any.
		isNear := w.Namespace == "" || ref.Namespace == "" || w.Namespace == ref.Namespace
		return w.Rule == name && w.Name == ref.Name && ref.isKind(w.Kind) && isNear
	})
}
