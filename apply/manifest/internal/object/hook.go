package object

import (
	"slices"
	"strings"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
)

// HookAnnotation makes an object a Helm hook. "helm template" prints hooks with the rest.
const HookAnnotation = "helm.sh/hook"

// Hooks returns the events at which Helm would create the object, and nil if it is no hook.
func (o *Object) Hooks() (events []string) {
	text, ok := field.Get(o.Object, "metadata", "annotations", HookAnnotation).(string)
	if !ok {
		return nil
	}
	for event := range strings.SplitSeq(text, ",") {
		events = append(events, strings.ToLower(strings.TrimSpace(event)))
	}
	return events
}

// IsSkippedHook reports whether the object is a hook that neither an install nor an upgrade runs.
func (o *Object) IsSkippedHook() bool {
	events := o.Hooks()
	return events != nil && !slices.ContainsFunc(events, func(event string) bool {
		return slices.Contains([]string{"pre-install", "post-install", "pre-upgrade", "post-upgrade", "crd-install"}, event)
	})
}
