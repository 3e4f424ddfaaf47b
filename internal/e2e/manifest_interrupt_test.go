package e2e

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/kubemeta/kubemeta/apply/manifest"
	"github.com/kubemeta/kubemeta/internal/e2e/harness"
)

// manifestInterruptedAtEachStep cancels a migration as each of its steps begins.
func manifestInterruptedAtEachStep(e *manifestEnv) {
	docs := func(tier int) []string {
		selector := fmt.Sprint("app: web, tier: t", tier)
		return []string{manifestWorkload("Deployment", selector, selector, ""), manifestService(selector)}
	}
	e.apply(manifest.Options{}, "2 created", docs(0)...)
	pods := e.settled(docs(0)[0])
	e.neverDown()
	const stepsBeforeDeletion, steps = 2, 9
	tier := 0
	for interruptAt := 1; interruptAt <= steps; interruptAt++ {
		ctx, cancel := context.WithCancel(e.Context())
		begun := 0
		_, _, err := e.client(e.user.Config, manifest.Options{OnStep: func(manifest.Ref, string) {
			begun++
			if begun == interruptAt {
				cancel()
			}
		}}).Migrate(ctx, e.load(docs(tier+1)...))
		cancel()
		if interruptAt > stepsBeforeDeletion {
			harness.Must(e, err)
			tier++
			e.apply(manifest.Options{}, "0 failed", docs(tier)...)
		} else if !errors.Is(err, context.Canceled) {
			e.Fatalf("step %d: %v, want it to give way", interruptAt, err)
		}
		e.apply(manifest.Options{DryRun: true}, "2 unchanged", docs(tier)...)
		if got := e.settled(docs(tier)[0]); !slices.Equal(got, pods) {
			e.Errorf("step %d: the pods changed from %v to %v", interruptAt, pods, got)
		}
		if left := e.c.Kubectl(e, "get", "secrets", "-o", "name", "-n", e.ns).Success(e); left != "" {
			e.Errorf("step %d: %s is left behind", interruptAt, left)
		}
	}
}

// manifestCtrlC signals the plugin once the workload is gone. As in a pipeline, the reader of its output ends too.
func manifestCtrlC(e *manifestEnv, signal syscall.Signal) {
	web := func(version string) string {
		return manifestWorkload("Deployment", "app: web, tier: "+version, "app: web, tier: "+version, "")
	}
	e.apply(manifest.Options{}, "2 created", web("a"), manifestService("app: web"))
	pods := e.settled(web("a"))
	cmd := harness.Command(harness.Build(e, "kubectl-meta"), "migrate-selector", "--kubeconfig", e.user.Kubeconfig, "-n", e.ns, "-f", harness.File(e, "app.yaml", web("b")))
	out, err := cmd.StdoutPipe()
	harness.Must(e, errors.Join(err, cmd.Start()))
	for lines := bufio.NewScanner(out); lines.Scan() && !strings.Contains(lines.Text(), "delete the ReplicaSet"); {
	}
	harness.Must(e, errors.Join(out.Close(), cmd.Process.Signal(signal), cmd.Wait()))
	e.wantField(web("b"), "spec.selector.matchLabels.tier", "b")
	if got := e.settled(web("b")); !slices.Equal(got, pods) {
		e.Errorf("the pods changed from %v to %v", pods, got)
	}
}
