package e2e

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/kubemeta/kubemeta/apply/manifest"
	"github.com/kubemeta/kubemeta/internal/e2e/harness"
)

// manifestEnv is one test's namespace, and a user whose requests the audit log tells apart.
type manifestEnv struct {
	*testing.T
	c    *harness.Cluster
	user *harness.User
	ns   string
}

func newManifestEnv(t *testing.T, c *harness.Cluster) *manifestEnv {
	return &manifestEnv{t, c, c.NewUser(t, harness.Rule("*", "*", "*")), c.Namespace(t)}
}

func eachManifestEnv(t *testing.T, test func(*manifestEnv)) {
	t.Parallel()
	harness.EachVersion(t, func(t *testing.T, c *harness.Cluster) { test(newManifestEnv(t, c)) })
}

// text joins documents. NS in them stands for the namespace, which also makes other names unique.
func (e *manifestEnv) text(docs ...string) string {
	for i := range docs {
		docs[i] = strings.TrimSpace(docs[i])
	}
	return strings.ReplaceAll(strings.Join(docs, "\n---\n"), "NS", e.ns) + "\n"
}

func (e *manifestEnv) load(docs ...string) manifest.Objects {
	e.Helper()
	objects, err := manifest.Read(strings.NewReader(e.text(docs...)), "app.yaml")
	harness.Must(e, err)
	return objects
}

func (e *manifestEnv) client(config *rest.Config, opts manifest.Options) *manifest.Client {
	opts.Namespace = e.ns
	client, err := manifest.NewClient(config, opts)
	harness.Must(e, err)
	return client
}

// apply expects success, with the summary.
func (e *manifestEnv) apply(opts manifest.Options, summary string, docs ...string) *manifest.Report {
	e.Helper()
	report, err := e.client(e.user.Config, opts).Apply(e.Context(), e.load(docs...))
	harness.Must(e, err)
	if got := report.Summary.String(); !strings.Contains(got, summary) {
		e.Fatalf("summary = %s, want %s\n%+v", got, summary, report.Results)
	}
	return report
}

// refuse expects a short error of the rule that has every phrase, and no write.
func (e *manifestEnv) refuse(opts manifest.Options, rule manifest.Rule, phrases []string, docs ...string) {
	e.Helper()
	_ = e.refusal(opts, rule, phrases, docs...)
}

// refusal is refuse that returns the error.
func (e *manifestEnv) refusal(opts manifest.Options, rule manifest.Rule, phrases []string, docs ...string) error {
	e.Helper()
	before := e.writes()
	_, err := e.client(e.user.Config, opts).Apply(e.Context(), e.load(docs...))
	e.wantFinding(err, rule, phrases...)
	if n := e.writes() - before; n != 0 {
		e.Errorf("%d writes before the refusal", n)
	}
	return err
}

func (e *manifestEnv) wantFinding(err error, rule manifest.Rule, phrases ...string) {
	e.Helper()
	var f *manifest.Finding
	if !errors.As(err, &f) || f.Rule != rule || f.Fix == "" || strings.Count(f.Error(), "\n") != 2 {
		e.Fatalf("error = %v\nwant three lines under the rule %s", err, rule)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			e.Errorf("error = %v\nwant it to say %q", err, phrase)
		}
	}
}

func (e *manifestEnv) writes() int { return len(e.c.Audit(e, e.user).Writes()) }

// resource returns a client for the document's kind, and the document.
func (e *manifestEnv) resource(doc string) (dynamic.ResourceInterface, *unstructured.Unstructured) {
	o := e.load(doc)[0]
	gvr, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
	return dynamic.NewForConfigOrDie(e.c.Config).Resource(gvr).Namespace(e.ns), &o.Unstructured
}

func (e *manifestEnv) create(manager, doc string) {
	e.Helper()
	client, o := e.resource(doc)
	_, err := client.Create(e.Context(), o, metav1.CreateOptions{FieldManager: manager})
	harness.Must(e, err)
}

func (e *manifestEnv) patch(manager, doc, patch string) {
	e.Helper()
	client, o := e.resource(doc)
	_, err := client.Patch(e.Context(), o.GetName(), types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: manager})
	harness.Must(e, err)
}

func (e *manifestEnv) get(doc string) *unstructured.Unstructured {
	e.Helper()
	client, o := e.resource(doc)
	live, err := client.Get(e.Context(), o.GetName(), metav1.GetOptions{})
	harness.Must(e, err)
	return live
}

// wantField compares a field of the live object with YAML.
func (e *manifestEnv) wantField(doc, path, wantYAML string) {
	e.Helper()
	live, _, _ := unstructured.NestedFieldNoCopy(e.get(doc).Object, strings.Split(path, ".")...)
	text, _ := json.Marshal(live)
	var got, want any
	harness.Must(e, errors.Join(json.Unmarshal(text, &got), yaml.Unmarshal([]byte(wantYAML), &want)))
	if diff := cmp.Diff(want, got); diff != "" {
		e.Errorf("%s (-want +got):\n%s", path, diff)
	}
}

func manifestConfigMap(name, rest string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n%s", name, rest)
}

// manifestWorkload returns a workload named web.
func manifestWorkload(kind, selector, labels, container string) string {
	extra := map[string]string{"Deployment": "replicas: 2", "StatefulSet": "replicas: 2\n  serviceName: web", "Job": "manualSelector: true"}[kind]
	version, restart := "apps/v1", "Always"
	if kind == "Job" {
		version, restart = "batch/v1", "Never"
	}
	return fmt.Sprintf(`apiVersion: %s
kind: %s
metadata: {name: web}
spec:
  selector: {matchLabels: {%s}}
  template:
    metadata: {labels: {%s}}
    spec:
      restartPolicy: %s
      containers:
      - name: web
        image: example.com/web
        %s
  %s`, version, kind, selector, labels, restart, container, extra)
}

func manifestDeployment(container string) string {
	return manifestWorkload("Deployment", "app: web", "app: web", container)
}

func manifestService(selector string) string {
	return "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec:\n  clusterIP: None\n  ports: [{port: 80}]\n  selector: {" + selector + "}"
}

func manifestCRD(properties string) string {
	return `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.NS.example.com}
spec:
  group: NS.example.com
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              size: {type: integer}
              tags: {type: object, additionalProperties: {type: string}}
              parts: {type: array, items: {type: object, properties: {name: {type: string}}}}
              extra: {type: object, nullable: true, properties: {name: {type: string}}}
              match:
                type: string
                enum:
                - '!='
                - =
              ` + properties
}

func manifestWidget(spec string) string {
	return "apiVersion: NS.example.com/v1\nkind: Widget\nmetadata: {name: w}\nspec:\n  " + spec
}

func TestManifestSummaryDiffAndNoNeedlessWrite(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		secret := func(values string) string {
			return "apiVersion: v1\nkind: Secret\nmetadata: {name: s, annotations: {}}\nstringData: {" + values + "}"
		}
		// Numbers as quantities and ports without a protocol are beyond kubectl on 1.18.
		web := manifestDeployment("ports: [{containerPort: 80}]\n        resources: {limits: {cpu: 1}, requests: {cpu: 0.5}}")
		awkward := manifestConfigMap("text", `data: {json: '{"a": "\"b\""}', odd: "\x7f\x85\u2028\uFEFF \U0001F600 <&>"}`)
		docs := []string{web, manifestService("app: web"), awkward, secret("password: hunter2, old: swordfish")}
		e.apply(manifest.Options{}, "4 created, 0 changed, 0 unchanged, 0 failed", docs...)
		e.wantField(awkward, "data", `{json: '{"a": "\"b\""}', odd: "\x7f\x85\u2028\uFEFF \U0001F600 <&>"}`)

		before := e.writes()
		e.apply(manifest.Options{}, "0 created, 0 changed, 4 unchanged, 0 failed", docs...)
		docs[3] = secret("password: hunter3")
		report := e.apply(manifest.Options{DryRun: true, Diff: true}, "0 created, 1 changed, 3 unchanged", docs...)
		if n := e.writes() - before; n != 0 {
			e.Errorf("%d writes for an unchanged batch and a dry run", n)
		}
		want := "-  old: '***'\n-  password: '*** (before)'\n+  password: '*** (after)'\n"
		if got := report.Results[3].Diff; !strings.Contains(got, want) {
			e.Errorf("diff:\n%s\nwant it to hold:\n%s", got, want)
		}
		e.apply(manifest.Options{}, "0 created, 1 changed, 3 unchanged", docs...)
		e.wantField(docs[3], "data", "{password: aHVudGVyMw==}")
	})
}

func TestManifestLargeBatchWithAndWithoutListing(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		var docs []string
		for i := range 40 {
			docs = append(docs, manifestConfigMap(fmt.Sprintf("c%02d", i), "data: {a: b}"))
		}
		e.apply(manifest.Options{}, "40 created", docs...)
		e.apply(manifest.Options{}, "16 unchanged", docs[24:]...) // half lie beyond the bounded list
		e.user = e.c.NewUser(e, harness.Rule("", "configmaps", "get", "patch"))
		e.apply(manifest.Options{}, "40 unchanged", docs...)
		e.refuse(manifest.Options{}, manifest.RuleDenied, []string{"Deployment", "cannot get"}, docs[0], manifestDeployment(""))
	})
}

func TestManifestRemovesWhatLeaves(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		kubectl := func(args ...string) func(string) {
			return func(doc string) {
				e.c.Kubectl(e, append(args, "--validate=false", "-n", e.ns, "-f", harness.File(e, "app.yaml", e.text(doc)))...).Success(e)
			}
		}
		for name, write := range map[string]func(string){
			"ours":           func(doc string) { e.apply(manifest.Options{}, "1 created", doc) },
			"our-create":     func(doc string) { e.create(manifest.DefaultFieldManager, doc) },
			"predecessor":    func(doc string) { e.create("helm", doc) },
			"kubectl-apply":  kubectl("apply"),
			"kubectl-ssa":    kubectl("apply", "--server-side"),
			"kubectl-create": kubectl("create"),
			"old-kubectl":    kubectl("apply", "--field-manager=kubectl"),
			"untracked":      kubectl("apply"),
		} {
			web := func(metadata, container string) string {
				return strings.Replace(manifestDeployment(container), "{name: web}", "{name: "+name+metadata+"}", 1)
			}
			first := web(", labels: {gone: x}, annotations: {a: x}", "args: [a]\n        env: [{name: A, value: a}, {name: B, value: b}]\n        volumeMounts: [{name: v, mountPath: /v}]\n      volumes: [{name: v, configMap: {name: c}}]")
			write(first)
			e.patch(map[bool]string{true: "kubectl", false: "other"}[name == "old-kubectl"], first, `{"metadata":{"labels":{"theirs":"x"}}}`)
			if name == "untracked" {
				e.patch("other", first, `{"metadata":{"managedFields":[{}]}}`)
			}

			// With the old fields still there, A would have two sources and be invalid.
			second := web(", annotations: {b: x}", "env: [{name: A, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}]")
			opts := manifest.Options{Diff: true, Predecessors: []string{map[string]string{"predecessor": "helm", "kubectl-ssa": "kubectl", "kubectl-create": "kubectl-create"}[name]}}
			diff := e.apply(opts, "1 changed", second).Results[0].Diff
			for _, line := range []string{"-    gone: x", "-    a: x", "-        - name: B", "-      volumes:", "     theirs: x"} {
				if !strings.Contains(diff, "\n"+line+"\n") {
					e.Errorf("%s: the diff lacks %q:\n%s", name, line, diff)
				}
			}
			e.wantField(second, "metadata.labels", "{theirs: x}")
			e.wantField(second, "metadata.annotations", "{b: x}")
			e.wantField(second, "spec.template.spec.volumes", "null")
			e.apply(opts, "1 unchanged", second)

			e.apply(opts, "1 changed", web(", annotations: {}", "env: []"))
			e.wantField(second, "metadata.annotations", "null")
			containers, _, _ := unstructured.NestedSlice(e.get(second).Object, "spec", "template", "spec", "containers")
			if c := containers[0].(map[string]any); c["env"] != nil || c["args"] != nil || c["volumeMounts"] != nil {
				e.Errorf("%s: the container kept entries: %v", name, c)
			}
		}
	})
}

func TestManifestRemovesTheServersCopyOfWhatLeaves(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		serverSide := func(manager, doc string) {
			e.c.Kubectl(e, "apply", "--server-side", "--field-manager", manager, "--validate=false", "-n", e.ns, "-f", harness.File(e, "app.yaml", e.text(doc))).Success(e)
		}
		for name, write := range map[string]func(string){
			"ours":        func(doc string) { e.apply(manifest.Options{}, "1 created", doc) },
			"kubectl-ssa": func(doc string) { serverSide("kubectl", doc) },
		} {
			for _, key := range []string{"serviceAccountName", "serviceAccount"} {
				web := func(pod string) string {
					return strings.Replace(manifestDeployment("\n      "+pod), "{name: web}", "{name: "+name+"-"+strings.ToLower(key)+"}", 1)
				}
				write(web(key + ": admin"))
				e.apply(manifest.Options{}, "1 unchanged", web(key+": admin"))
				e.apply(manifest.Options{}, "1 changed", web(""))
				e.wantField(web(""), "spec.template.spec.serviceAccountName", "null")
				e.apply(manifest.Options{}, "1 unchanged", web(""))
			}

			secret := "apiVersion: v1\nkind: Secret\nmetadata: {name: " + name + "}\n"
			write(secret + "stringData: {a: x, b: x}")
			e.apply(manifest.Options{}, "1 unchanged", secret+"stringData: {a: x, b: x}")
			serverSide("other", secret+"stringData: {theirs: x}")
			e.apply(manifest.Options{}, "1 changed", secret+"stringData: {a: x}")
			e.wantField(secret, "data", "{a: eA==, theirs: eA==}")
			e.apply(manifest.Options{}, "1 changed", secret)
			e.wantField(secret, "data", "{theirs: eA==}")
			e.apply(manifest.Options{}, "1 unchanged", secret)
		}
	})
}

func TestManifestLeavesAggregatedRulesToTheController(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		role := "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: NS}\n" +
			"aggregationRule: {clusterRoleSelectors: [{matchLabels: {part-of: NS}}]}\nrules: []"
		e.apply(manifest.Options{}, "1 created", role)
		_, err := e.c.Client.RbacV1().ClusterRoles().Patch(e.Context(), e.ns, types.MergePatchType,
			[]byte(`{"rules":[{"apiGroups":[""],"resources":["pods"],"verbs":["get"]}]}`), metav1.PatchOptions{FieldManager: "clusterrole-aggregation-controller"})
		harness.Must(e, err)
		e.apply(manifest.Options{}, "1 unchanged", role)
	})
}

func TestManifestNamesARepeatedListEntry(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		e.refuse(manifest.Options{}, manifest.RuleDuplicate, []string{"app.yaml:13", `name="A"`, "keep one entry"},
			manifestDeployment("env: [{name: A, value: a}, {name: A, value: b}]"))
	})
}

func TestManifestInheritsWithoutSideEffects(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		web := strings.Replace(manifestDeployment(""), "replicas: 2", "", 1)
		docs := []string{
			web, manifestWorkload("StatefulSet", "app: web", "app: web", ""), manifestWorkload("DaemonSet", "app: web", "app: web", ""),
			"apiVersion: batch/v1\nkind: Job\nmetadata: {name: j}\nspec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}",
			"apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec: {containers: [{name: c, image: i}]}",
			"apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {type: NodePort, ports: [{port: 80}], selector: {app: web}}",
			"apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {a: b}",
		}
		for _, doc := range docs {
			e.create("kubectl-create", doc)
		}
		e.c.Kubectl(e, "scale", "-n", e.ns, "deployment/web", "--replicas=9").Success(e)
		e.apply(manifest.Options{}, "7 unchanged", docs...)
		before := e.writes()
		e.apply(manifest.Options{}, "7 unchanged", docs...)
		if n := e.writes() - before; n != 0 {
			e.Errorf("%d writes after the fields were inherited", n)
		}
		e.wantField(web, "spec.replicas", "9")

		// The server's own apply would keep the defaults of the old strategy, and refuse.
		e.apply(manifest.Options{}, "2 changed", web+"\n  strategy: {type: Recreate}", docs[1]+"\n  updateStrategy: {type: OnDelete}")
		e.wantField(web, "spec.strategy", "{type: Recreate}")
	})
}

func TestManifestPodWaitsForItsServiceAccount(t *testing.T) {
	t.Parallel()
	// The shared servers run without the ServiceAccount admission plugin.
	e := newManifestEnv(t, harness.Private(t, harness.Options{Flags: map[string]string{"disable-admission-plugins": "TaintNodesByCondition"}}))
	pod := "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec: {serviceAccountName: a, automountServiceAccountToken: false, containers: [{name: c, image: i}]}"
	e.refuse(manifest.Options{}, manifest.RuleDenied, []string{`serviceaccount "a" not found`}, pod)
	e.apply(manifest.Options{}, "2 created", pod, "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: a}")
}

func TestManifestConflictNamesTheManager(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		e.create("kubectl-create", manifestConfigMap("c", "data: {a: one, b: one}"))
		doc := manifestConfigMap("c", "data:\n  a: two\n  b: two")
		e.patch("autoscaler", doc, `{"data":{"b":"theirs"}}`)
		err := e.refusal(manifest.Options{}, manifest.RuleConflict, []string{"app.yaml:7", "data.b", `"autoscaler"`}, doc)
		if strings.Contains(err.Error(), "kubectl-create") || !apierrors.IsConflict(err) {
			e.Errorf("error = %v, want a Conflict with the autoscaler alone", err)
		}
		e.apply(manifest.Options{ForceConflicts: true}, "1 changed", doc)
		e.wantField(doc, "data", "{a: two, b: two}")
	})
}

func TestManifestCustomResources(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		crd, widget := manifestCRD(""), manifestWidget("match: =\n  tags: {a: b}\n  parts: [{name: a}]")
		space := "apiVersion: v1\nkind: Namespace\nmetadata: {name: NS-new}"
		report := e.apply(manifest.Options{DryRun: true}, "4 created", widget, manifestConfigMap("c", "  namespace: NS-new"), crd, space)
		for i, want := range []string{"[CustomResourceDefinition widgets.NS.example.com]", "[Namespace NS-new]", "[]", "[]"} {
			if got := fmt.Sprint(report.Results[i].WaitsFor); got+"\n" != e.text(want) {
				e.Errorf("%s waits for %s, want %s", report.Results[i].Object, got, want)
			}
		}
		if e.writes() != 0 {
			e.Error("the dry run wrote")
		}
		e.refuse(manifest.Options{EnforceNamespace: true}, manifest.RuleIdentity, []string{"requested namespace"}, manifestConfigMap("c", "  namespace: default"))
		e.refuse(manifest.Options{}, manifest.RuleUnknownKind, []string{"app.yaml:2", "Widget"}, widget)
		e.refuse(manifest.Options{}, manifest.RuleNamespace, []string{`"nowhere"`, "app.yaml:5"}, manifestConfigMap("c", "  namespace: nowhere"), crd)
		e.refuse(manifest.Options{}, manifest.RuleNamespace, []string{`"nowhere"`}, strings.Replace(widget, "name: w", "name: w, namespace: nowhere", 1), crd)

		e.apply(manifest.Options{}, "4 created", widget, manifestConfigMap("c", "  namespace: NS-new"), crd, space)
		e.wantField(widget, "spec.match", `"="`)
		e.apply(manifest.Options{}, "1 changed", manifestWidget("size: 1\n  tags: {}"))
		e.apply(manifest.Options{}, "0 failed", manifestWidget("size: 1\n  tags: {a: b}"))
		e.apply(manifest.Options{}, "1 changed", manifestWidget("size: 1"))
		e.wantField(widget, "spec", "{size: 1}")

		e.refuse(manifest.Options{}, manifest.RuleUnknownField, []string{"app.yaml:5", "spec.extra.bogus"}, manifestWidget("extra: {name: a, bogus: 1}"))
		typos := manifestWidget("size: 2\n  colour: red\n  shape: round\n  parts: [{name: a, weight: 1}]")
		e.refuse(manifest.Options{}, manifest.RuleUnknownField, []string{"app.yaml:6", "spec.colour", "spec.shape", "spec.parts[0].weight"}, typos)
		if got := e.apply(manifest.Options{DropUnknownFields: true}, "1 changed", typos).Findings(); len(got) != 3 {
			e.Errorf("warnings = %v, want three", got)
		}
		e.wantField(widget, "spec", "{size: 2, parts: [{name: a}]}")

		// The field is unknown only until the CRD beside it is written.
		e.apply(manifest.Options{DropUnknownFields: true}, "2 changed", manifestWidget("colour: red"), manifestCRD("colour: {type: string}"))
		e.wantField(widget, "spec", "{colour: red}")

		// What waits for a prerequisite is judged before anything else is written.
		report, err := e.client(e.user.Config, manifest.Options{}).Apply(e.Context(), e.load(
			manifestConfigMap("bystander", ""), manifestConfigMap("c", "  namespace: NS-other\nbogus: 1"), strings.Replace(space, "new", "other", 1)))
		e.wantFinding(err, manifest.RuleUnknownField, "bogus")
		if got := report.Summary.String(); got != "1 created, 0 changed, 0 unchanged, 1 failed, 1 skipped" {
			e.Errorf("summary = %s", got)
		}
	})
}

func TestManifestUnknownFieldsInBuiltInKinds(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		doc := manifestDeployment("image.pull: Always\n        ports: [{containerPort: 80, portName: web}]")
		e.refuse(manifest.Options{}, manifest.RuleUnknownField, []string{"app.yaml:13", "containers[0][image.pull]", "app.yaml:14", "ports[0].portName"}, doc)
		e.refuse(manifest.Options{DropUnknownFields: true, WarningsAsErrors: true}, manifest.RuleUnknownField, nil, doc)
		e.apply(manifest.Options{DropUnknownFields: true}, "1 created", doc)
	})
}

func TestManifestCallsOnlyImmutableFieldsImmutable(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		bystander := manifestConfigMap("c", "")
		for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job"} {
			v1, v2 := "app: web, app.kubernetes.io/version: v1", "app: web, app.kubernetes.io/version: v2"
			e.apply(manifest.Options{}, "1 created", manifestWorkload(kind, v1, v1, ""))
			e.refuse(manifest.Options{}, manifest.RuleImmutable,
				[]string{"app.yaml:5", "changes app.kubernetes.io/version=v1 to app.kubernetes.io/version=v2"}, manifestWorkload(kind, v2, v2, ""), bystander)
			e.refuse(manifest.Options{}, manifest.RuleImmutable, []string{"removes app.kubernetes.io/version=v1"}, manifestWorkload(kind, "app: web", v2, ""))
			if kind == "StatefulSet" {
				renamed := strings.Replace(manifestWorkload(kind, v1, v1, ""), "serviceName: web", "serviceName: other", 1)
				e.refuse(manifest.Options{}, manifest.RuleImmutable, []string{"spec.serviceName: field is immutable"}, renamed, bystander)
			}
		}
		invalid := strings.Replace(manifestDeployment("imagePullPolicy: Sometimes"), "{name: web}", "{name: new}", 1)
		err := e.refusal(manifest.Options{}, manifest.RuleInvalid, []string{"app.yaml:13", "imagePullPolicy", "Sometimes"}, invalid, bystander)
		if strings.Contains(err.Error(), " immutable") || !apierrors.IsInvalid(err) {
			e.Errorf("error = %v, want Invalid and no word of immutability", err)
		}
		if deletes := e.c.Audit(e, e.user).Verb("delete"); len(deletes) > 0 {
			e.Errorf("deletes were tried: %v", deletes)
		}
	})
}

func TestManifestServiceKeepsItsPods(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		pod := func(colour string) string {
			return fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {name: %s, labels: {app: web, colour: %[1]s}}\nspec: {containers: [{name: c, image: i}]}", colour)
		}
		web := func(colour string) string {
			return manifestWorkload("Deployment", "app: web", "app: web, colour: "+colour, "")
		}
		e.apply(manifest.Options{}, "3 created", pod("blue"), web("blue"), manifestService("colour: blue"))
		e.refuse(manifest.Options{}, manifest.RuleServiceOutage, []string{"from 1 pod to none", "colour=green"}, manifestService("colour: green"))
		e.refuse(manifest.Options{}, manifest.RuleServiceOutage, []string{"new pod template of Deployment"}, manifestService("colour: blue"), web("green"))
		e.apply(manifest.Options{AllowServiceOutage: true, DryRun: true}, "1 changed", manifestService("colour: green"))
		e.apply(manifest.Options{}, "1 created", pod("green"))
		e.apply(manifest.Options{}, "1 changed", manifestService("colour: green"))
	})
}

// reviewAdmission denies a Secret by quoting it, and warns about anything else.
func reviewAdmission(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, Warnings: []string{"mind " + review.Request.Name}}
	if review.Request.Kind.Kind == "Secret" {
		var secret struct{ Data map[string][]byte }
		_ = json.Unmarshal(review.Request.Object.Raw, &secret)
		encoded, _ := json.Marshal(secret.Data)
		review.Response.Allowed = false
		review.Response.Result = &metav1.Status{Message: fmt.Sprintf("\x1b[2Jweak password\n%s in %s", secret.Data["password"], encoded)}
	}
	_ = json.NewEncoder(w).Encode(review)
}

// quotedBytes spells bytes for a manifest, safe from the replacement of NS.
func quotedBytes(data []byte) string {
	quoted, _ := json.Marshal(data)
	return strings.ReplaceAll(string(quoted), "NS", `N\x53`)
}

// webhook returns a configuration, for the test's namespace alone, whose server is reviewAdmission.
func (e *manifestEnv) webhook(resources string) string {
	server := httptest.NewTLSServer(http.HandlerFunc(reviewAdmission))
	e.Cleanup(func() {
		_ = e.c.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Delete(context.Background(), e.ns, metav1.DeleteOptions{})
		server.Close()
	})
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return fmt.Sprintf(`apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: NS}
webhooks:
- name: policy.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {url: %q, caBundle: %s}
  namespaceSelector: {matchLabels: {policy: NS}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [%s]}]`,
		server.URL, quotedBytes(ca), resources)
}

func TestManifestAdmission(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		secret := func(rest string) string { return "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n" + rest }
		weak, hook := secret("stringData: {password: hunter2}"), e.webhook("secrets, configmaps")
		space := func(policy string) string {
			return "apiVersion: v1\nkind: Namespace\nmetadata: {name: NS, labels: {policy: " + policy + "}}"
		}
		enforce := func() {
			e.apply(manifest.Options{}, "0 failed", hook, space("NS"))
			harness.Eventually(e, func() error {
				if _, err := e.client(e.user.Config, manifest.Options{DryRun: true}).Apply(e.Context(), e.load(secret("stringData: {password: other}"))); err == nil {
					return errors.New("the webhook is not in force")
				}
				return nil
			})
		}
		enforce()
		errs := []error{
			e.refusal(manifest.Options{}, manifest.RuleDenied, []string{"app.yaml:1", "policy.example.com", "weak password"}, weak, manifestConfigMap("c", "")),
			e.refusal(manifest.Options{}, manifest.RuleInvalid, []string{"data: expected map"}, secret("data: hunter2")),
			e.refusal(manifest.Options{}, manifest.RuleInvalid, []string{"stringData.a"}, secret("stringData: {a: {b: hunter2}}")),
			e.refusal(manifest.Options{}, manifest.RuleInvalid, []string{"base64"}, secret("data: {a: hunter2!}")),
			e.refusal(manifest.Options{}, manifest.RuleInvalid, []string{"dockerconfigjson"}, secret("type: kubernetes.io/dockerconfigjson\nstringData: {.dockerconfigjson: hunter2}")),
		}
		for _, err := range errs {
			var status *apierrors.StatusError
			errors.As(err, &status)
			if text := fmt.Sprintf("%v %+v", err, status.ErrStatus); strings.Contains(text, "hunter2") || strings.Contains(text, "aHVudGVyMg") || strings.Contains(err.Error(), "\x1b") {
				e.Errorf("the error leaks: %q", text)
			}
		}

		if e.c.Minor >= 19 { // older servers send no warnings
			report := e.apply(manifest.Options{}, "2 created", manifestConfigMap("a", ""), manifestConfigMap("b", ""))
			for _, r := range report.Results {
				if len(r.Findings) != 1 || !strings.HasSuffix(r.Findings[0].Message, "mind "+r.Object.Name) {
					e.Errorf("%s has the warnings %v", r.Object, r.Findings)
				}
			}
			e.refuse(manifest.Options{WarningsAsErrors: true}, manifest.RuleServer, []string{"mind c"}, manifestConfigMap("c", ""))
		}

		// A batch that lifts the denial itself is a valid upgrade.
		e.apply(manifest.Options{}, "1 created, 1 changed", weak, space("none"))
		enforce()
		e.apply(manifest.Options{}, "2 changed", secret("stringData: {password: hunter3}"), strings.Replace(hook, "secrets, ", "", 1))
	})
}

func TestManifestPodWaitsForItsPrerequisites(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		pod := "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec: {priorityClassName: NS, containers: [{name: c, image: i}]}"
		e.refuse(manifest.Options{}, manifest.RuleDenied, []string{"PriorityClass"}, pod)
		e.apply(manifest.Options{}, "2 created", pod, "apiVersion: scheduling.k8s.io/v1\nkind: PriorityClass\nmetadata: {name: NS}\nvalue: 7")
		e.wantField(pod, "spec.priority", "7")

		limits := func(most string) string {
			return "apiVersion: v1\nkind: LimitRange\nmetadata: {name: l}\nspec: {limits: [{type: PersistentVolumeClaim, max: {storage: " + most + "}}]}"
		}
		claim := "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: c}\nspec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}"
		e.apply(manifest.Options{}, "1 created", limits("1Gi"))
		harness.Eventually(e, func() error {
			if _, err := e.client(e.user.Config, manifest.Options{DryRun: true}).Apply(e.Context(), e.load(claim)); err == nil {
				return errors.New("the limit is not in force")
			}
			return nil
		})
		e.refuse(manifest.Options{}, manifest.RuleDenied, []string{"maximum storage"}, claim, limits("1Gi"))
		e.apply(manifest.Options{}, "1 created, 1 changed", claim, limits("2Gi"))

		// Without the right to bind, a binding is judged by the rules of its role.
		e.user = e.c.NewUser(e, harness.Rule("rbac.authorization.k8s.io", "*", "get", "create", "patch"), harness.Rule("", "pods", "get"))
		e.apply(manifest.Options{}, "2 created",
			"apiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding\nmetadata: {name: r}\nroleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: r}\nsubjects: [{kind: ServiceAccount, name: a}]",
			"apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {name: r}\nrules: [{apiGroups: [''], resources: [pods], verbs: [get]}]")
	})
}

// manifestTransport lets a test stand between a client and its server.
type manifestTransport func(*http.Request) (*http.Response, error)

func (f manifestTransport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (e *manifestEnv) through(f func(*http.Request, http.RoundTripper) (*http.Response, error)) *rest.Config {
	config := rest.CopyConfig(e.user.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return manifestTransport(func(r *http.Request) (*http.Response, error) { return f(r, next) })
	})
	return config
}

func TestManifestNeedsNoVersionAndSurvivesALostReply(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		var lost atomic.Bool
		config := e.through(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
			if strings.HasPrefix(r.URL.Path, "/version") {
				e.Error("the version was asked for, and a vendor's suffix or a refusal could matter")
			}
			reply, err := next.RoundTrip(r)
			if err == nil && r.Method == http.MethodPatch && !r.URL.Query().Has("dryRun") && !lost.Swap(true) {
				reply.Body.Close()
				return nil, io.ErrUnexpectedEOF
			}
			return reply, err
		})
		e.create(manifest.DefaultFieldManager, manifestConfigMap("c", "data: {a: b}"))
		doc := manifestConfigMap("c", "data: {c: d}")
		_, err := e.client(config, manifest.Options{}).Apply(e.Context(), e.load(doc))
		harness.Must(e, err)
		e.wantField(doc, "data", "{c: d}")
	})
}
