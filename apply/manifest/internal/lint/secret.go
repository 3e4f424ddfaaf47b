package lint

import (
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/rule"
)

// checkSecretKeys finds illegal keys before the server can quote them: a
// missing space or quote turns a value into part of a key.
func (c *Checker) checkSecretKeys() {
	for _, name := range []string{"data", "stringData"} {
		for key := range field.Map(c.o.Object, name) {
			if len(validation.IsConfigMapKey(key)) > 0 {
				c.report(rule.Key, field.Path{name}, "has an illegal key, which is not shown because it may hold a value",
					"use letters, digits, '-', '_' and '.' in keys, put a space after each colon, and quote the values")
				break
			}
		}
	}
}
