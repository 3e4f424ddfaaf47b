package field

import (
	"maps"
	"reflect"
	"slices"
	"strings"
)

// A Node is a value together with the Go type that the API declares for it.
type Node struct {
	Path   Path // valid only during the visit
	Type   reflect.Type
	Value  any
	Parent reflect.Type      // the struct, map or slice that holds it; nil where the walk starts
	Tag    reflect.StructTag // empty unless Parent is a struct
}

// A Walker visits decoded JSON along a Go API type, so that a selector is
// recognised by being one and not by its name. The zero value is ready to use.
// It is not safe for concurrent use.
type Walker struct {
	fields map[reflect.Type]map[string]declaration
}

// A declaration is what a struct or a map says about one of its keys.
type declaration struct {
	typ reflect.Type // nil for an unknown key
	tag reflect.StructTag
}

// Walk visits value and whatever t declares below it, parents first, in key order.
func (w *Walker) Walk(t reflect.Type, value any, at Path, visit func(Node)) {
	w.walk(Node{Path: slices.Grow(at.Child(), 16), Type: t, Value: value}, visit)
}

func (w *Walker) walk(n Node, visit func(Node)) {
	if n.Type.Kind() == reflect.Pointer {
		n.Type = n.Type.Elem()
	}
	visit(n)
	switch v := n.Value.(type) {
	case []any:
		if n.Type.Kind() == reflect.Slice {
			for i, element := range v {
				w.walk(Node{Path: append(n.Path, i), Type: n.Type.Elem(), Value: element, Parent: n.Type}, visit)
			}
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if d := w.lookUp(n.Type, key); d.typ != nil {
				w.walk(Node{Path: append(n.Path, key), Type: d.typ, Value: v[key], Parent: n.Type, Tag: d.tag}, visit)
			}
		}
	}
}

func (w *Walker) lookUp(parent reflect.Type, key string) declaration {
	if parent.Kind() == reflect.Map {
		return declaration{typ: parent.Elem()}
	}
	if parent.Kind() != reflect.Struct {
		return declaration{}
	}
	if w.fields[parent] == nil {
		if w.fields == nil {
			w.fields = map[reflect.Type]map[string]declaration{}
		}
		w.fields[parent] = jsonFields(parent)
	}
	return w.fields[parent][key]
}

func jsonFields(t reflect.Type) map[string]declaration {
	fields := map[string]declaration{}
	for i := range t.NumField() {
		f := t.Field(i)
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name != "" {
			fields[name] = declaration{f.Type, f.Tag}
		} else if f.Anonymous && f.Type.Kind() == reflect.Struct {
			maps.Copy(fields, jsonFields(f.Type))
		}
	}
	return fields
}

// Maps visits every map in v, parents first, in key order, and goes below
// those for which visit returns true. The path is valid only during the visit.
func Maps(v any, at Path, visit func(Path, map[string]any) bool) {
	switch v := v.(type) {
	case []any:
		for i, element := range v {
			Maps(element, append(at, i), visit)
		}
	case map[string]any:
		if visit(at, v) {
			for _, key := range slices.Sorted(maps.Keys(v)) {
				Maps(v[key], append(at, key), visit)
			}
		}
	}
}
