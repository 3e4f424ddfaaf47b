package manifest_test

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kubemeta/kubemeta/apply/manifest"
)

// fillWithRepeats sets every field below v, and gives each list the same entry twice.
func fillWithRepeats(v reflect.Value) {
	if !v.CanSet() {
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString("a")
	case reflect.Int32:
		v.SetInt(1)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fillWithRepeats(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			if name := v.Type().Field(i).Name; name != "Status" && name != "ManagedFields" {
				fillWithRepeats(v.Field(i))
			}
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() != reflect.Uint8 {
			entry := reflect.New(v.Type().Elem()).Elem()
			fillWithRepeats(entry)
			v.Set(reflect.Append(v, entry, entry))
		}
	}
}

// client-go has the schema by which the server applies. Loading it is too slow
// for Check, but it shows any keyed list that Check gets wrong.
func TestCheckKnowsEveryKeyedList(t *testing.T) {
	converter := applyconfigurations.NewTypeConverter(scheme.Scheme)
	refusal := regexp.MustCompile(`(?m)\.(\w+): duplicate entries for key (\[.*\])$`)
	finding := regexp.MustCompile(`(\w+)\[0\]: (\[.*\])$`)
	var compared int
	for kind, goType := range scheme.Scheme.AllKnownTypes() {
		if _, hasMetadata := goType.FieldByName("ObjectMeta"); !hasMetadata || kind.Version != "v1" {
			continue
		}
		typed := reflect.New(goType)
		fillWithRepeats(typed.Elem())
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed.Interface())
		if err != nil {
			t.Fatalf("%s: %v", kind, err)
		}
		o := &manifest.Object{Unstructured: unstructured.Unstructured{Object: content}}
		o.SetGroupVersionKind(kind)
		_, err = converter.ObjectToTyped(&o.Unstructured)
		if err == nil || !strings.Contains(err.Error(), "duplicate entries") {
			continue // The kind is never stored, and has no schema.
		}

		var want, got []string
		for _, m := range refusal.FindAllStringSubmatch(err.Error(), -1) {
			want = append(want, m[1]+m[2])
		}
		for _, f := range manifest.Check(manifest.Objects{o}) {
			// Some repeats are refused by validation, and not by the schema.
			isInSchema := !strings.HasPrefix(f.Field, "allowedTopologies") && !strings.HasPrefix(f.Field, "scheduling.tolerations")
			if m := finding.FindStringSubmatch(f.Message); m != nil && isInSchema {
				got = append(got, m[1]+m[2])
			}
		}
		slices.Sort(want)
		slices.Sort(got)
		want, got = slices.Compact(want), slices.Compact(got)
		if !slices.Equal(want, got) {
			t.Errorf("%s: repeated keys\n%s, want\n%s", kind, got, want)
		}
		compared++
	}
	if compared < 40 {
		t.Errorf("only %d kinds were compared", compared)
	}
}
