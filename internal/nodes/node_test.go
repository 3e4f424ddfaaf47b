package nodes

import (
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Whatever k8s.io/api reads as a list of Nodes has the same metadata and taints here.
func FuzzUnmarshal(f *testing.F) {
	added := metav1.Unix(1700000000, 0)
	seed, _ := (&corev1.NodeList{ListMeta: metav1.ListMeta{Continue: "more"}, Items: []corev1.Node{{}, {
		ObjectMeta: metav1.ObjectMeta{Name: "n", Labels: map[string]string{"a": "b"}},
		Spec:       corev1.NodeSpec{Unschedulable: true, Taints: []corev1.Taint{{Key: "k", Value: "v", Effect: "NoExecute", TimeAdded: &added}, {Key: "l"}}},
		Status:     corev1.NodeStatus{Phase: "Running"},
	}}}).Marshal()
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		_ = new(List).Unmarshal(data)
		var want corev1.NodeList
		if want.Unmarshal(data) != nil {
			return
		}
		data, _ = want.Marshal() // as a server would send it
		var got List
		if err := got.Unmarshal(data); err != nil || got.Continue != want.Continue || len(got.Items) != len(want.Items) {
			t.Fatalf("got %+v, %v", got, err)
		}
		for i, node := range want.Items {
			var taints []Taint
			for _, t := range node.Spec.Taints {
				taints = append(taints, Taint{t.Key, t.Value, string(t.Effect), t.TimeAdded})
			}
			if diff := cmp.Diff([]any{node.Name, node.Labels, taints}, []any{got.Items[i].Name, got.Items[i].Labels, got.Items[i].Spec.Taints}); diff != "" {
				t.Error(diff)
			}
		}
	})
}

func TestTaintHasEveryField(t *testing.T) {
	if ours, theirs := reflect.TypeFor[Taint]().NumField(), reflect.TypeFor[corev1.Taint]().NumField(); ours != theirs {
		t.Errorf("Taint has %d fields and v1.Taint has %d, so rewriting a Node's taints would lose one", ours, theirs)
	}
}
