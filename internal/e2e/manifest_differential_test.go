package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kubemeta/kubemeta/apply/manifest"
	"github.com/kubemeta/kubemeta/internal/e2e/harness"
)

// A twinKind is the least manifest of a kind, and the parts that may be added to
// it. Each @ in a part becomes 1 or 2.
type twinKind struct {
	base  string
	parts []string
}

func twinKinds() []twinKind {
	pod := func(spec string) string { return "spec: {template: {spec: {" + spec + "}}}" }
	container := func(fields string) string { return pod("containers: [{name: c, " + fields + "}]") }
	metadata := []string{"metadata: {labels: {a: v@}}", "metadata: {labels: {b: v@}}", "metadata: {annotations: {a: v@}}", "metadata: {annotations: {x.io/b: v@}}"}
	deployment := twinKind{
		"{apiVersion: apps/v1, kind: Deployment, spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: c, image: 'i:1'}]}}}}",
		slices.Concat(metadata, []string{
			"spec: {replicas: 1@}", "spec: {minReadySeconds: @}", "spec: {template: {metadata: {labels: {tier: v@}}}}", "spec: {template: {metadata: {annotations: {a: v@}}}}",
			pod("nodeSelector: {disk: v@}"), pod("nodeSelector: {zone: v@}"), pod("tolerations: [{key: k@, operator: Exists}]"),
			pod("securityContext: {runAsUser: @}"), pod("securityContext: {fsGroup: @}"), pod("serviceAccountName: v@"),
			pod("containers: [{name: side, image: 'i:@'}]"), pod("volumes: [{name: v, configMap: {name: v@}}]"),
			container("args: [v@]"), container("env: [{name: A, value: v@}]"), container("env: [{name: B, valueFrom: {secretKeyRef: {name: s, key: v@}}}]"),
			container("livenessProbe: {httpGet: {port: 8@}}"), container("resources: {limits: {cpu: '@'}}"), container("resources: {limits: {memory: @Gi}}"),
		}),
	}
	return []twinKind{
		deployment, deployment,
		{"{apiVersion: v1, kind: Secret}", slices.Concat(metadata, []string{"data: {a: dg@A}", "data: {b: dg@A}", "stringData: {c: v@}", "stringData: {d: v@}"})},
		{"{apiVersion: v1, kind: ConfigMap}", slices.Concat(metadata, []string{"data: {a: v@}", "data: {b: v@}", "data: {c.txt: v@}"})},
		{"{apiVersion: v1, kind: Service, spec: {clusterIP: None, selector: {app: web}, ports: [{name: web, port: 80, protocol: TCP}]}}", slices.Concat(metadata, []string{
			"spec: {selector: {tier: v@}}", "spec: {selector: {zone: v@}}", "spec: {publishNotReadyAddresses: true}",
			"spec: {ports: [{name: admin, port: 81, protocol: TCP, targetPort: 9@}]}", "spec: {ports: [{name: stats, port: 82, protocol: TCP}]}",
		})},
		{"{apiVersion: NS.example.com/v1, kind: Widget, spec: {match: '!='}}", slices.Concat(metadata, []string{
			"spec: {size: @}", "spec: {tags: {a: v@}}", "spec: {tags: {b: v@}}", "spec: {parts: [{name: v@}]}",
			"spec: {values: {db: {host: v@}}}", "spec: {values: {db: {tls: v@}}}", "spec: {values: {top: v@}}",
		})},
	}
}

// TestManifestKeepsAndRemovesWhatKubectlDoes gives two objects the same random
// history, and then one manifest: one by kubectl's client-side apply, one by ours.
// KUBEMETA_HISTORIES sets how many histories each server gets.
func TestManifestKeepsAndRemovesWhatKubectlDoes(t *testing.T) {
	t.Parallel()
	histories, err := strconv.Atoi(cmp.Or(os.Getenv("KUBEMETA_HISTORIES"), "60"))
	harness.Must(t, err)
	for _, version := range harness.Extremes(t) {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			e := newManifestEnv(t, harness.Shared(t, version))
			e.apply(manifest.Options{}, "1 created", manifestCRD("values: {type: object, x-kubernetes-preserve-unknown-fields: true}"))
			kept, removed := 0, 0
			for seed := range histories {
				t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
					kinds := twinKinds()
					w := &twins{manifestEnv: &manifestEnv{t, e.c, e.user, e.ns}, kind: kinds[seed%len(kinds)], seed: seed, random: rand.New(rand.NewPCG(uint64(seed), 1))}
					w.makeHistory()
					k, r := w.compare()
					kept, removed = kept+k, removed+r
				})
			}
			t.Logf("both kept %d fields that the manifest lacks, and removed %d", kept, removed)
			if kept == 0 || removed == 0 {
				t.Error("the histories test nothing")
			}
		})
	}
}

// twins are two objects that differ only in their names.
type twins struct {
	*manifestEnv
	kind   twinKind
	seed   int
	random *rand.Rand

	steps   []string
	setByUs map[string]string // the leaves of what our manager has applied
}

func (w *twins) names() []string {
	return []string{fmt.Sprint("ours-", w.seed), fmt.Sprint("kubectl-", w.seed)}
}

func (w *twins) parse(text string) (object map[string]any) {
	harness.Must(w, yaml.Unmarshal([]byte(w.text(text)), &object))
	return object
}

func (w *twins) encode(v any) string {
	text, err := json.Marshal(v)
	harness.Must(w, err)
	return string(text)
}

// withParts adds each part to the object with the given probability.
func (w *twins) withParts(object map[string]any, probability float64) map[string]any {
	for _, part := range w.kind.parts {
		if w.random.Float64() < probability {
			mergeByName(object, w.parse(strings.ReplaceAll(part, "@", strconv.Itoa(1+w.random.IntN(2)))))
		}
	}
	return object
}

func (w *twins) named(object map[string]any, name string) string {
	copied := w.parse(w.encode(object))
	mergeByName(copied, map[string]any{"metadata": map[string]any{"name": name}})
	return w.encode(copied)
}

func (w *twins) both(object map[string]any) string {
	return w.named(object, w.names()[0]) + "\n---\n" + w.named(object, w.names()[1])
}

func (w *twins) makeHistory() {
	w.step([]string{"create", "apply", "apply", "server-side", "helm", "ours"})
	for range w.random.IntN(4) {
		w.step([]string{"apply", "server-side", "edit", "patch", "label", "scale"})
	}
}

func (w *twins) step(choices []string) {
	step := choices[w.random.IntN(len(choices))]
	whole, change := w.withParts(w.parse(w.kind.base), 0.5), w.withParts(map[string]any{}, 0.2)
	w.steps = append(w.steps, step)
	w.Logf("%s: manifest %s, change %s", step, w.encode(whole), w.encode(change))
	doc := w.both(whole)
	switch step {
	case "create", "apply":
		w.kubectl(doc, step)
	case "server-side":
		// An old server refuses to empty a custom resource's map, for both twins alike.
		r := w.c.Kubectl(w, "apply", "--server-side", "--force-conflicts", "--validate=false", "-n", w.ns, "-f", harness.File(w, "twins.yaml", doc))
		if !strings.Contains(r.Stderr, `"null"`) {
			r.Success(w)
		}
	case "helm":
		w.helm("install", fmt.Sprint("r", w.seed), helmChart(w, doc), fmt.Sprint("--server-side=", w.random.IntN(2) == 0)).Success(w)
	case "ours":
		w.apply(manifest.Options{}, "2 created", doc)
		w.setByUs = leaves(w.get(w.named(whole, w.names()[0])).Object)
	case "patch":
		w.kubectl(doc, "patch", "-p", w.encode(change), "--type", map[bool]string{true: "merge", false: "strategic"}[whole["kind"] == "Widget"])
	case "label":
		w.kubectl(doc, "label", "--overwrite", "a=v3", "by=hand")
	case "scale":
		if whole["kind"] == "Deployment" {
			w.kubectl(doc, "scale", "--replicas=7")
		}
	case "edit":
		for _, name := range w.names() {
			edited := w.get(w.named(whole, name))
			edited.SetManagedFields(nil)
			mergeByName(edited.Object, w.parse(w.encode(change)))
			cmd := harness.Command(harness.Tool(w, "kubectl"), "edit", "--kubeconfig", w.c.Kubeconfig, "--cache-dir", w.TempDir(), "--validate=false",
				"-n", w.ns, "-o", "json", "-f", harness.File(w, "twin.json", w.named(whole, name)))
			cmd.Env = append(cmd.Env, "KUBE_EDITOR=cp "+harness.File(w, "edited.json", w.encode(edited)))
			harness.StartCmd(w, cmd).Wait(w).Success(w)
		}
	}
}

// compare applies one manifest to both, and counts the fields that the manifest
// lacks and that both keep, and those that both remove.
func (w *twins) compare() (kept, removed int) {
	object := w.withParts(w.parse(w.kind.base), 0.4)
	w.Logf("last: %s", w.encode(object))
	ourDoc, theirDoc := w.named(object, w.names()[0]), w.named(object, w.names()[1])
	live := w.get(ourDoc)
	before := leaves(live.Object)
	lastApplied := leaves(w.parse(cmp.Or(live.GetAnnotations()["kubectl.kubernetes.io/last-applied-configuration"], "{}")))

	opts := manifest.Options{DryRun: true}
	_, err := w.client(w.user.Config, opts).Apply(w.Context(), w.load(ourDoc))
	if f := (*manifest.Finding)(nil); errors.As(err, &f) && f.Rule == manifest.RuleConflict {
		if w.steps[0] != "helm" && w.steps[0] != "ours" {
			w.Fatalf("a conflict for somebody who has only used kubectl: %v", err)
		}
		opts.ForceConflicts = true
	}
	foreseen := w.apply(opts, "0 failed", ourDoc).Results[0]
	opts.DryRun = false
	result := w.apply(opts, "0 failed", ourDoc).Results[0]
	if !slices.Equal(foreseen.Removed, result.Removed) {
		w.Errorf("the dry run removed %q, and the apply %q", foreseen.Removed, result.Removed)
	}
	w.kubectl(theirDoc, "apply")
	applied := w.get(ourDoc)
	ours, theirs, wanted := leaves(applied.Object), leaves(w.get(theirDoc).Object), leaves(object)

	for path, value := range theirs {
		wasOurs := w.setByUs[path] != "" && wanted[path] == ""
		switch {
		case value == `""`, before[path]+wanted[path]+ours[path] == "":
			// An old server misreads some of kubectl's deletions: it blanks the key, or adds the element.
		case ours[path] == value && wanted[path] == "":
			kept++
		case ours[path] != value && !wasOurs:
			w.Errorf("%s: kubectl has %s, we have %q", path, value, ours[path])
		}
	}
	for path, value := range before {
		isReported := slices.ContainsFunc(result.Removed, func(removed string) bool { return strings.HasPrefix(path+".", leafPath(removed)+".") })
		if ours[path] == "" && !isReported {
			w.Errorf("%s is gone, and the report has only %q", path, result.Removed)
		}
		// With a map or list that leaves its manifest, kubectl also drops what others have put there.
		isOthers := lastApplied[path] == ""
		switch {
		case theirs[path] != "":
		case ours[path] == "":
			removed++
		case !isOthers && w.setByUs == nil:
			w.Errorf("%s: kubectl has removed %s, we have not", path, value)
		}
	}

	w.apply(manifest.Options{}, "1 unchanged", ourDoc)
	if again := w.get(ourDoc); again.GetResourceVersion() != applied.GetResourceVersion() {
		w.Errorf("a second apply wrote:\n%s\n%s", w.encode(applied), w.encode(again))
	}
	return kept, removed
}

// leaves returns an object's values by their paths, without what differs between twins.
func leaves(object map[string]any) map[string]string {
	found := map[string]string{}
	var visit func(path string, v any)
	visit = func(path string, v any) {
		list, _ := v.([]any)
		if m, ok := v.(map[string]any); ok {
			for key, value := range m {
				visit(path+"."+key, value)
			}
		} else if len(list) > 0 && elementKey(list[0]) != "" && !strings.HasSuffix(path, ".parts") {
			for _, element := range list {
				visit(path+"."+elementKey(element), element)
			}
		} else if v != nil {
			found[path[1:]] = strconv.Quote(fmt.Sprint(v))
		}
	}
	object = maps.Clone(object)
	u := unstructured.Unstructured{Object: object}
	object["metadata"] = map[string]any{"labels": anyMap(u.GetLabels()), "annotations": anyMap(u.GetAnnotations())}
	delete(object, "status")
	visit("", object)
	delete(found, "metadata.annotations.kubectl.kubernetes.io/last-applied-configuration")
	return found
}

func anyMap(m map[string]string) map[string]any {
	out := map[string]any{}
	for key, value := range m {
		out[key] = value
	}
	return out
}

// leafPath spells a path of the report as leaves does.
func leafPath(path string) string { return strings.NewReplacer("[", ".", "]", "").Replace(path) }

func elementKey(element any) string {
	m, _ := element.(map[string]any)
	switch {
	case m["port"] != nil:
		return fmt.Sprintf("port=%v,protocol=%v", m["port"], m["protocol"])
	case m["name"] != nil:
		return fmt.Sprint("name=", m["name"])
	}
	return ""
}

// mergeByName merges a part into an object, matching the elements of lists by name.
func mergeByName(object, part map[string]any) {
	for key, value := range part {
		have, isMap := object[key].(map[string]any)
		list, _ := object[key].([]any)
		switch {
		case isMap:
			mergeByName(have, value.(map[string]any))
		case len(list) > 0 && elementKey(list[0]) != "":
			for _, element := range value.([]any) {
				if i := slices.IndexFunc(list, func(e any) bool { return elementKey(e) == elementKey(element) }); i >= 0 {
					mergeByName(list[i].(map[string]any), element.(map[string]any))
				} else {
					list = append(list, element)
				}
			}
			object[key] = list
		default:
			object[key] = value
		}
	}
}

// helmChart writes a chart with one template, and returns its folder.
func helmChart(t harness.TB, template string) string {
	dir := filepath.Dir(harness.File(t, "Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}"))
	harness.Must(t, os.Mkdir(filepath.Join(dir, "templates"), 0o700))
	harness.Must(t, os.WriteFile(filepath.Join(dir, "templates", "app.yaml"), []byte(template), 0o600))
	return dir
}

// helm runs Helm as the administrator, in the test's namespace.
func (e *manifestEnv) helm(args ...string) harness.Result {
	if args[0] == "install" || args[0] == "upgrade" {
		args = append(args, "--disable-openapi-validation") // old servers have no OpenAPI 3
	}
	return harness.Run(e, harness.Tool(e, "helm"), append(args, "-n", e.ns, "--kubeconfig", e.c.Kubeconfig)...)
}
