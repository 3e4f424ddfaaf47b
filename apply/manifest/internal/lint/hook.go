package lint

import (
	"strings"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/rule"
)

// checkHook says what becomes of a Helm hook, since an apply is not Helm.
func (c *Checker) checkHook() {
	at, events := field.Path{"metadata", "annotations", object.HookAnnotation}, strings.Join(c.o.Hooks(), ", ")
	switch {
	case c.o.IsSkippedHook():
		c.warn(rule.Hook, at, "is a Helm hook for "+events+", which an install does not run, so apply skips it",
			"leave it out with helm template --skip-tests or --no-hooks; to apply it, remove the annotation")
	case events != "":
		c.warn(rule.Hook, at, "is a Helm hook for "+events+", but apply treats it as any object: it is not run first or last, waited for or deleted",
			"if that matters, render with helm template --no-hooks and run it by itself; if not, waive this warning")
	}
}
