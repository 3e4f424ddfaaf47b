package ownership_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/ownership"
)

func parse(t *testing.T, text string) (object map[string]any) {
	if err := yaml.Unmarshal([]byte(text), &object); err != nil {
		t.Fatal(err)
	}
	return object
}

func TestPreviewDropsOnlyWhatIsTheAppliersAlone(t *testing.T) {
	live := parse(t, `
metadata:
  managedFields:
  - manager: kubectl-create
    operation: Update
    fieldsV1:
      f:spec:
        f:gone: {}
        f:shared: {}
        f:atomic: {}
        f:emptied: {f:a: {}}
        f:set: {'v:"ours"': {}}
        f:list: {'k:{"name":"gone"}': {.: {}, f:name: {}}, 'k:{"name":"both"}': {.: {}, f:name: {}, f:ours: {}}, 'k:{"name":"theirs"}': {f:ours: {}}}
  - manager: sidecar
    operation: Update
    fieldsV1:
      f:spec:
        f:shared: {}
        f:set: {'v:"theirs"': {}}
        f:list: {'k:{"name":"both"}': {f:theirs: {}}, 'k:{"name":"theirs"}': {.: {}, f:theirs: {}}}
  - {manager: kubectl-create, operation: Update, subresource: scale, fieldsV1: {f:spec: {f:replicas: {}}}}
spec:
  gone: 1
  shared: 1
  unowned: 1
  replicas: 3
  atomic: {a: 1}
  emptied: {a: 1}
  set: [ours, theirs, unowned]
  list: [{name: gone}, {name: both, ours: 1, theirs: 1}, {name: unowned}, {name: theirs, ours: 1, theirs: 1}]
`)
	applier := ownership.Applier{Manager: "me", Predecessors: []string{"kubectl-create"}, First: true}
	plan, err := applier.Plan(live, parse(t, "spec: {atomic: {b: 1}, emptied: {}, set: [new], list: [{name: new}]}"))
	if err != nil || applier.IsSoleWriter(live) || !plan.Takes {
		t.Fatalf("plan = %+v, %v", plan, err)
	}
	want := parse(t, `--- # the spec
{shared: 1, unowned: 1, replicas: 3, atomic: {b: 1}, emptied: {}, set: [new, theirs, unowned],
  list: [{name: new}, {name: unowned}, {name: theirs, theirs: 1}]}`)
	if diff := cmp.Diff(any(want), plan.Preview()["spec"]); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	removed := []string{"spec.atomic.a", "spec.emptied.a", "spec.gone", "spec.list[name=gone]", "spec.list[name=both]", "spec.list[name=theirs].ours", "spec.set[ours]"}
	if diff := cmp.Diff(removed, plan.Removed(live, plan.Preview())); diff != "" {
		t.Errorf("removed (-want +got):\n%s", diff)
	}
	if removals := plan.Removals(); removals.Done(live) || removals.Agree(live, plan.Preview()) {
		t.Error("the removals do not tell the live object from the preview")
	}
}
