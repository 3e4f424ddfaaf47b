package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubemeta/kubemeta/apply/manifest"
	"github.com/kubemeta/kubemeta/internal/e2e/harness"
)

// manifestPod returns a pod such as manifestDeployment would start.
func manifestPod(labels, container string) string {
	return "apiVersion: v1\nkind: Pod\nmetadata: {name: p, labels: {" + labels + "}}\nspec: {containers: [{name: c, image: i, " + container + "}]}"
}

func manifestPolicy(spec string) string {
	return "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: guard}\nspec: " + spec
}

func manifestTiered(labels string) string {
	return manifestWorkload("Deployment", "app: web", "app: web, "+labels, "")
}

// check returns the findings of a check against the cluster.
func (e *manifestEnv) check(docs ...string) manifest.Findings {
	e.Helper()
	findings, err := e.client(e.user.Config, manifest.Options{}).Check(e.Context(), e.load(docs...))
	harness.Must(e, err)
	return findings
}

// refuseBoth expects check and apply to give the same kind of error.
func (e *manifestEnv) refuseBoth(rule manifest.Rule, phrases []string, docs ...string) {
	e.Helper()
	e.wantFinding(e.check(docs...).Err(), rule, phrases...)
	e.refuse(manifest.Options{}, rule, phrases, docs...)
}

// accept expects check and apply to have no finding.
func (e *manifestEnv) accept(docs ...string) {
	e.Helper()
	if findings := append(e.check(docs...), e.apply(manifest.Options{}, "0 failed", docs...).Findings()...); findings != nil {
		e.Errorf("findings = %v, want none", findings)
	}
}

func TestManifestSeesAServiceOutsideTheBatch(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		e.accept(manifestTiered("tier: a"), manifestPod("app: web, tier: a, role: leader", ""), manifestService("tier: a, role: leader"))
		e.refuseBoth(manifest.RuleServiceOutage, []string{"app.yaml:7", "Service web no pod"}, manifestTiered("tier: b"))
		e.refuseBoth(manifest.RuleServiceOutage, []string{"Service web no pod"}, manifestTiered(""))
		e.refuseBoth(manifest.RuleServiceOutage, []string{"Pod"}, manifestPod("app: web, tier: b, role: leader", ""))
		e.accept(manifestTiered("tier: a, release: r2"))
		// Another workload steps in.
		second := strings.Replace(manifestWorkload("Deployment", "app: next", "app: next, tier: a, role: leader", ""), "{name: web}", "{name: next}", 1)
		e.apply(manifest.Options{DryRun: true}, "1 created, 1 changed", manifestTiered("tier: b"), second)
		e.refuseBoth(manifest.RuleServiceOutage, nil, manifestTiered("tier: b"), strings.Replace(second, "replicas: 2", "replicas: 0", 1))

		e.create("other", strings.Replace(manifestService("track: canary"), "{name: web}", "{name: canary}", 1))
		e.wantWarning(e.check(manifestTiered("tier: a, track: canary")), manifest.RuleServiceOutage, "Service canary", "start to send")

		// A caller with only the rights to apply is told what was not checked.
		e.user = e.c.NewUser(e, harness.Rule("apps", "deployments", "get", "patch"))
		findings := e.apply(manifest.Options{}, "1 changed", manifestTiered("tier: b")).Findings()
		if len(findings) != 2 || !strings.Contains(findings[0].Message, "was not checked") {
			e.Errorf("findings = %v, want a warning each for Services and policies", findings)
		}
	})
}

func TestManifestSeesANamedPortLoseItsPods(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		ports := func(name string) string { return "ports: [{name: " + name + ", containerPort: 80}]" }
		service := func(target string) string {
			return strings.Replace(manifestService("app: web"), "{port: 80}", "{port: 80, targetPort: "+target+"}", 1)
		}
		e.accept(manifestDeployment(ports("http")), manifestPod("app: web", ports("http")), service("http"))
		renamed := manifestDeployment(ports("web"))
		e.refuseBoth(manifest.RuleServiceOutage, []string{`no port named "http"`}, renamed)
		e.refuseBoth(manifest.RuleServiceOutage, []string{`no port named "http"`}, renamed, service("http"))
		e.refuseBoth(manifest.RuleServiceOutage, []string{`no port named "http"`}, manifestDeployment(""))
		e.refuseBoth(manifest.RuleServiceOutage, []string{`named "web"`, "as a number"}, renamed, service("web"))
		e.refuseBoth(manifest.RuleServiceOutage, []string{`named "htp"`}, strings.Replace(service("htp"), "port: 80", "name: new, port: 81", 1))

		policy := func(port, from string) string {
			return manifestPolicy("{podSelector: {}, ingress: [{ports: [{port: " + port + "}], from: [{podSelector: {matchLabels: {app: " + from + "}}}]}]}")
		}
		e.accept(service("80"), policy("http", "web"))
		e.refuseBoth(manifest.RuleNetworkPolicy, []string{`the port "http"`}, renamed)
		e.wantWarning(e.check(policy("http", "wbe")), manifest.RuleNetworkPolicy, "lose 1 of its 1 pod")
		e.apply(manifest.Options{}, "2 changed", renamed, policy("80", "web"))
	})
}

func TestManifestSeesANetworkPolicyGainOrLosePods(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		own := func(tier string) string { return manifestPolicy("{podSelector: {matchLabels: {" + tier + "}}}") }
		e.accept(manifestTiered("tier: a"), manifestPod("app: web, tier: a", ""), own("tier: a"))
		e.refuseBoth(manifest.RuleNetworkPolicy, []string{"guard would lose these pods"}, manifestTiered("tier: b"))
		e.refuseBoth(manifest.RuleNetworkPolicy, []string{"guard would lose these pods", "lose 1 of its 1 pod"}, manifestTiered("tier: b"), own("tier: b"))
		e.accept(manifestTiered("tier: c"), own("app: web"))

		e.apply(manifest.Options{AllowServiceOutage: true}, "1 changed", own("tier: back"))
		e.refuseBoth(manifest.RuleNetworkPolicy, []string{"guard would gain these pods"}, manifestTiered("tier: back"))

		// A policy in another namespace admits these pods by their labels.
		e.patch("other", own(""), `{"spec":{"podSelector":{"matchLabels":{"tier":"none"}}}}`)
		e.c.Kubectl(e, "label", "namespace", e.ns, "team="+e.ns).Success(e)
		other := &manifestEnv{e.T, e.c, e.user, e.c.Namespace(e)}
		other.create("other", manifestPolicy(fmt.Sprintf(`{podSelector: {}, ingress: [
  {from: [{namespaceSelector: {matchLabels: {team: %[1]s}}, podSelector: {matchLabels: {tier: c}}}]},
  {from: [{namespaceSelector: {matchLabels: {team: %[1]s}}, podSelector: {matchLabels: {tier: e}}}]},
  {from: [{namespaceSelector: {matchLabels: {team: %[1]s}}, podSelector: {matchLabels: {db: ok}}}], ports: [{port: 5432}]},
  {from: [{podSelector: {matchLabels: {local: ok}}}]}]}`, e.ns)))
		e.refuseBoth(manifest.RuleNetworkPolicy, []string{other.ns + "/guard would lose these pods in an ingress rule"}, manifestTiered("tier: d"))
		e.accept(manifestTiered("tier: e, local: ok"))
		e.apply(manifest.Options{AllowServiceOutage: true}, "1 changed", manifestTiered("tier: d"))
		e.wantWarning(e.check(manifestTiered("tier: d, db: ok")), manifest.RuleNetworkPolicy, "gain these pods in an ingress rule")
	})
}
