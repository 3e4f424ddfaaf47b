package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kubemeta/kubemeta/internal/e2e/harness"
)

func TestManifestRunsNoDeleteOrTestHook(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		hook := func(name, events string) string {
			return strings.Replace(manifestJob("", "image: i"), "{name: j}", "{name: "+name+", annotations: {helm.sh/hook: '"+events+"'}}", 1)
		}
		chart := helmChart(e, e.text(manifestConfigMap("c", ""), hook("wipe", "pre-delete"), hook("try", "test"), hook("back", "pre-rollback, post-delete"), hook("seed", "post-install,pre-delete")))
		rendered := e.helm("template", "r", chart).Success(e)
		if r := e.plugin("check --warnings-as-errors", rendered); r.Code != 1 || strings.Count(r.Stdout, "is a Helm hook") != 4 {
			e.Errorf("check: %s", r)
		}
		r := e.plugin("apply", rendered)
		pluginSays(e.T, r.Success(e)+r.Stderr, "2 created, 0 changed, 0 unchanged, 0 failed, 3 skipped", "hook for pre-delete, which an install does not run")
		if jobs := e.c.Kubectl(e, "get", "jobs", "-o", "name", "-n", e.ns).Success(e); jobs != "job.batch/seed\n" {
			e.Errorf("jobs = %q", jobs)
		}
	})
}

// manifestHelmUpgrade changes the selector of a Helm release, and then goes back as the warning says.
func manifestHelmUpgrade(e *manifestEnv, serverSide bool) {
	const labels = "app: '{{ .Values.app }}', tier: NS"
	web := manifestWorkload("Deployment", "app: '{{ .Values.app }}'", labels, "")
	service := strings.Replace(manifestService(labels), "{port: 80}", "{port: 80, protocol: TCP}", 1) // for Helm on an old server
	chart, mode := helmChart(e, e.text(web, service)), fmt.Sprint("--server-side=", serverSide)
	e.helm("install", "r", chart, "--set", "app=a", mode).Success(e)
	pods := e.settled(web)
	e.neverDown()

	// With one pipe for both streams, the order of the lines shows.
	cmd := harness.Command(harness.Build(e, "kubectl-meta"), "migrate-selector", "--kubeconfig", e.user.Kubeconfig, "-n", e.ns, "-f", "-")
	cmd.Stdin = strings.NewReader(e.helm("template", "r", chart, "--set", "app=b").Success(e))
	out, err := cmd.CombinedOutput()
	beforehand, _, _ := strings.Cut(string(out), "save the Deployment")
	if err != nil {
		e.Fatalf("%v: %s", err, out)
	}
	pluginSays(e.T, beforehand, e.text("helm get manifest r --revision N -n NS | kubectl meta migrate-selector -n NS -f -"))
	e.helm("upgrade", "r", chart, "--set", "app=b", mode).Success(e)
	e.wantField(manifestService(""), "spec.selector", e.text("{app: b, tier: NS}"))
	e.settled(web)

	e.plugin("migrate-selector", e.helm("get", "manifest", "r", "--revision", "1").Success(e)).Success(e)
	e.helm("rollback", "r", "1").Success(e)
	e.wantField(manifestService(""), "spec.selector", e.text("{app: a, tier: NS}"))
	if got := e.settled(web); !slices.Equal(got, pods) {
		e.Errorf("the pods changed from %v to %v", pods, got)
	}
}
