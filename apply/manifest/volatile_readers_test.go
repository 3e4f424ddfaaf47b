package manifest_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubemeta/kubemeta/apply/manifest"
)

func TestMoveVolatileKeepsALabelThatIsRead(t *testing.T) {
	const both = "app: web, helm.sh/chart: a"
	term := func(fields string) string {
		return "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{" + fields + "}]}}"
	}
	volume := func(path string) string {
		return "volumes: [{name: v, downwardAPI: {items: [{path: p, fieldRef: {fieldPath: \"" + path + "\"}}]}}]"
	}
	custom := func(spec string) string { return object("example.com/v1", "Monitor", "spec: {"+spec+"}") }
	for _, c := range []struct {
		pod, other string
		stays      bool
	}{
		{pod: term("matchLabelKeys: [helm.sh/chart]"), stays: true},
		{pod: term("mismatchLabelKeys: [helm.sh/chart]"), stays: true},
		{pod: term("labelSelector: {matchExpressions: [{key: helm.sh/chart, operator: Exists}]}"), stays: true},
		{pod: "topologySpreadConstraints: [{matchLabelKeys: [helm.sh/chart]}]", stays: true},
		{pod: volume("metadata.labels"), stays: true},
		{pod: volume("metadata.labels['helm.sh/chart']"), stays: true},
		{other: custom("podTargetLabels: [helm.sh/chart]"), stays: true},
		{other: custom("targetLabels: [helm.sh/chart]"), stays: true},
		{other: custom("jobLabel: helm.sh/chart"), stays: true},
		{other: custom("podSelector: {helm.sh/chart: a}"), stays: true},
		{other: custom("labelSelector: 'app=web,helm.sh/chart in (a)'"), stays: true},
		{other: custom("subsets: [{labels: {helm.sh/chart: a}}]"), stays: true},
		{other: custom("groupBy: [helm.sh/chart]"), stays: true},
		{other: custom("relabelings: [{sourceLabels: [__meta_kubernetes_pod_label_helm_sh_chart]}]"), stays: true},
		{other: custom("relabelings: [{action: labelmap, regex: '__meta_kubernetes_pod_label_(.+)'}]"), stays: true},

		{pod: term("matchLabelKeys: [app]")},
		{pod: volume("metadata.annotations")},
		{other: object("v1", "Pod", "spec: {"+volume("metadata.labels")+"}")},
		{other: custom("jobLabel: helm.sh/charts")},
		{other: named("example.com/v1", "Monitor", "m, labels: {helm.sh/chart: a}", "")},
		{other: object("v1", "ConfigMap", "data: {a: helm.sh/chart}")},
	} {
		moved, _ := manifest.MoveVolatile(read(t, deployment(both, both, c.pod)+"---\n"+c.other), manifest.ToAnnotations)
		_, stays, err := unstructured.NestedString(moved[0].Object, "spec", "template", "metadata", "labels", "helm.sh/chart")
		if err != nil || stays != c.stays {
			t.Errorf("%s%s: the label stays: %t (%v), want %t", c.pod, c.other, stays, err, c.stays)
		}
	}
}
