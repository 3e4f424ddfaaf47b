package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubemeta/kubemeta/apply"
	"github.com/kubemeta/kubemeta/internal/e2e/harness"
	"github.com/kubemeta/kubemeta/labels"
)

// pluginUser runs kubectl-meta as one user.
type pluginUser struct {
	t     *testing.T
	bin   string
	flags []string
}

func pluginAs(t *testing.T, user *harness.User) pluginUser {
	return pluginUser{t, harness.Build(t, "kubectl-meta"), []string{"--kubeconfig", user.Kubeconfig, "--cache-dir", t.TempDir()}}
}

func (p pluginUser) start(args ...string) *harness.Process {
	return harness.Start(p.t, p.bin, append(args, p.flags...)...)
}

// expect runs the plugin and checks its exit status.
func (p pluginUser) expect(code int, args ...string) harness.Result {
	p.t.Helper()
	res := p.start(args...).Wait(p.t)
	if res.Code != code {
		p.t.Fatalf("%q: want status %d, got %s", args, code, res)
	}
	return res
}

func pluginSays(t *testing.T, output string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(output, part) {
			t.Errorf("no %q in:\n%s", part, output)
		}
	}
}

// pluginNode creates a Node that has only the given labels.
func pluginNode(t *testing.T, c *harness.Cluster, set map[string]string) string {
	node := harness.Node(harness.Name(t))
	node.Labels = set
	return c.CreateNode(t, node).Name
}

func pluginLabels(t *testing.T, c *harness.Cluster, name string, want map[string]string) *corev1.Node {
	t.Helper()
	node := c.GetNode(t, name)
	if !maps.Equal(node.Labels, want) {
		t.Fatalf("labels (-want +got):\n%s", cmp.Diff(want, node.Labels))
	}
	return node
}

func TestPluginLabelsWithText(t *testing.T) {
	harness.EachVersion(t, func(t *testing.T, c *harness.Cluster) {
		p, name := pluginAs(t, c.NodeUser(t)), pluginNode(t, c, map[string]string{"theirs": "1"})
		long, hostile := strings.Repeat("long text ", 9), "\x1b[2J\u009b\u202e\t\n\U000e0001"
		p.expect(0, "label", "node", name, "city=Thessaloni\u0301ki", "region=Central Macedonia", "long="+long, "hostile="+hostile,
			"pasted="+labels.Encode("C#"), "no=007")
		want := map[string]string{
			"theirs": "1", "city": labels.Encode("Thessaloníki"), "region": labels.Encode("Central Macedonia"),
			"long": labels.Encode(long), "hostile": labels.Encode(hostile), "pasted": labels.Encode("C#"), "no": "007",
		}
		pluginLabels(t, c, name, want)

		for _, format := range []string{"wide", "json", "yaml"} {
			out := p.expect(0, "get", "nodes", "-l", "no=007,long='"+long+`',region in ("Central Macedonia",x)`, "-o", format).Stdout
			pluginSays(t, out, name, "Thessaloníki", "C#")
			if strings.ContainsAny(out, "\x1b\u009b\u202e\t\U000e0001") {
				t.Errorf("-o %s prints control characters: %q", format, out)
			}
			if format == "wide" {
				continue
			}
			var got struct {
				Items []struct {
					Labels map[string]struct{ Text any }
				}
			}
			data := []byte(out)
			if format == "yaml" {
				data, _ = yaml.YAMLToJSON(data)
			}
			harness.Must(t, json.Unmarshal(data, &got))
			if l := got.Items[0].Labels; l["hostile"].Text != hostile || l["long"].Text != long || l["no"].Text != "007" {
				t.Errorf("-o %s reads back as %q", format, l)
			}
		}

		pluginSays(t, p.expect(1, "label", "node/"+name, "theirs=2", "fresh=1").Stderr, `"theirs"`, "--overwrite")
		want["fresh"] = "1"
		pluginSays(t, p.expect(0, "label", "no", name, "theirs=3", "--overwrite", "--dry-run").Stdout, "(dry run)", `updated label "theirs" = "3"`)
		pluginLabels(t, c, name, want)

		p.expect(0, "label", "node", name, "theirs=2", "long-", "--overwrite", "--dry-run=none")
		want["theirs"] = "2"
		delete(want, "long")
		if node := pluginLabels(t, c, name, want); node.Annotations["long"] != "" {
			t.Error("the kept text outlived its label")
		}
	})
}

func TestPluginWaitsForALateNode(t *testing.T) {
	harness.EachVersion(t, func(t *testing.T, c *harness.Cluster) {
		user, name := c.NodeUser(t), harness.Name(t)
		p := pluginAs(t, user)
		const role = "node-role.kubernetes.io/control-plane"
		pluginSays(t, p.expect(1, "label", "node", name, role+"=").Stderr, "not found")
		pluginSays(t, p.expect(1, "label", "node", name, role+"=", "--wait=200ms").Stderr, "not found")

		reads := len(c.Audit(t, user).Verb("get"))
		waiting := p.start("label", "node", name, role+"=", "--wait=1m")
		harness.Eventually(t, func() error {
			if len(c.Audit(t, user).Verb("get")) < reads+3 {
				return fmt.Errorf("not waiting yet: %s", waiting.Stderr())
			}
			return nil
		})
		c.CreateNode(t, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}})
		pluginSays(t, waiting.Wait(t).Success(t), "node/"+name+" labeled")
		pluginLabels(t, c, name, map[string]string{role: ""})

		// None of these is cured by waiting.
		start := time.Now()
		pluginSays(t, pluginAs(t, c.NewUser(t)).expect(1, "label", "node", name, "a=b", "--wait=1m").Stderr, "forbidden")
		pluginSays(t, p.expect(1, "label", "nodez", name, "a=b", "--wait=1m").Stderr, "no resource type")
		if took := time.Since(start); took > 40*time.Second {
			t.Errorf("the refusals took %v", took)
		}
	})
}

func TestPluginOwner(t *testing.T) {
	harness.EachVersion(t, func(t *testing.T, c *harness.Cluster) {
		p, name := pluginAs(t, c.NodeUser(t)), pluginNode(t, c, map[string]string{"theirs": "1"})
		const owner, restricted = "--owner=example.com/site", "node-restriction.kubernetes.io/pci"
		p.expect(0, "label", "node", name, owner, "a=1", "b="+strings.Repeat("long ", 20), "node-role.kubernetes.io/web=", restricted+"=yes")
		p.expect(0, "annotate", "node", name, owner, "note=a=b, c")
		pluginSays(t, p.expect(0, "get", "node", name, "-L", "a").Stdout, "example.com/site")

		// The ledger alone is no permission to remove a key that isolates workloads.
		pluginSays(t, p.expect(1, "label", "node", name, owner, "a=2").Stderr, restricted)
		pluginLabels(t, c, name, map[string]string{"theirs": "1", "a": "2", restricted: "yes"})
		p.expect(0, "label", "node", name, owner, "a=2", restricted+"-")
		pluginSays(t, p.expect(1, "label", "node", name, owner, "a=2", "theirs-").Stderr, "not the owner's")
		node := pluginLabels(t, c, name, map[string]string{"theirs": "1", "a": "2"})
		if node.Annotations["note"] != "a=b, c" || node.Annotations["b"] != "" {
			t.Errorf("annotations = %v", node.Annotations)
		}

		p.expect(0, "release", owner, "node", name)
		for key := range pluginLabels(t, c, name, map[string]string{"theirs": "1"}).Annotations {
			if key == "note" || strings.HasPrefix(key, "example.com/") {
				t.Errorf("%s was not released", key)
			}
		}
		pluginSays(t, p.expect(0, "release", owner, "node", name).Stdout, "unchanged")
	})
}

func TestPluginReleasesTaintsWithinReach(t *testing.T) {
	harness.EachVersion(t, func(t *testing.T, c *harness.Cluster) {
		theirs := corev1.Taint{Key: "theirs", Effect: corev1.TaintEffectNoSchedule}
		name := c.CreateNode(t, harness.Node(harness.Name(t), theirs)).Name
		const owner = "example.com/plugin-release"
		a, err := apply.New(apply.Config{Owner: owner, Reach: apply.Reach{Taints: []string{"example.com/"}}})
		harness.Must(t, err)
		_, err = a.Apply(t.Context(), apply.Typed(c.Client.CoreV1().Nodes(), name), apply.Group{
			Labels: map[string]string{"example.com/a": "1", "other.example/b": "1"},
			Taints: []apply.Taint{{Key: "example.com/gpu", Effect: "NoSchedule"}},
		})
		harness.Must(t, err)

		p := pluginAs(t, c.NodeUser(t))
		pluginSays(t, p.expect(1, "release", "--owner", owner, "nodes", "--all", "--managed-prefixes=example.com/").Stderr, "other.example/b")
		node := c.GetNode(t, name)
		if node.Labels["example.com/a"] != "" || node.Labels["other.example/b"] != "1" || !cmp.Equal(node.Spec.Taints, []corev1.Taint{theirs}) {
			t.Errorf("labels %v, taints %v", node.Labels, node.Spec.Taints)
		}

		_, err = a.Apply(t.Context(), apply.Typed(c.Client.CoreV1().Nodes(), name), apply.Group{Taints: []apply.Taint{{Key: "example.com/gpu", Effect: "NoSchedule"}}})
		harness.Must(t, err)
		release := []string{"release", "--owner", owner, "node", name, "--allow", "example.com/gpu"}
		pluginSays(t, p.expect(1, append(release, "--taint-prefixes=other.example/")...).Stderr, "a taint must be listed")
		p.expect(0, release...)
		equal(t, "the taints", c.GetNode(t, name).Spec.Taints, []corev1.Taint{theirs})
	})
}

func TestPluginManyNodes(t *testing.T) {
	harness.EachVersion(t, func(t *testing.T, c *harness.Cluster) {
		const count = 20
		user, group := c.NodeUser(t), harness.Name(t)
		odd := pluginNode(t, c, map[string]string{"group": group, "rack": "other"})
		for range count - 1 {
			pluginNode(t, c, map[string]string{"group": group})
		}
		p, args := pluginAs(t, user), []string{"label", "nodes", "-l", "group=" + group, "rack=Hall B / 12"}
		res := p.expect(1, args...)
		pluginSays(t, res.Stdout, "19 changed, 0 unchanged, 1 failed")
		pluginSays(t, res.Stderr, "node/"+odd)
		if all := c.Audit(t, user); len(all) != count || len(all.Verb("list")) != 1 || len(all.Verb("patch")) != count-1 {
			t.Errorf("want one list and a patch for each Node, got %+v", all)
		}

		var report struct{ Summary map[string]int }
		harness.Must(t, json.Unmarshal([]byte(p.expect(0, append(args, "--overwrite", "-o", "json")...).Stdout), &report))
		if writes := len(c.Audit(t, user).Writes()); report.Summary["changed"] != 1 || report.Summary["unchanged"] != count-1 || writes != count {
			t.Errorf("the second run: %v, and %d writes in all", report.Summary, writes)
		}
		res = p.expect(1, "annotate", "node", harness.Name(t), odd, "a=b")
		pluginSays(t, res.Stdout, "node/"+odd+" annotated", "1 changed, 0 unchanged, 1 failed")
	})
}

func TestPluginSelectsFromFiles(t *testing.T) {
	harness.EachVersion(t, func(t *testing.T, c *harness.Cluster) {
		p, one, two, node := pluginAs(t, c.User), c.Namespace(t), c.Namespace(t), pluginNode(t, c, nil)
		for _, name := range []string{"c", "bystander"} {
			c.Kubectl(t, "create", "configmap", name, "-n", one).Success(t)
		}
		c.Kubectl(t, "create", "deployment", "web", "--image=web", "-n", one).Success(t)
		const form = "---\napiVersion: %s\nkind: %s\nmetadata: {%s}\n"
		placed := harness.File(t, "placed.yaml", fmt.Sprintf(form, "v1", "ConfigMap", "name: c, namespace: "+one)+fmt.Sprintf(form, "v1", "Node", "name: "+node))
		loose := harness.File(t, "loose.yaml", fmt.Sprintf(form, "apps/v1", "Deployment", "name: web"))

		pluginSays(t, p.expect(0, "label", "-f", placed, "lang=C++").Stdout, "configmap/c labeled", "node/"+node+" labeled")
		pluginSays(t, p.expect(0, "annotate", "-f", placed, "-f", loose, "-n", one, "a=b").Stdout, "3 changed")
		pluginSays(t, p.expect(0, "get", "-f", placed, "--show-labels").Stdout, "C++")
		pluginSays(t, p.expect(2, "label", "-f", placed, "-n", two, "lang-").Stderr, one)
		pluginLabels(t, c, node, map[string]string{"lang": labels.Encode("C++")})

		// An object without a name does not stand for its whole type.
		p.expect(1, "label", "-n", one, "lang=Go", "-f", harness.File(t, "nameless.yaml", fmt.Sprintf(form, "v1", "ConfigMap", "generateName: c-")))
		if out := p.expect(0, "get", "cm", "-n", one, "-l", "lang", "-o", "name").Stdout; out != "configmap/c\n" {
			t.Errorf("labelled: %q", out)
		}
		pluginSays(t, p.expect(0, "label", "-f", placed, "lang-").Stdout, "configmap/c unlabeled")
	})
}

func TestPluginWriteTerms(t *testing.T) {
	harness.EachVersion(t, func(t *testing.T, c *harness.Cluster) {
		p, name := pluginAs(t, c.NodeUser(t)), pluginNode(t, c, nil)
		version := "--resource-version=" + c.GetNode(t, name).ResourceVersion
		pluginSays(t, p.expect(0, "label", "node", name, "a=1", version, "--field-manager=bootstrap", "-v=6").Stderr, "PATCH")
		pluginSays(t, p.expect(1, "label", "node", name, "b=1", version).Stderr, "resource version")
		pluginSays(t, p.expect(2, "label", "node", name, "other", "b=1", version).Stderr, "one object")
		pluginSays(t, fmt.Sprint(pluginLabels(t, c, name, map[string]string{"a": "1"}).ManagedFields), "bootstrap")
	})
}

func TestPluginWaitsForALateServer(t *testing.T) {
	c := harness.Private(t, harness.Options{})
	c.Kubectl(t, "create", "configmap", "c").Success(t)
	p, name := pluginAs(t, c.User), pluginNode(t, c, nil)
	c.KillAPIServer(t)

	// The wait is one deadline, also for more objects than are handled at a time.
	args := []string{"label", "nodes"}
	for i := range 320 {
		args = append(args, fmt.Sprint("n", i))
	}
	start := time.Now()
	pluginSays(t, p.expect(1, append(args, "a=b", "--wait=1s")...).Stdout, "320 failed")
	if took := time.Since(start); took > 15*time.Second {
		t.Errorf("a wait of 1s took %v", took)
	}

	waiting := []*harness.Process{p.start("label", "node", name, "a=b", "--wait=2m"), p.start("label", "cm", "c", "a=b", "--wait=2m")}
	c.StartAPIServer(t)
	for _, process := range waiting {
		pluginSays(t, process.Wait(t).Success(t), " labeled")
	}
}

const pluginCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.plugin.example.com}
spec:
  group: plugin.example.com
  scope: Namespaced
  names: {plural: gadgets, singular: gadget, kind: Gadget, shortNames: [gdg], categories: [toys]}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`

func TestPluginAnyKind(t *testing.T) {
	harness.EachVersion(t, func(t *testing.T, c *harness.Cluster) {
		p, one, two := pluginAs(t, c.User), c.Namespace(t), c.Namespace(t)
		for _, namespace := range []string{one, two} {
			c.Kubectl(t, "create", "configmap", "c", "-n", namespace).Success(t)
		}
		c.Kubectl(t, "create", "secret", "generic", "s", "-n", one).Success(t)
		pluginSays(t, p.expect(0, "label", "cm/c", "secrets.v1./s", "-n", one, "team="+one).Stdout, "configmap/c labeled", "secret/s labeled")
		if out := p.expect(0, "get", "cm,Secret", "-A", "-l", "team="+one, "-o", "name").Stdout; out != "configmap/c\nsecret/s\n" {
			t.Errorf("the other namespace is involved: %q", out)
		}
		pluginSays(t, p.expect(0, "annotate", "cm", "-A", "-l", "team="+one, "a=b").Stdout, "configmap/c in "+one+" annotated")

		// The discovery cache is warm by now, and lacks this type.
		c.Kubectl(t, "create", "--validate=false", "-f", harness.File(t, "crd.yaml", pluginCRD)).Success(t)
		t.Cleanup(func() { c.Kubectl(t, "delete", "crd", "gadgets.plugin.example.com", "--wait=false") })
		gadget := harness.File(t, "gadget.yaml", "apiVersion: plugin.example.com/v1\nkind: Gadget\nmetadata: {name: g}\n")
		harness.Eventually(t, func() error {
			if res := c.Kubectl(t, "create", "--validate=false", "-n", one, "-f", gadget); res.Code != 0 {
				return fmt.Errorf("%s", res)
			}
			return nil
		})
		pluginSays(t, p.expect(0, "label", "gdg", "--all", "-n", one, "lang=C++").Stdout, "gadget.plugin.example.com/g labeled")
		pluginSays(t, p.expect(0, "get", "toys", "-n", one).Stdout, "gadget.plugin.example.com/g", "C++")
	})
}

func TestPluginPrintsAWorkingRule(t *testing.T) {
	// The controller visits every Node, so it gets a cluster of its own.
	c := harness.Private(t, harness.Options{})
	const group = "eks.amazonaws.com/nodegroup"
	member, other := pluginNode(t, c, map[string]string{group: "007"}), pluginNode(t, c, map[string]string{group: "7"})
	want := map[string]string{"node-role.kubernetes.io/test": "no", "node-restriction.kubernetes.io/pci": "", "app.kubernetes.io/name": "1.10"}
	args := []string{"check", "--writer=eks", "--group=007"}
	for key, value := range want {
		args = append(args, key+"="+value)
	}
	_, config, _ := strings.Cut(pluginAs(t, c.User).expect(1, args...).Stdout, "\n\n")
	harness.Run(t, harness.Build(t, "label-controller"), "--kubeconfig", c.Kubeconfig, "--config", harness.File(t, "rules.yaml", config), "--once").Success(t)
	want[group] = "007"
	pluginLabels(t, c, member, want)
	pluginLabels(t, c, other, map[string]string{group: "7"})
}

func TestPluginUnderKubectl(t *testing.T) {
	c := harness.Newest(t)
	name, dir := pluginNode(t, c, nil), t.TempDir()
	for _, link := range []string{"kubectl-meta", "kubectl_complete-meta"} {
		harness.Must(t, os.Symlink(harness.Build(t, "kubectl-meta"), filepath.Join(dir, link)))
	}
	kubectl := func(args ...string) string {
		cmd := harness.Command(harness.Tool(t, "kubectl"), args...)
		cmd.Env = append(cmd.Env, "PATH="+dir, "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+dir)
		return harness.StartCmd(t, cmd).Wait(t).Success(t)
	}
	pluginSays(t, kubectl("meta", "label", "node", name, "a=b"), "labeled")
	pluginSays(t, kubectl("meta", "--version"), "kubectl meta version ")
	pluginSays(t, kubectl("__complete", "meta", "label", "deploy"), "deployments.apps\n")
	pluginSays(t, kubectl("__complete", "meta", "get", "node", ""), name+"\n")
	pluginSays(t, kubectl("__complete", "meta", "get", "node/"), "node/"+name+"\n")
}

func TestPluginWithoutAServer(t *testing.T) {
	// The fallback address is one of the test's own, where nothing listens.
	server := "http://" + harness.FreeAddr(t)
	for code, args := range map[int][]string{2: nil, 1: {"--server", server}} {
		cmd := harness.Command(harness.Build(t, "kubectl-meta"), append(args, "label", "node", "n", "a=b")...)
		cmd.Env = append(cmd.Env, "KUBERNETES_MASTER="+server, "KUBERNETES_SERVICE_HOST=")
		res := harness.StartCmd(t, cmd).Wait(t)
		if res.Code != code {
			t.Errorf("want status %d, got %s", code, res)
		}
		pluginSays(t, res.Stderr, map[int]string{2: "no cluster is configured", 1: "connection refused"}[code])
	}
}
