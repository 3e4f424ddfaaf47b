package lint

import (
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8slabels "k8s.io/apimachinery/pkg/labels"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/rule"
	"github.com/kubemeta/kubemeta/labels"
)

// MoveVolatile is described in package manifest.
func MoveVolatile(objects object.Objects, toAnnotations bool) (object.Objects, object.Findings) {
	var moved object.Objects
	var findings object.Findings
	keys := map[string]bool{}
	pods := indexTemplates(objects)
	for _, original := range objects {
		o := original.Clone()
		uses := volatileUses(o)
		removeUses(o, uses)
		if problem := pods.widening(original, o); len(uses) > 0 && problem != "" {
			findings = append(findings, o.Finding(rule.Volatile, uses[0].path, "was left in place: "+problem,
				"add a label that tells the pods apart and does not change, such as app or track").AsWarning())
			o, uses = original.Clone(), nil
		}
		for _, use := range uses {
			keys[use.key] = true
		}
		moved = append(moved, o)
	}
	if toAnnotations {
		annotate(moved, keys)
	}
	return moved, findings
}

func removeUses(o *object.Object, uses []volatileUse) {
	for _, use := range slices.Backward(uses) {
		parent := use.path[:len(use.path)-1]
		if i, ok := use.path[len(parent)].(int); ok {
			field.Map(o.Object, "spec", "selector")["matchExpressions"] = slices.Delete(field.List(o.Object, parent...), i, i+1)
		} else {
			delete(field.Map(o.Object, parent...), use.key)
		}
	}
}

// A templateIndex finds the objects that make pods by a stable label of those pods.
type templateIndex map[[2]string][]podSource

type podSource struct {
	ref    object.Ref
	labels k8slabels.Set
}

func indexTemplates(objects object.Objects) templateIndex {
	index := templateIndex{}
	for _, o := range objects {
		pods := podSource{o.Ref(), object.TemplateLabels(o.Object)}
		if pods.ref.Is("", "Pod") {
			pods.labels = object.OwnLabels(o.Object)
		} else if pods.ref.Is("batch", "CronJob") {
			pods.labels = object.TemplateLabels(field.Map(o.Object, "spec", "jobTemplate"))
		}
		index[[2]string{}] = append(index[[2]string{}], pods)
		for key, value := range pods.labels {
			if !labels.IsVolatile(key) {
				index[[2]string{key, value}] = append(index[[2]string{key, value}], pods)
			}
		}
	}
	return index
}

// widening says why the selector of after is too wide to replace that of before.
func (index templateIndex) widening(before, after *object.Object) string {
	was, now := object.SelectorOf(before.Object), object.SelectorOf(after.Object)
	if was == nil || object.SelectorChanges(was, now) == "" {
		return ""
	}
	if now == nil || now.Empty() {
		return "the selector has no other label"
	}
	candidates := index[[2]string{}]
	for _, r := range object.Requirements(now) {
		value, ok := now.RequiresExactMatch(r.Key())
		if list := index[[2]string{r.Key(), value}]; ok && len(list) < len(candidates) {
			candidates = list
		}
	}
	for _, pods := range candidates {
		// An object with no namespace may land in any.
		near := pods.ref.Namespace == before.GetNamespace() || pods.ref.Namespace == "" || before.GetNamespace() == ""
		if near && len(pods.labels) > 0 && now.Matches(pods.labels) && !was.Matches(pods.labels) {
			return "without it the selector also matches the pods of " + pods.ref.String()
		}
	}
	return ""
}

// annotate turns the labels with the given keys into annotations, except those
// that something in the batch reads as labels.
func annotate(objects object.Objects, keys map[string]bool) {
	for _, o := range objects {
		maps.DeleteFunc(keys, func(key string, _ bool) bool { return readsLabel(o, key) })
	}
	move := func(metadata map[string]any) {
		if metadata["annotations"] != nil && field.Map(metadata, "annotations") == nil {
			return // Check reports it, and replacing it would lose what it holds.
		}
		for key, value := range field.Map(metadata, "labels") {
			if keys[key] && !field.Has(field.Map(metadata, "annotations"), key) {
				field.Ensure(metadata, "annotations")[key] = value
				delete(field.Map(metadata, "labels"), key)
			}
		}
	}
	var walker field.Walker
	for _, o := range objects {
		move(field.Map(o.Object, "metadata"))
		if t := o.GoType(); t != nil {
			walker.Walk(t, o.Object, nil, func(n field.Node) {
				if n.Type == reflect.TypeFor[metav1.ObjectMeta]() {
					move(field.Map(n.Value))
				}
			})
		}
	}
}
