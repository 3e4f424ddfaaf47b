package apply_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	metadatafake "k8s.io/client-go/metadata/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/kubemeta/kubemeta/apply"
	"github.com/kubemeta/kubemeta/labels"
)

func fakeNode(meta metav1.ObjectMeta) (apply.Target, *fake.Clientset) {
	meta.Name = "n"
	clientset := fake.NewClientset(&corev1.Node{ObjectMeta: meta})
	return apply.Typed(clientset.CoreV1().Nodes(), "n"), clientset
}

func TestWorksWithFakes(t *testing.T) {
	nodes := corev1.SchemeGroupVersion.WithResource("nodes")
	meta := metav1.ObjectMeta{Name: "n"}
	metaScheme := metadatafake.NewTestScheme()
	equal(t, metav1.AddMetaToScheme(metaScheme), nil)
	typed, _ := fakeNode(meta)
	for _, target := range []apply.Target{
		typed,
		apply.Dynamic(dynamicfake.NewSimpleDynamicClient(scheme.Scheme, &corev1.Node{ObjectMeta: meta}).Resource(nodes), "n"),
		apply.Metadata(metadatafake.NewSimpleMetadataClient(metaScheme,
			&metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}, ObjectMeta: meta}).Resource(nodes), "n"),
	} {
		a := newApplier(t, apply.Config{})
		var summary apply.Summary
		for range 100 {
			summary.Add(a.Apply(t.Context(), target, apply.Group{Labels: set{"k": "v"}}))
		}
		equal(t, summary.String(), "1 changed, 99 unchanged, 0 failed")
		result, err := a.Release(t.Context(), target)
		equal(t, err, nil)
		equal(t, len(result.Object.GetLabels())+len(result.Object.GetAnnotations()), 0)
	}
}

func TestErrorsNeverEchoTheObject(t *testing.T) {
	target, clientset := fakeNode(metav1.ObjectMeta{})
	clientset.PrependReactor("patch", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
		cause := field.Invalid(field.NewPath("patch"), `{"data":{"password":"aHVudGVyMg=="}}`, "strict decoding error")
		return true, nil, apierrors.NewInvalid(schema.GroupKind{Kind: "Secret"}, "n", field.ErrorList{cause, cause})
	})
	_, err := apply.Set(t.Context(), target, apply.Edit{Labels: set{"k": "v"}})
	var status *apierrors.StatusError
	if !errors.As(err, &status) || !apierrors.IsInvalid(err) || strings.Contains(fmt.Sprintf("%v %v", err, status.ErrStatus), "aHVud") {
		t.Errorf("err = %#v", err)
	}
}

func TestSinceRestoresALedgerOfTheSameObjectOnly(t *testing.T) {
	a := newApplier(t, apply.Config{})
	earlier := &metav1.ObjectMeta{UID: "1"}
	_, _ = mutate(t, a, earlier, apply.Group{Labels: set{"kept": "1", "dropped": "1"}})
	for _, tc := range []struct {
		now  metav1.ObjectMeta
		want set
	}{
		{metav1.ObjectMeta{UID: "1", Labels: earlier.Labels}, set{"kept": "1"}},
		{metav1.ObjectMeta{UID: "1", Labels: earlier.Labels, Annotations: set{"adopter.kubemeta-ledger": `{"v":1,"groups":{"":{"labels":["dropped"]}}}`}}, earlier.Labels},
		{metav1.ObjectMeta{UID: "2", Labels: earlier.Labels}, earlier.Labels},
	} {
		target, _ := fakeNode(tc.now)
		result, err := a.Apply(t.Context(), target.Since(earlier), apply.Group{Labels: set{"kept": "1"}})
		equal(t, err, nil)
		equal(t, result.Object.GetLabels(), tc.want)
	}
}

func TestSinceDoesNotTakeBackAnAdoptedKey(t *testing.T) {
	a, obj := newApplier(t, apply.Config{}), &metav1.ObjectMeta{}
	_, _ = mutate(t, a, obj, apply.Group{Labels: set{"k": "ours"}})
	earlier := obj.DeepCopy()
	_, _ = mutate(t, newApplier(t, apply.Config{Owner: "adopter", Adopt: true}), obj, apply.Group{Labels: set{"k": "theirs"}})
	target, _ := fakeNode(*obj)
	if result, err := a.Apply(t.Context(), target.Since(earlier), apply.Group{Labels: set{"k": "ours"}}); result.Patched || !errors.Is(err, apply.ErrConflict) {
		t.Errorf("patched %v, err %v", result.Patched, err)
	}
}

func TestReleaseLeavesACorruptLedger(t *testing.T) {
	target, _ := fakeNode(metav1.ObjectMeta{Annotations: set{ledgerKey: "{"}})
	if result, err := newApplier(t, apply.Config{}).Release(t.Context(), target); result.Patched || !errors.Is(err, apply.ErrLedger) {
		t.Errorf("patched %v, err %v", result.Patched, err)
	}
}

func TestNilIsAnErrorOrIgnored(t *testing.T) {
	a := newApplier(t, apply.Config{})
	target, _ := fakeNode(metav1.ObjectMeta{})
	errOf := func(_ any, err error) error { return err }
	for _, obj := range []metav1.Object{nil, (*corev1.Node)(nil)} {
		equal(t, errOf(a.Apply(t.Context(), target.From(obj).Since(obj))), nil)
		for call, err := range map[string]error{
			"Plan":      errOf(a.Plan(obj)),
			"Owned":     errOf(a.Owned(obj)),
			"Owners":    errOf(apply.Owners(obj)),
			"ApplyFunc": errOf(a.ApplyFunc(t.Context(), target, nil)),
			"Typed":     errOf(a.Apply(t.Context(), apply.Typed[*corev1.Node](nil, "n"))),
			"Dynamic":   errOf(a.Apply(t.Context(), apply.Dynamic(nil, "n"))),
			"Metadata":  errOf(a.Apply(t.Context(), apply.Metadata(nil, "n"))),
		} {
			if err == nil || !strings.Contains(err.Error(), "nil") {
				t.Errorf("%s: err = %v", call, err)
			}
		}
	}
	equal(t, apply.CaptureWarnings(nil) == nil, true)
}

func TestLiftNeedsAPrivilegedTaintInReach(t *testing.T) {
	const controlPlane = "node-role.kubernetes.io/control-plane"
	for _, tc := range []struct {
		key   string
		reach apply.Reach
		err   error
	}{
		{"other.example/unprobed", apply.Reach{Prefixes: []string{"example.com/"}}, nil},
		{controlPlane, apply.Reach{}, apply.ErrOutOfReach},
		{controlPlane, apply.Reach{Prefixes: []string{"node-role.kubernetes.io/"}}, apply.ErrOutOfReach},
		{controlPlane, apply.Reach{Allow: []string{controlPlane}}, nil},
		{controlPlane, apply.Reach{Taints: []string{controlPlane}}, nil},
	} {
		node := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: tc.key, Effect: "NoSchedule"}}}}
		plan, err := newApplier(t, apply.Config{Reach: tc.reach}).Plan(node, apply.Group{Lift: []string{tc.key}})
		if !errors.Is(err, tc.err) || (plan.Patch != nil) != (tc.err == nil) {
			t.Errorf("%s with %+v: patch %s, err %v", tc.key, tc.reach, plan.Patch, err)
		}
	}
}

func TestOnlyAnOptionalGroupsRefusalLetsATaintLift(t *testing.T) {
	a := newApplier(t, apply.Config{Reach: apply.Reach{Prefixes: []string{"example.com/"}}})
	for _, optional := range []bool{false, true} {
		node := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "gate", Effect: "NoSchedule"}}}}
		plan, err := a.Plan(node, apply.Group{Source: "features", Labels: set{"other.example/x": "1"}, Optional: optional}, apply.Group{Lift: []string{"gate"}})
		if !errors.Is(err, apply.ErrOutOfReach) || (plan.Patch != nil) != optional {
			t.Errorf("optional %v: patch %s, err %v", optional, plan.Patch, err)
		}
	}
}

func TestSet(t *testing.T) {
	target, _ := fakeNode(metav1.ObjectMeta{Labels: set{"a": "1", "note": "R-D"}, Annotations: set{"note": "R D"}})
	long, role := labels.Encode(longText), "node-role.kubernetes.io/x"
	for _, step := range []struct {
		edit                apply.Edit
		err                 error
		labels, annotations set
	}{
		{apply.Edit{Labels: set{"a": "2"}, RemoveLabels: []string{"note", "absent"}}, apply.ErrConflict, set{"a": "1"}, set{"note": "R D"}},
		{apply.Edit{TextLabels: set{"a": longText}, RemoveAnnotations: []string{"note"}, Overwrite: true}, nil, set{"a": long}, set{"a": longText}},
		{apply.Edit{Labels: set{"a": long}}, nil, set{"a": long}, set{"a": longText}},
		{apply.Edit{Labels: set{"a": "3"}}, apply.ErrConflict, set{"a": long}, set{"a": longText}},
		{apply.Edit{Labels: set{"a": "3", role: ""}, Overwrite: true}, apply.ErrOutOfReach, set{"a": "3"}, nil},
		{apply.Edit{TextLabels: set{"b": longText, role: ""}, Allow: []string{role}}, nil, set{"a": "3", "b": long, role: ""}, set{"b": longText}},
		{apply.Edit{RemoveLabels: []string{"a", "b", role}}, apply.ErrOutOfReach, set{role: ""}, nil},
	} {
		result, err := apply.Set(t.Context(), target, step.edit)
		if !errors.Is(err, step.err) {
			t.Fatalf("%+v: err = %v, want %v", step.edit, err, step.err)
		}
		equal(t, []set{result.Object.GetLabels(), result.Object.GetAnnotations()}, []set{step.labels, step.annotations})
	}
}
