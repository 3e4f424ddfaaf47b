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

// A templateIndex finds the objects that make pods by the labels of those pods.
type templateIndex struct{ object.Index[podSource] }

type podSource struct {
	ref    object.Ref
	labels k8slabels.Set
}

func indexTemplates(objects object.Objects) *templateIndex {
	index := &templateIndex{}
	for _, o := range objects {
		if set := object.OwnLabels(field.Map(o.Object, o.Ref().TemplatePath()...)); len(set) > 0 {
			index.Add(set, podSource{o.Ref(), set})
		}
	}
	return index
}

// widening says why the selector of after is too wide to replace that of before.
func (index *templateIndex) widening(before, after *object.Object) string {
	was, now := object.SelectorOf(before.Object), object.SelectorOf(after.Object)
	if was == nil || object.SelectorChanges(was, now) == "" {
		return ""
	}
	if now == nil || now.Empty() {
		return "the selector has no other label"
	}
	for pods := range index.Matching(now) {
		// An object with no namespace may land in any.
		near := pods.ref.Namespace == before.GetNamespace() || pods.ref.Namespace == "" || before.GetNamespace() == ""
		if near && !was.Matches(pods.labels) {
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
