package lint

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/rule"
)

// checkSecretKeys finds illegal keys before the server can quote them: a
// missing space or quote turns a value into part of a key.
func (c *Checker) checkSecretKeys() {
	for _, name := range []string{"data", "stringData"} {
		entries, hasNull := field.Map(c.o.Object, name), false
		for _, key := range field.Keys(entries) {
			hasNull = hasNull || entries[key] == nil
			if len(validation.IsConfigMapKey(key)) > 0 {
				c.report(rule.Key, field.Path{name, key}, "has an illegal key, which is not shown because it may hold a value",
					"use letters, digits, '-', '_' and '.' in keys, put a space after each colon, and quote the values")
				return
			}
		}
		if !hasNull {
			continue
		}
		for _, loose := range c.o.LooseKeys(name) {
			if loose.IsBare {
				c.report(rule.Syntax, field.Path{name, loose.Key}, "a comma has cut a value short, and made a key of the rest", "put the value in quotes")
				return
			}
		}
	}
}

// repeatedKey names a key that stands twice, unless it may be part of a Secret's value.
func (c *Checker) repeatedKey(key string) string {
	if c.o.Doc.MentionsSecret() && !object.IsSecretField(key) {
		return "a key"
	}
	return fmt.Sprintf("the key %q", key)
}
