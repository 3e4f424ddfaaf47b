package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kubemeta/kubemeta/internal/e2e/harness"
)

// manifestBatch returns 500 objects: 125 applications of four kinds each.
func manifestBatch(release int) string {
	var b strings.Builder
	for i := range 125 {
		fmt.Fprintf(&b, `---
apiVersion: v1
kind: ServiceAccount
metadata: {name: app-%[1]d, labels: {app: app-%[1]d, release: r%[2]d}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: app-%[1]d, labels: {app: app-%[1]d, release: r%[2]d}}
data: {LOG_LEVEL: info, RELEASE: r%[2]d}
---
apiVersion: v1
kind: Service
metadata: {name: app-%[1]d, labels: {app: app-%[1]d, release: r%[2]d}}
spec:
  clusterIP: None
  selector: {app: app-%[1]d}
  ports: [{name: http, port: 80, protocol: TCP, targetPort: http}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app-%[1]d, labels: {app: app-%[1]d, release: r%[2]d}}
spec:
  selector: {matchLabels: {app: app-%[1]d}}
  template:
    metadata: {labels: {app: app-%[1]d}}
    spec:
      serviceAccountName: app-%[1]d
      containers:
      - name: app
        image: example.com/app:r%[2]d
        envFrom: [{configMapRef: {name: app-%[1]d}}]
        ports: [{name: http, containerPort: 8080, protocol: TCP}]
        readinessProbe: {httpGet: {path: /healthz, port: http}}
        resources: {requests: {cpu: 100m, memory: 64Mi}}
`, i, release)
	}
	return b.String()
}

// BenchmarkManifestApply applies 500 objects with the plugin and with kubectl in
// turn, each in its own namespace. The ratios are the plugin's wall time over
// that of a kubectl apply --server-side: after a diff, after a dry run, and alone.
func BenchmarkManifestApply(b *testing.B) {
	c := harness.Private(b, harness.Options{NoAudit: true})
	plugin, kubectl, cache := harness.Build(b, "kubectl-meta"), harness.Tool(b, "kubectl"), b.TempDir()
	ours, theirs := c.Namespace(b), c.Namespace(b)
	release, file := 0, harness.File(b, "batch.yaml", manifestBatch(0))
	run := func(b *testing.B, namespace string, code int, want, program string, args ...string) time.Duration {
		cmd := harness.Command(program, append(args, "-f", file, "-n", namespace, "--kubeconfig", c.Kubeconfig, "--cache-dir", cache)...)
		start := time.Now()
		out, _ := cmd.CombinedOutput()
		wall := time.Since(start)
		if cmd.ProcessState.ExitCode() != code || !strings.Contains(string(out), want) {
			b.Fatalf("%s %s: %s: %.500s", program, args, cmd.ProcessState, out)
		}
		return wall
	}
	run(b, ours, 0, "500 created", plugin, "apply")
	run(b, theirs, 0, "applied", kubectl, "apply", "--server-side")

	for differs, outcome := range []string{"unchanged", "changed"} {
		b.Run(outcome, func(b *testing.B) {
			var own, diff, dryRun, apply time.Duration
			for b.Loop() {
				release += differs
				file = harness.File(b, "batch.yaml", manifestBatch(release))
				own += run(b, ours, 0, "500 "+outcome, plugin, "apply")
				diff += run(b, theirs, differs, "", kubectl, "diff", "--server-side")
				dryRun += run(b, theirs, 0, "dry run", kubectl, "apply", "--server-side", "--dry-run=server")
				apply += run(b, theirs, 0, "applied", kubectl, "apply", "--server-side")
			}
			b.ReportMetric(own.Seconds()/float64(b.N), "plugin-s")
			b.ReportMetric(apply.Seconds()/float64(b.N), "kubectl-apply-s")
			b.ReportMetric(own.Seconds()/(diff+apply).Seconds(), "ratio-to-diff+apply")
			b.ReportMetric(own.Seconds()/(dryRun+apply).Seconds(), "ratio-to-dryrun+apply")
			b.ReportMetric(own.Seconds()/apply.Seconds(), "ratio-to-apply")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// timePlugin times the plugin on one file, and expects its output to have a phrase.
func timePlugin(b *testing.B, c *harness.Cluster, namespace, text, want string, args ...string) {
	plugin, file := harness.Build(b, "kubectl-meta"), harness.File(b, "batch.yaml", text)
	for b.Loop() {
		out, _ := harness.Command(plugin, append(args, "-f", file, "-n", namespace, "--kubeconfig", c.Kubeconfig)...).CombinedOutput()
		if !strings.Contains(string(out), want) {
			b.Fatalf("no %q in: %.500s", want, out[max(0, len(out)-500):])
		}
	}
}

func applyAll(b *testing.B, c *harness.Cluster, namespace, text string) {
	harness.Run(b, harness.Build(b, "kubectl-meta"), "apply", "-f", harness.File(b, "batch.yaml", text), "-n", namespace, "--kubeconfig", c.Kubeconfig).Success(b)
}

// BenchmarkManifestDiff shows a ConfigMap's value with every second line changed.
// Ten times the lines should take at most ten times as long.
func BenchmarkManifestDiff(b *testing.B) {
	c := harness.Private(b, harness.Options{NoAudit: true})
	for _, distinct := range []string{"distinct", "repeated"} {
		for _, lines := range []int{2000, 20000} {
			configMap := func(release int) string {
				var text strings.Builder
				text.WriteString("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n  text: |\n")
				for i := range lines {
					fmt.Fprintf(&text, "    line %d r%d\n", map[string]int{"distinct": i, "repeated": i % 7}[distinct], release*(i%2))
				}
				return text.String()
			}
			namespace := c.Namespace(b)
			applyAll(b, c, namespace, configMap(0))
			b.Run(fmt.Sprint(distinct, "/", lines), func(b *testing.B) {
				timePlugin(b, c, namespace, configMap(1), "+    line 1 r1", "apply", "--dry-run", "--diff")
			})
		}
	}
}

// BenchmarkManifestLiveCheck checks Deployments that each have a pod, a Service and
// a NetworkPolicy in one namespace, and that each change the label which those
// select on. Ten times the Deployments should take at most ten times as long.
func BenchmarkManifestLiveCheck(b *testing.B) {
	for _, n := range []int{400, 4000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			each := func(template string) string {
				var text strings.Builder
				for i := range n {
					text.WriteString(strings.ReplaceAll(template, "APP", fmt.Sprint("app-", i)))
				}
				return text.String()
			}
			const workload = `---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: APP}, spec: {selector: {matchLabels: {app: APP}},
  template: {metadata: {labels: {app: APP, tier: TIER}}, spec: {containers: [{name: c, image: i}]}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: APP}, spec: {clusterIP: None, selector: {app: APP, tier: a}, ports: [{port: 80}]}}
`
			const around = `---
{apiVersion: v1, kind: Pod, metadata: {name: APP, labels: {app: APP, tier: a}}, spec: {containers: [{name: c, image: i}]}}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: APP}, spec: {podSelector: {matchLabels: {app: APP, tier: a}}}}
`
			c := harness.Private(b, harness.Options{NoAudit: true})
			namespace := c.Namespace(b)
			applyAll(b, c, namespace, each(strings.Replace(workload, "TIER", "a", 1)+around))
			timePlugin(b, c, namespace, each(strings.Replace(workload, "TIER", "b", 1)), fmt.Sprintf("errors: %d,", 2*n), "check")
		})
	}
}
