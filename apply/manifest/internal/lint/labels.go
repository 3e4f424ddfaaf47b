package lint

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemeta/kubemeta/annotations"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/rule"
	"github.com/kubemeta/kubemeta/labels"
)

// checkLabels checks each key and value, wherever it stands.
func (c *Checker) checkLabels() {
	if t := c.o.GoType(); t != nil {
		c.walker.Walk(t, c.o.Object, nil, c.visit)
		return
	}
	c.walker.Walk(reflect.TypeFor[metav1.ObjectMeta](), c.o.Object["metadata"], field.Path{"metadata"}, c.visit)
	if c.o.Ref().IsCRD() {
		return
	}
	certain := len(c.findings)
	field.Maps(c.o.Object["spec"], field.Path{"spec"}, func(at field.Path, m map[string]any) bool {
		isPodTemplate := field.List(m, "spec", "containers") != nil
		if isPodTemplate {
			c.walker.Walk(reflect.TypeFor[corev1.PodTemplateSpec](), m, at, c.visit)
		}
		return !isPodTemplate
	})
	for _, f := range c.findings[certain:] {
		f.IsWarning = true
	}
}

func (c *Checker) visit(n field.Node) {
	name := n.Path.Name()
	if slices.Contains(n.Path, any("metrics")) || len(n.Path) > 0 && n.Path[0] == "status" {
		return // a metric's labels follow its monitoring system's rules
	}
	switch n.Type {
	case reflect.TypeFor[map[string]string]():
		switch name {
		case "labels", "matchLabels", "selector", "nodeSelector":
			c.checkMap(n, labels.ValidateKey, c.checkValue)
		case "annotations":
			c.checkMap(n, annotations.ValidateKey, func(at field.Path, _ string, value any) { c.checkString(at, value) })
			if err := annotations.CheckSize(field.Strings(n.Value)); err != nil {
				c.report(rule.AnnotationSize, n.Path, err.Error(), "move large content to a ConfigMap")
			}
		}
	case reflect.TypeFor[metav1.LabelSelectorRequirement]():
		c.checkExpression(n, "In", "NotIn", "Exists", "DoesNotExist")
	case reflect.TypeFor[corev1.NodeSelectorRequirement]():
		if !slices.Contains(n.Path, any("matchFields")) {
			c.checkExpression(n, "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
		}
	case reflect.TypeFor[corev1.TopologySelectorLabelRequirement]():
		c.checkExpression(n)
	case reflect.TypeFor[corev1.Toleration]():
		if key := field.String(n.Value, "key"); key != "" {
			c.checkKey(n.Path.Child("key"), key)
			c.checkValue(n.Path.Child("value"), key, field.Get(n.Value, "value"))
		}
	}
	switch name {
	case "topologyKey":
		if n.Parent.Kind() == reflect.Struct {
			c.checkKey(n.Path, n.Value)
		}
	case "matchLabelKeys", "mismatchLabelKeys":
		for i, key := range field.List(n.Value) {
			c.checkKey(n.Path.Child(i), key)
		}
	}
}

func (c *Checker) checkMap(n field.Node, validateKey func(string) error, checkValue func(field.Path, string, any)) {
	m, ok := n.Value.(map[string]any)
	if !ok && n.Value != nil {
		c.report(rule.Type, n.Path, "is not a map", `write one "key: value" a line, with a space after the colon and no dash`)
	}
	for _, key := range field.Keys(m) {
		at := n.Path.Child(key)
		c.reportKey(at, validateKey(key))
		if m[key] == nil {
			c.warn(rule.Type, at, "has no value, and is stored as the empty string", `give a value in quotes, such as "" or "null", or remove the key`)
		}
		checkValue(at, key, m[key])
	}
}

func (c *Checker) checkExpression(n field.Node, operators ...string) {
	c.checkKey(n.Path.Child("key"), field.Get(n.Value, "key"))
	operator, values := field.String(n.Value, "operator"), field.List(n.Value, "values")
	for i, value := range values {
		c.checkValue(n.Path.Child("values", i), field.String(n.Value, "key"), value)
	}
	switch bare := operator == "Exists" || operator == "DoesNotExist"; {
	case operators == nil:
	case !slices.Contains(operators, operator):
		c.report(rule.Value, n.Path.Child("operator"), fmt.Sprintf("%q is not an operator", operator), fmt.Sprint("use one of ", operators))
	case bare && len(values) > 0:
		c.report(rule.Value, n.Path.Child("values"), operator+" takes no values", "remove them, or use In or NotIn")
	case !bare && len(values) == 0:
		c.report(rule.Value, n.Path.Child("values"), operator+" needs a list of values", "add one, or use Exists or DoesNotExist")
	}
}

func (c *Checker) checkKey(at field.Path, key any) {
	if c.checkString(at, key) {
		c.reportKey(at, labels.ValidateKey(field.String(key)))
	}
}

func (c *Checker) checkValue(at field.Path, key string, value any) {
	text := field.String(value)
	if e := (*labels.Error)(nil); c.checkString(at, value) && errors.As(labels.ValidateValue(key, text), &e) {
		typed, _ := labels.Typed(text)
		c.report(rule.Value, at, e.Problem, fmt.Sprintf("use %q, which is that text encoded, or keep the text in an annotation", labels.Encode(typed)))
	}
}

// checkString reports a value that is neither a string nor absent.
func (c *Checker) checkString(at field.Path, value any) bool {
	what, fix := "a list or a map", "put it in quotes"
	switch value.(type) {
	case nil, string:
		return true
	case bool:
		what = "a boolean"
	case int64, float64:
		what = "a number"
	}
	// What was typed, because YAML has already turned 1.10 into 1.1.
	if _, typed := c.o.Locate(at); typed != "" && !c.o.Ref().IsSecret() {
		fix = fmt.Sprintf("%s: %q", fix, typed)
	}
	c.report(rule.Type, at, "YAML reads this as "+what+", but it must be a string", fix)
	return false
}

func (c *Checker) reportKey(at field.Path, err error) {
	if e := (*labels.Error)(nil); errors.As(err, &e) {
		c.report(rule.Key, at, e.Problem, e.Fix)
	}
}
