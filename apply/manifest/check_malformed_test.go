package manifest_test

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubemeta/kubemeta/apply/manifest"
)

// validBatch reaches every check, and has volatile labels to move.
const validBatch = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop, labels: {version: v1}, annotations: {a: b}, finalizers: [a.io/a, a.io/b]}
spec:
  selector: {matchLabels: {app: db, version: v1}, matchExpressions: [{key: version, operator: In, values: [v1]}]}
  volumeClaimTemplates: [{metadata: {labels: {version: v1}}}]
  template:
    metadata: {labels: {app: db, version: v1}}
    spec:
      containers:
      - name: c
        env: [{name: A}, {name: B, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app']"}}}]
        ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]
      tolerations: [{key: a, operator: Equal, value: b, effect: NoExecute, tolerationSeconds: 1}]
      topologySpreadConstraints: [{maxSkew: 1, topologyKey: a, whenUnsatisfiable: DoNotSchedule, labelSelector: {}, matchLabelKeys: [a]}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions: [{key: a, operator: Gt, values: ["1"]}]
              matchFields: [{key: metadata.name, operator: In, values: [a]}]
        podAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - {weight: 1, podAffinityTerm: {topologyKey: a, namespaces: [a], labelSelector: {}, matchLabelKeys: [a], mismatchLabelKeys: [b]}}
---
{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {selector: {app: db, version: v1}, ports: [{port: 1}, {port: 2}]}}
---
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: b}}
- {apiVersion: batch/v1, kind: Job, metadata: {name: j}, spec: {completionMode: Indexed, completions: 2, template: {spec: {}}}}
- {apiVersion: batch/v1, kind: CronJob, metadata: {name: j}, spec: {jobTemplate: {spec: {template: {metadata: {labels: {a: b}}}}}}}
- {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: s}, allowedTopologies: [{matchLabelExpressions: [{key: a, values: [a, b]}]}]}
- {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: ws.a.io}, spec: {group: a.io, names: {plural: ws}}}
- {apiVersion: a.io/v1, kind: W, metadata: {name: w}, spec: {topologyKey: {metadata: {labels: {a: b}}, spec: {containers: [{}]}}}}
`

// oddValues holds what YAML can give, and what only a program can.
func oddValues() []any {
	return []any{
		nil, "", "a b", "Gt", "Service", true, int64(-1), int64(math.MinInt64), int64(math.MaxInt64), 1.5,
		[]any{}, []any{nil, nil}, []any{[]any{}, []any{}}, []any{map[string]any{}, map[string]any{}},
		map[string]any{}, map[string]any{"": nil}, map[string]any{"spec": map[string]any{"containers": []any{}}},
		7, math.NaN(), []string{"a"}, map[string]string{"version": "v1"}, map[any]any{1: 2}, []byte("a"),
		map[string]any(nil), []any(nil), (*string)(nil), (*manifest.Object)(nil), make(chan int), func() {},
	}
}

// setters returns, for each value below v, a function that replaces it.
func setters(v any) []func(any) {
	var all []func(any)
	switch v := v.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			all = append(all, func(value any) { v[key] = value })
			all = append(all, setters(v[key])...)
		}
	case []any:
		for i := range v {
			all = append(all, func(value any) { v[i] = value })
			all = append(all, setters(v[i])...)
		}
	}
	return all
}

// mutated returns a copy of the batch. Each three bytes of the script choose an
// object, a place in it, and the odd value to put there.
func mutated(batch manifest.Objects, script []byte) manifest.Objects {
	var objects manifest.Objects
	for _, o := range batch {
		clone := *o
		clone.Unstructured = *o.DeepCopy()
		objects = append(objects, &clone)
	}
	for ; len(script) >= 3; script = script[3:] {
		places, values := setters(objects[int(script[0])%len(objects)].Object), oddValues()
		places[int(script[1])%len(places)](values[int(script[2])%len(values)])
	}
	return objects
}

// wantUsableResults passes a batch to all that works offline, and returns Check's findings.
func wantUsableResults(t *testing.T, objects manifest.Objects) manifest.Findings {
	t.Helper()
	findings := manifest.Check(objects)
	moved, warnings := manifest.MoveVolatile(objects, manifest.ToAnnotations)
	if len(moved) != len(objects) {
		t.Errorf("MoveVolatile made %d objects of %d", len(moved), len(objects))
	}
	for _, f := range slices.Concat(findings, warnings) {
		if f.Rule == "" || f.Message == "" || f.Fix == "" {
			t.Errorf("incomplete finding: %v", f)
		}
	}
	return findings
}

func TestCheckSurvivesAnyValueAtAnyPath(t *testing.T) {
	batch := read(t, validBatch)
	if err := manifest.Check(batch).Err(); err != nil {
		t.Fatalf("the batch is not valid to begin with: %v", err)
	}
	for i, o := range batch {
		for place := range setters(o.Object) {
			for value := range oddValues() {
				wantUsableResults(t, mutated(batch[i:i+1], []byte{0, byte(place), byte(value)}))
			}
		}
	}
	random := rand.NewChaCha8([32]byte{})
	for range 300 {
		script := make([]byte, 3*8)
		_, _ = random.Read(script) // It cannot fail.
		wantUsableResults(t, mutated(batch, script))
	}
}

func TestCheckReportsAnObjectWithoutContent(t *testing.T) {
	cycle := map[string]any{"apiVersion": "v1", "kind": "Pod"}
	cycle["spec"] = cycle
	objects := manifest.Objects{nil, {}, {Unstructured: unstructured.Unstructured{Object: cycle}}}
	if findings := wantUsableResults(t, objects); len(findings) != len(objects) {
		t.Errorf("findings %v, want one for each object", findings)
	}
}

func FuzzCheck(f *testing.F) {
	f.Add([]byte{0, 20, 0})
	f.Add([]byte{0, 40, 11, 1, 9, 20, 7, 5, 27})
	batch := read(f, validBatch)
	f.Fuzz(func(t *testing.T, script []byte) { wantUsableResults(t, mutated(batch, script)) })
}
