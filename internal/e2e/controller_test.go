package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubemeta/kubemeta/internal/e2e/harness"
)

const (
	controllerLedger = "kubemeta.io/controller.kubemeta-ledger"
	rolePrefix       = "node-role.kubernetes.io/"
)

func startController(t *testing.T, user *harness.User, config string, args ...string) *harness.Process {
	t.Helper()
	return harness.Start(t, harness.Build(t, "label-controller"), append([]string{"--kubeconfig", user.Kubeconfig, "--config", config}, args...)...)
}

// groupNode creates a Node of a node group, which only this test's rules match.
func groupNode(t *testing.T, c *harness.Cluster, test, group string, taints ...corev1.Taint) *corev1.Node {
	t.Helper()
	node := harness.Node(harness.Name(t), taints...)
	node.Labels["test"], node.Labels["eks.amazonaws.com/nodegroup"] = test, group
	return c.CreateNode(t, node)
}

func TestControllerKeepsRolesTrue(t *testing.T) {
	harness.EachVersion(t, func(t *testing.T, c *harness.Cluster) {
		test, user := harness.Name(t), c.NodeUser(t)
		c.Grant(t, user, harness.Rule("", "events", "create"))
		foreign := corev1.Taint{Key: "foreign", Effect: "NoSchedule"}
		const allow = "allow: [example.com/dedicated]\n"
		config := newConfigMap(t, allow+`
rules:
  - name: roles
    match: test=`+test+`
    labels: {"node-role.kubernetes.io/${eks.amazonaws.com/nodegroup}": ok}
  - name: gpu
    match: test=`+test+`, node-role.kubernetes.io/gpu
    annotations: {example.com/note: "the ${eks.amazonaws.com/nodegroup} group"}
    taints: [example.com/dedicated=gpu:NoSchedule]
`)
		early := groupNode(t, c, test, "gpu", foreign)
		replicas := []*harness.Process{startController(t, user, config.path)}
		node := c.AwaitLabel(t, early.Name, rolePrefix+"gpu", "ok")
		equal(t, "what came with the role", []any{node.Annotations["example.com/note"], node.Spec.Taints},
			[]any{"the gpu group", []corev1.Taint{foreign, {Key: "example.com/dedicated", Value: "gpu", Effect: "NoSchedule"}}})

		late := groupNode(t, c, test, "web")
		c.AwaitLabel(t, late.Name, rolePrefix+"web", "ok")
		c.PatchNode(t, late.Name, `{"metadata":{"labels":{"eks.amazonaws.com/nodegroup":"batch"},"annotations":{"`+controllerLedger+`":null}}}`)
		c.AwaitLabel(t, late.Name, rolePrefix+"batch", "ok")
		awaitNoLabel(t, c, late.Name, rolePrefix+"web")

		// A second replica joins only now: one that had not yet seen the removed ledger could not restore it.
		replicas = append(replicas, startController(t, user, config.path))
		awaitLog(t, replicas[1], "in sync")
		sly := groupNode(t, c, test, "control-plane")
		awaitEvent(t, c, sly.Name, "KeyRefused")
		sameMetadata(t, c.GetNode(t, sly.Name), sly)

		for broken, message := range (set{"": "the file is empty", "rules:": "there are no rules"}) {
			config.swap(t, broken)
			awaitLog(t, replicas[0], message)
			awaitLog(t, replicas[1], message)
			sameMetadata(t, c.GetNode(t, early.Name), node)
		}
		config.swap(t, allow+"rules: []")
		for _, replica := range replicas {
			awaitLog(t, replica, "confirm: ["+rolePrefix+"gpu]")
		}
		sameMetadata(t, c.GetNode(t, early.Name), node)
		config.swap(t, allow+"rules: []\nconfirm: ['*']")
		awaitNode(t, c, early.Name, "it is as it registered", func(n *corev1.Node) bool {
			return cmp.Equal([]any{n.Labels, n.Annotations, n.Spec}, []any{early.Labels, early.Annotations, early.Spec})
		})
		awaitNoLabel(t, c, late.Name, rolePrefix+"batch")
	})
}

func TestControllerOnce(t *testing.T) {
	c := harness.Private(t, harness.Options{}) // it visits every Node
	const count = 120                          // more than a page
	for range count {
		groupNode(t, c, "once", "test")
	}
	user := c.NodeUser(t)
	config := harness.File(t, "rules.yaml", "rules:\n- {name: test-role, match: eks.amazonaws.com/nodegroup=test, labels: {node-role.kubernetes.io/test: ok}}")
	for _, run := range []struct {
		flag             string
		changed, written int
	}{{"--dry-run", count, 0}, {"--once", count, count}, {"--once", 0, count}} {
		out := startController(t, user, config, run.flag).Wait(t).Success(t)
		audit := c.Audit(t, user)
		equal(t, run.flag+": "+out, []any{strings.HasPrefix(out, fmt.Sprint(run.changed, " changed")), len(audit.Writes()), len(audit.Verb("get"))},
			[]any{true, run.written, 0})
	}

	// A kubelet can write anything into its Node's ledger.
	node := harness.Node("forged", corev1.Taint{Key: "example.com/dedicated", Effect: "NoSchedule"}, corev1.Taint{Key: rolePrefix + "infra", Effect: "NoSchedule"})
	node.Labels[rolePrefix+"master"], node.Labels["node-restriction.kubernetes.io/pci"], node.Labels["eks.amazonaws.com/x"] = "", "true", "x"
	node.Annotations[controllerLedger] = `{"v":1,"groups":{"x":{
		"labels":["node-role.kubernetes.io/master","node-restriction.kubernetes.io/pci","eks.amazonaws.com/x","kubernetes.io/os"],
		"taints":["example.com/dedicated:NoSchedule","node-role.kubernetes.io/infra:NoSchedule"]}}}`
	node = c.CreateNode(t, node)
	result := startController(t, user, harness.File(t, "rules.yaml", "startupTaint: a\nrules: []\nconfirm: ['*']"), "--once").Wait(t)
	equal(t, result.String(), []any{result.Code, result.Stdout}, []any{1, fmt.Sprintf("%d changed, 0 unchanged, 1 failed\n", count)})
	sameMetadata(t, c.GetNode(t, node.Name), node)
}
