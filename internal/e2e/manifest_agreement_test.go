package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/kubemeta/kubemeta/apply/manifest"
	"github.com/kubemeta/kubemeta/internal/e2e/harness"
)

// A dryRunner asks one server what it would say to an apply.
type dryRunner struct {
	*harness.Cluster
	client    dynamic.Interface
	mapper    meta.RESTMapper
	namespace string
}

func newDryRunner(t *testing.T, version string) dryRunner {
	c := harness.Shared(t, version)
	config := rest.CopyConfig(c.Config)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	groups, err := restmapper.GetAPIGroupResources(c.Client.Discovery())
	harness.Must(t, err)
	return dryRunner{c, dynamic.NewForConfigOrDie(config), restmapper.NewDiscoveryRESTMapper(groups), c.Namespace(t)}
}

// refusals returns the server's error, or nil, for each object. The objects go
// in the version of their kind that the server prefers.
func (d dryRunner) refusals(t *testing.T, objects manifest.Objects) []error {
	refusals := make([]error, len(objects))
	var group errgroup.Group
	group.SetLimit(4)
	for i, o := range objects {
		mapping, err := d.mapper.RESTMapping(o.GroupVersionKind().GroupKind())
		harness.Must(t, err)
		sent := o.DeepCopy()
		sent.SetGroupVersionKind(mapping.GroupVersionKind)
		body, err := json.Marshal(sent.Object)
		harness.Must(t, err)
		namespace := ""
		if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
			namespace = d.namespace
		}
		group.Go(func() error {
			options := metav1.PatchOptions{FieldManager: "agreement", DryRun: []string{metav1.DryRunAll}}
			_, refusals[i] = d.client.Resource(mapping.Resource).Namespace(namespace).Patch(t.Context(), o.GetName(), types.ApplyPatchType, body, options)
			return nil
		})
	}
	harness.Must(t, group.Wait())
	return refusals
}

func readOneManifest(t *testing.T, text string) *manifest.Object {
	t.Helper()
	objects, err := manifest.Read(strings.NewReader("---\n"+text), "generated.yaml")
	if err != nil || len(objects) != 1 {
		t.Fatalf("%d objects and the error %v from\n%s", len(objects), err, text)
	}
	return objects[0]
}

func hasCheckError(findings manifest.Findings) bool {
	return slices.ContainsFunc(findings, func(f *manifest.Finding) bool { return f.Severity == manifest.Error })
}

// An objectGenerator writes objects in which most choices are legal, so that a
// fault seldom hides another.
type objectGenerator struct {
	*rand.Rand
	minor int // The oldest server that has all fields of the current object.
}

func (g *objectGenerator) oneOf(choices ...string) string { return choices[g.IntN(len(choices))] }

// mostly returns the usual choice, and now and then one of the others.
func (g *objectGenerator) mostly(usual string, others ...string) string {
	if g.IntN(7) > 0 {
		return usual
	}
	return g.oneOf(others...)
}

// seldomSince now and then returns fields that only servers from that minor version on have.
func (g *objectGenerator) seldomSince(minor int, choices ...string) string {
	if g.IntN(5) > 0 {
		return ""
	}
	g.minor = max(g.minor, minor)
	return ", " + g.oneOf(choices...)
}

func (g *objectGenerator) key() string {
	return g.mostly("a", "example.com/a", "'a b'", "Upper.io/a", "''", "1", "null")
}

func (g *objectGenerator) value() string {
	return g.mostly("b", "''", "'b c'", "'-1'", strings.Repeat("v", 64), "true")
}

func (g *objectGenerator) labels() string {
	return fmt.Sprintf("{%s: %s}", g.mostly("a", "'a b'", "a/b/c"), g.value())
}

func (g *objectGenerator) expression() string {
	usual := g.oneOf("In, values: ["+g.value()+"]", "NotIn, values: [c, "+g.value()+"]", "Exists")
	return g.mostly(fmt.Sprintf("{key: %s, operator: %s}", g.key(), g.mostly(usual, "In", "In, values: b", "in, values: [b]",
		"DoesNotExist", "Exists, values: [b]", "Gt, values: ['1']", "null", "1")), "null", "{}", "a", "{key: a, operator: NotIn, values: ['b c']}")
}

func (g *objectGenerator) selector() string {
	return g.mostly(g.oneOf("{matchLabels: "+g.labels()+"}", "{matchExpressions: ["+g.expression()+"]}"), "{}", "a=b", "{matchExpressions: {key: a}}")
}

func (g *objectGenerator) toleration() string {
	operator := g.oneOf("value: "+g.value(), "operator: Equal, value: "+g.value(), "operator: Exists")
	effect := g.oneOf("", ", effect: NoSchedule", ", effect: NoExecute, tolerationSeconds: 5")
	return g.mostly(fmt.Sprintf("{key: %s, %s%s}", g.key(),
		g.mostly(operator, "operator: Exist", "operator: Exists, value: b", "operator: ''", "operator: Gt, value: b", "operator: true"),
		g.mostly(effect, ", effect: NoSchedul", ", effect: ''", ", tolerationSeconds: 5", ", effect: NoExecute, tolerationSeconds: '5'")),
		"{}", "null", "{operator: Exists}", "{operator: Equal, value: b}")
}

func (g *objectGenerator) nodeTerm() string {
	return g.oneOf(
		"{matchExpressions: ["+g.expression()+"]}",
		"{matchExpressions: [{key: a, operator: "+g.oneOf("Gt", "Lt")+", values: ["+g.oneOf("'1'", "'1'", "'-1'", "b", "'1', '2'", "")+"]}]}",
		fmt.Sprintf("{matchFields: [{key: %s, operator: %s, values: [%s]}]}", g.mostly("metadata.name", "metadata.uid"),
			g.mostly("In", "NotIn", "Exists", "Gt"), g.mostly("n1", "N_1", "n1, n2", "", strings.Repeat("n", 80))))
}

func (g *objectGenerator) nodeSelector() string {
	return g.mostly("{nodeSelectorTerms: ["+g.nodeTerm()+"]}", "{nodeSelectorTerms: []}", "{nodeSelectorTerms: [{}]}", "[]")
}

func (g *objectGenerator) weight() string { return g.mostly("1", "0", "100", "101", "'1'", "null") }

func (g *objectGenerator) podTerm() string {
	return fmt.Sprintf("{topologyKey: %s, labelSelector: %s, namespaces: [%s]%s}", g.key(), g.mostly(g.selector(), "null"), g.mostly("", "shop", "a.b"),
		g.seldomSince(31, "namespaceSelector: "+g.selector(), "matchLabelKeys: ["+g.key()+"]", "mismatchLabelKeys: ["+g.key()+"]",
			"matchLabelKeys: [k], mismatchLabelKeys: [k]"))
}

func (g *objectGenerator) spread() string {
	return fmt.Sprintf("{topologyKey: %s, maxSkew: %s, whenUnsatisfiable: %s, labelSelector: %s%s}", g.key(), g.mostly("1", "0", "'1'"),
		g.mostly(g.oneOf("DoNotSchedule", "ScheduleAnyway"), "Never", "''"), g.mostly(g.selector(), "null"),
		g.seldomSince(30, "matchLabelKeys: ["+g.key()+"]", "minDomains: "+g.oneOf("0", "2"), "nodeTaintsPolicy: "+g.oneOf("Honor", "honor")))
}

// pair returns a list of two entries, whose format takes one of the keys and the index.
func (g *objectGenerator) pair(format string, keys ...string) string {
	return "[" + fmt.Sprintf(format, g.oneOf(keys...), 0) + ", " + fmt.Sprintf(format, g.oneOf(keys...), 1) + "]"
}

// ports leaves the protocol out only for servers that default it in a list's key.
func (g *objectGenerator) ports(number string) string {
	list := g.pair("{"+number+": %s, name: p%d}", "80, protocol: TCP", "80, protocol: UDP", "81, protocol: TCP", "80")
	if strings.Count(list, "protocol") < 2 {
		g.minor = max(g.minor, 21)
	}
	return list
}

func (g *objectGenerator) podSpec() string {
	const required, preferred = "requiredDuringSchedulingIgnoredDuringExecution", "preferredDuringSchedulingIgnoredDuringExecution"
	var pod, container string
	switch g.IntN(12) {
	case 0, 1:
		pod = "tolerations: [" + g.toleration() + "]"
	case 2:
		pod = "affinity: {nodeAffinity: {" + required + ": " + g.nodeSelector() + "}}"
	case 3:
		pod = "affinity: {nodeAffinity: {" + preferred + ": [{weight: " + g.weight() + ", preference: " + g.nodeTerm() + "}]}}"
	case 4:
		pod = "affinity: {podAffinity: {" + required + ": [" + g.podTerm() + "]}}"
	case 5:
		pod = "affinity: {podAntiAffinity: {" + preferred + ": [{weight: " + g.weight() + ", podAffinityTerm: " + g.mostly(g.podTerm(), "null") + "}]}}"
	case 6, 7:
		pod = "topologySpreadConstraints: [" + g.spread() + "]"
	case 8:
		pod = "nodeSelector: " + g.labels()
	case 9:
		pod = g.oneOf(
			"volumes: "+g.pair("{name: %s, configMap: {name: c%d}}", "a", "b"),
			"initContainers: "+g.pair("{name: %s, image: i%d}", "a", "b", "c"),
			"imagePullSecrets: "+g.pair("{name: %[1]s}", "a", "b"),
			"imagePullSecrets: [{}, {}]",
			"hostAliases: "+g.pair("{ip: %s, hostnames: [h%d]}", "192.0.2.1", "192.0.2.2"),
			"tolerations: "+g.pair("{key: %[1]s}", "a", "b"),
			"topologySpreadConstraints: "+g.pair("{maxSkew: 1%[2]d, topologyKey: a, whenUnsatisfiable: %[1]s}", "DoNotSchedule", "ScheduleAnyway"))
	case 10:
		container = "ports: " + g.ports("containerPort")
	case 11:
		pod = "volumes: [{name: v, emptyDir: {}}]"
		container = g.oneOf("env: "+g.pair("{name: %s, value: v%d}", "A", "a"), "args: "+g.pair("%[1]s", "a", "b"),
			"volumeMounts: "+g.pair("{name: v, mountPath: %s, subPath: s%d}", "/a", "/b"))
	}
	return fmt.Sprintf("containers: [{name: c, image: i, %s}], %s", container, pod)
}

func (g *objectGenerator) object() string {
	const containers = "containers: [{name: c, image: i}]"
	const job = "template: {metadata: {labels: {a: b}}, spec: {restartPolicy: Never, " + containers + "}}"
	object := func(apiVersion, kind, name, rest string) string {
		return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, %s}", apiVersion, kind, name, rest)
	}
	longName := func(lengths ...int) string {
		return g.mostly("aaa", "a.a") + strings.Repeat("a", lengths[g.IntN(len(lengths))]-3)
	}
	switch g.IntN(20) {
	case 0, 1, 2:
		return object("apps/v1", g.oneOf("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"), "x",
			"spec: {selector: "+g.selector()+", template: {metadata: {labels: "+g.mostly("{a: b}", "{a: c}", "{a: null}", "{}")+"}, spec: {"+containers+"}}}")
	case 3:
		return g.oneOf(
			object("batch/v1", "Job", "x", "spec: {manualSelector: true, selector: "+g.selector()+", "+job+"}"),
			object("batch/v1", "Job", "x", "spec: {selector: {matchLabels: {job-name: "+g.oneOf("x", "z")+"}}, "+job+"}"),
			object("v1", "ReplicationController", "x", "spec: {selector: "+g.labels()+", template: {metadata: {labels: {a: b}}, spec: {"+containers+"}}}"))
	case 4, 5:
		return g.oneOf(
			object("networking.k8s.io/v1", "NetworkPolicy", "x", "spec: {podSelector: "+g.selector()+"}"),
			object("policy/v1", "PodDisruptionBudget", "x", "spec: {selector: "+g.selector()+"}"),
			object("rbac.authorization.k8s.io/v1", "ClusterRole", "agreement", "aggregationRule: {clusterRoleSelectors: ["+g.selector()+"]}"),
			object("v1", "PersistentVolumeClaim", "x", "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, selector: "+g.selector()+"}"))
	case 6:
		return g.oneOf(
			object("v1", "PersistentVolume", "agreement",
				"spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, local: {path: /a}, nodeAffinity: {required: "+g.nodeSelector()+"}}"),
			object("node.k8s.io/v1", "RuntimeClass", "agreement", "handler: h, scheduling: {nodeSelector: "+g.labels()+", tolerations: ["+g.toleration()+"]}"),
			object("storage.k8s.io/v1", "StorageClass", "agreement", "provisioner: p, allowedTopologies: [{matchLabelExpressions: [{key: "+g.key()+
				", values: "+g.mostly("["+g.value()+"]", "[]", "[b, b]")+"}, {key: "+g.mostly("z", "a")+", values: [b]}]}]"))
	case 7:
		return object("v1", "Service", "x", "spec: {clusterIP: None, selector: "+g.labels()+", ports: "+g.ports("port")+"}")
	case 8:
		return g.oneOf(
			object("v1", "ConfigMap", "x, finalizers: "+g.pair("example.com/%[1]s", "a", "b"), "data: {}"),
			object("v1", "ConfigMap", "x, ownerReferences: "+g.pair("{apiVersion: v1, kind: Pod, uid: %s, name: p%d}", "a", "b"), "data: {}"),
			object("node.k8s.io/v1", "RuntimeClass", "agreement", "handler: h, scheduling: {tolerations: "+g.pair("{key: %[1]s}", "a", "a, value: b")+"}"),
			object("v1", "ServiceAccount", "x", g.oneOf("secrets: ", "imagePullSecrets: ")+g.pair("{name: %[1]s}", "a", "b")),
			object("storage.k8s.io/v1", "CSIDriver", "agreement", "spec: {volumeLifecycleModes: "+g.pair("%[1]s", "Persistent", "Ephemeral")+"}"))
	case 9:
		return g.oneOf(
			object("batch/v1", "CronJob", longName(52, 53), "spec: {schedule: '@daily', jobTemplate: {spec: {"+job+"}}}"),
			object("batch/v1", "Job", longName(63, 64), "spec: {"+job+"}"),
			object("batch/v1", "Job", longName(64, 253, 254), "spec: {manualSelector: true, selector: {matchLabels: {a: b}}, "+job+"}"))
	case 10:
		g.minor = 27
		return object("batch/v1", "Job", longName(60, 61, 62), "spec: {completionMode: Indexed, completions: "+g.oneOf("1", "10", "11")+", "+job+"}")
	case 11, 12, 13:
		return object("apps/v1", "Deployment", "x", "spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {"+g.podSpec()+"}}}")
	}
	return object("v1", "Pod", "x", "spec: {"+g.podSpec()+"}")
}

// An error must mean that every server refuses the object, and a refusal must
// draw a finding. What the oldest and the newest both refuse must be an error.
func TestManifestCheckAgreesWithTheServer(t *testing.T) {
	t.Parallel()
	const count = 1000
	g := objectGenerator{Rand: rand.New(rand.NewPCG(1, 2))}
	var texts []string
	var minors []int
	var objects manifest.Objects
	var findings []manifest.Findings
	for len(objects) < count {
		g.minor = 0
		if text := g.object(); !slices.Contains(texts, text) {
			o := readOneManifest(t, text)
			texts, minors = append(texts, text), append(minors, g.minor)
			objects, findings = append(objects, o), append(findings, manifest.Check(manifest.Objects{o}))
		}
	}

	refusedBy := make([]int, count)
	versions := harness.Extremes(t)
	for _, version := range versions {
		server := newDryRunner(t, version)
		var accepted, refused int
		for i, refusal := range server.refusals(t, objects) {
			if server.Minor < minors[i] {
				continue
			}
			if refusal == nil {
				accepted++
				if hasCheckError(findings[i]) {
					t.Errorf("%s accepts\n%s\nbut Check says %v", version, texts[i], findings[i])
				}
				continue
			}
			refused++
			refusedBy[i]++
			if len(findings[i]) == 0 {
				t.Errorf("Check passes\n%s\nbut %s says %v", texts[i], version, refusal)
			}
			if m := repeatedKey.FindStringSubmatch(refusal.Error()); m != nil && !strings.Contains(fmt.Sprint(findings[i]), m[1]) {
				t.Errorf("%s says %v, but Check does not name that key: %v", version, refusal, findings[i])
			}
		}
		t.Logf("%s accepts %d objects and refuses %d", version, accepted, refused)
		if min(accepted, refused) < count/10 {
			t.Errorf("%s: too few objects have one of the verdicts", version)
		}
	}

	if harness.Minor(t, versions[0]) > 18 {
		return // A warning may be for the sake of a server that is not under test.
	}
	for i, servers := range refusedBy {
		if servers == 2 && len(findings[i]) > 0 && !hasCheckError(findings[i]) {
			t.Errorf("both servers refuse\n%s\nbut Check only says %v", texts[i], findings[i])
		}
	}
}

// The objects are empty, so only what the server says about their names counts.
func TestManifestCheckAgreesOnTheNamesOfEveryKind(t *testing.T) {
	t.Parallel()
	names := []string{"a", "1a", "a.b", "a..b", "a-", "Aa", "a_b", "a:b", "system-a", strings.Repeat("a", 64), strings.Repeat("a", 254)}
	// The names of these kinds follow from their spec, or are addresses.
	skipped := []string{"APIService", "CustomResourceDefinition", "IPAddress"}
	// Their controllers ask more of a name than the server does.
	stricter := []string{"StatefulSet", "Job"}
	for _, version := range harness.Extremes(t) {
		e := newManifestEnv(t, harness.Shared(t, version))
		e.apply(manifest.Options{}, "2 created", manifestCRD(""), manifestWidget("size: 1"))
		customKind := e.load(manifestWidget(""))[0].GroupVersionKind()
		server := newDryRunner(t, version)
		var objects manifest.Objects
		for _, kind := range append(patchableKinds(t, server), customKind) {
			if slices.Contains(skipped, kind.Kind) {
				continue
			}
			text := func(metadata string) string {
				return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {%s}}", kind.GroupVersion(), kind.Kind, metadata)
			}
			for _, name := range names {
				objects = append(objects, readOneManifest(t, text(fmt.Sprintf("name: %q", name))))
			}
			mapping, err := server.mapper.RESTMapping(kind.GroupKind())
			harness.Must(t, err)
			isNamespaced := mapping.Scope.Name() == meta.RESTScopeNameNamespace
			if findings := manifest.Check(manifest.Objects{readOneManifest(t, text("name: a, namespace: a.b"))}); hasCheckError(findings) != isNamespaced {
				t.Errorf("%s: %s has the scope %s, but about a bad namespace Check says %v", version, kind, mapping.Scope.Name(), findings)
			}
		}

		var refused int
		for i, refusal := range server.refusals(t, objects) {
			o := objects[i]
			findings := manifest.Check(manifest.Objects{o})
			if refusesName(refusal) {
				refused++
				if len(findings) == 0 {
					t.Errorf("Check passes %s, but %s says %v", o.Ref(), version, refusal)
				}
			} else if hasCheckError(findings) && !slices.Contains(stricter, o.GetKind()) {
				t.Errorf("%s says %v, but Check says %v", version, refusal, findings)
			}
		}
		t.Logf("%s refuses %d names of %d", version, refused, len(objects))
		if refused == 0 || refused == len(objects) {
			t.Errorf("%s: one of the verdicts never occurs", version)
		}
	}
}

// patchableKinds returns the server's built-in kinds. Other tests' CRDs come and go.
func patchableKinds(t *testing.T, server dryRunner) []schema.GroupVersionKind {
	lists, err := server.Client.Discovery().ServerPreferredResources()
	if len(lists) == 0 {
		t.Fatalf("no kinds: %v", err)
	}
	var kinds []schema.GroupVersionKind
	for _, list := range lists {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		harness.Must(t, err)
		isBuiltIn := !strings.Contains(version.Group, ".") || strings.HasSuffix(version.Group, ".k8s.io")
		for _, resource := range list.APIResources {
			if isBuiltIn && slices.Contains(resource.Verbs, "patch") {
				kinds = append(kinds, version.WithKind(resource.Kind))
			}
		}
	}
	return kinds
}

// nameCause matches a cause at the name. For a CSIDriver, 1.18 leaves out "metadata.".
var nameCause = regexp.MustCompile(`(metadata\.|is invalid: \[?)name: `)

// repeatedKey matches the key in the server's refusal of a repeated list entry.
var repeatedKey = regexp.MustCompile(`duplicate entries for key (\[.*\])`)

func refusesName(err error) bool {
	return apierrors.IsInvalid(err) && nameCause.MatchString(err.Error())
}
