package e2e

import (
	"strings"
	"testing"

	"github.com/kubemeta/kubemeta/apply/manifest"
	"github.com/kubemeta/kubemeta/internal/e2e/harness"
)

func TestManifestPrintsNoPartOfASecret(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		newSpace := func(rest string) string {
			return "{apiVersion: v1, kind: Namespace, metadata: {name: NS}}\n---\n" + manifestSecret(rest)
		}
		for _, rest := range []string{
			"stringData:\n  config: |\n    user: u\nhunter2pass: x",
			"stringData:\n  config: |\n    user: u\nother:\n  hunter2pass: x",
			"stringData:\n  config: |\n    user: u\n  first: x\n  hunter2pass: x",
			"stringData:\n  config: |\n    user: u\n  hunter2pass: 1234",
			"stringData:\n  config:\n  hunter2pass: x",
			"stringData:\n  config:\n    hunter2pass: x",
			"stringData: {password: abc,hunter2pass}",
			"stringData: {password: abc,hunter2pass: x}",
			"stringData: {password:hunter2@pass, password:hunter2@pass}",
			"stringData: [hunter2pass: x]",
			"stringdata: {password:hunter2pass}",
			"stringdata: {password: hunter2pass}",
			"type: kubernetes.io/dockerconfigjson\nstringData: {.dockerconfigjson: Zunter2pass}",
		} {
			for _, line := range []string{"apply --dry-run --diff", "apply --dry-run --diff --validate=warn -o json"} {
				// Where the namespace is new too, the diff is made without the server.
				fresh := &manifestEnv{e.T, e.c, e.user, e.ns + "-new"}
				for _, r := range []harness.Result{e.plugin(line, manifestSecret(rest)), fresh.plugin(line, newSpace(rest))} {
					if out := r.Stdout + r.Stderr; strings.Contains(out, "unter2") || strings.Contains(out, "'Z'") || !strings.Contains(out, "Secret") {
						e.Errorf("%s on %q:\n%s", line, rest, out)
					}
				}
			}
		}
		e.refuse(manifest.Options{}, manifest.RuleSyntax, []string{"app.yaml:4", "a comma"}, manifestSecret("stringData: {password: abc,def}"))
		e.refuse(manifest.Options{}, manifest.RuleUnknownField, []string{"app.yaml:4", "stringdata"}, manifestSecret("stringdata: {a: b}"))
		pluginSays(e.T, e.plugin("apply --diff", manifestSecret("stringData: {user: u, password: p, blank: }")).Success(e), "+  password: '***'", "+  user: '***'")
	})
}

func TestManifestFlagsForCI(t *testing.T) {
	t.Parallel()
	e := newManifestEnv(t, harness.Newest(t))
	canary := strings.Replace(manifestWorkload("Deployment", "version: v2", "version: v2", ""), "{name: web}", "{name: web, labels: {team: a}}", 1)
	docs := []string{canary, manifestConfigMap("c", "  labels: {team: a}"), manifestConfigMap("theirs", "")}
	for _, c := range []struct {
		line, stdout string
		code         int
	}{
		{"apply -o name --warnings-as-errors", "", 1},
		{"apply -o name --dry-run -l team=a", "deployment.apps/web\nconfigmap/c\n", 0},
		{"apply -o name --dry-run -l team=a --exit-code", "deployment.apps/web\nconfigmap/c\n", 3},
		{"apply -o name -l team=a --warnings-as-errors --waive volatile:deployment/web", "deployment.apps/web\nconfigmap/c\n", 0},
		{"apply -o name --dry-run -l team=a --exit-code", "deployment.apps/web\nconfigmap/c\n", 0},
		{"apply -o name --dry-run -l !team --exit-code", "configmap/theirs\n", 3},
		{"check --warnings-as-errors --waive volatile:deployment.apps/" + e.ns + "/web", "3 checked against the cluster; errors: 0, warnings: 0\n", 0},
	} {
		if r := e.plugin(c.line, docs...); r.Code != c.code || r.Stdout != c.stdout {
			t.Errorf("%s: %s\nwant status %d and %q", c.line, r, c.code, c.stdout)
		}
	}
}
