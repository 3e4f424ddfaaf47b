package lint

import (
	"fmt"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
	"github.com/kubemeta/kubemeta/labels"
)

// A volatileUse is a label that changes with each release, in a place that
// cannot follow it.
type volatileUse struct {
	key  string
	path field.Path
}

func volatileUses(o *object.Object) []volatileUse {
	var uses []volatileUse
	add := func(at ...any) {
		for _, key := range field.Keys(field.Map(o.Object, at...)) {
			if labels.IsVolatile(key) {
				uses = append(uses, volatileUse{key, field.Path(at).Child(key)})
			}
		}
	}
	switch ref := o.Ref(); {
	case ref.IsService():
		add("spec", "selector")
	case ref.IsWorkload():
		add("spec", "selector", "matchLabels")
		for i, expression := range field.List(o.Object, "spec", "selector", "matchExpressions") {
			if key := field.String(expression, "key"); labels.IsVolatile(key) && field.String(expression, "operator") == "In" {
				uses = append(uses, volatileUse{key, field.Path{"spec", "selector", "matchExpressions", i}})
			}
		}
		for i := range field.List(o.Object, "spec", "volumeClaimTemplates") {
			add("spec", "volumeClaimTemplates", i, "metadata", "labels")
		}
	}
	return uses
}

func (u volatileUse) message(ref object.Ref) string {
	if ref.IsService() {
		return u.key + " changes with each release, and the Service would drop its pods before new ones are ready"
	}
	return fmt.Sprintf("%s changes with each release, but spec.%s is immutable, so the next upgrade would be refused", u.key, u.path[1])
}

func (u volatileUse) afterwards(ref object.Ref) string {
	if ref.IsMigratable() {
		return "if the " + ref.Kind + " is already running, then run migrate-selector"
	}
	return "select on labels that stay the same"
}
