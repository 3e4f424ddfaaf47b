package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubemeta/kubemeta/apply/manifest"
	"github.com/kubemeta/kubemeta/internal/e2e/harness"
)

// kubectl runs kubectl on a document, as the administrator.
func (e *manifestEnv) kubectl(doc string, args ...string) {
	e.Helper()
	if args[0] == "apply" || args[0] == "create" {
		args = append(args, "--validate=false") // old servers have no OpenAPI 3
	}
	e.c.Kubectl(e, append(args, "-n", e.ns, "-f", harness.File(e, "app.yaml", e.text(doc)))...).Success(e)
}

// plugin runs kubectl-meta on documents, as the test's user.
func (e *manifestEnv) plugin(line string, docs ...string) harness.Result {
	cmd := harness.Command(harness.Build(e, "kubectl-meta"), append(strings.Fields(line), "--kubeconfig", e.user.Kubeconfig, "-n", e.ns, "-f", "-")...)
	cmd.Stdin = strings.NewReader(e.text(docs...))
	return harness.StartCmd(e, cmd).Wait(e)
}

// wantWarning expects one warning and no other finding.
func (e *manifestEnv) wantWarning(findings manifest.Findings, rule manifest.Rule, phrases ...string) {
	e.Helper()
	if len(findings) != 1 || findings[0].Severity != manifest.Warning {
		e.Fatalf("findings = %v, want one warning", findings)
	}
	e.wantFinding(findings[0], rule, phrases...)
}

func manifestSecret(rest string) string {
	return "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n" + rest
}

func TestManifestKeepsOtherPeoplesFields(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		e.c.Kubectl(e, "create", "secret", "generic", "s", "-n", e.ns, "--from-literal=a=x", "--from-literal=b=x").Success(e)
		secret := manifestSecret("stringData: {c: x}")
		e.apply(manifest.Options{}, "1 changed", secret)
		e.wantField(secret, "data", "{a: eA==, b: eA==, c: eA==}")

		// A key of kubectl's can be changed later too, and is then ours to remove.
		e.apply(manifest.Options{}, "1 changed", manifestSecret("stringData: {b: z, c: x}"))
		e.kubectl(manifestSecret("stringData: {later: x}"), "apply", "--server-side")
		e.kubectl(manifestSecret("stringData: {latest: x}"), "apply")
		for _, line := range []string{"apply --dry-run", "apply"} {
			out := e.plugin(line, manifestSecret("")).Success(e)
			if !strings.Contains(out, "  removed data.b\n  removed data.c\n0 created") || !strings.Contains(out, "; 2 fields removed") {
				e.Errorf("%s printed:\n%s", line, out)
			}
		}
		e.wantField(secret, "data", "{a: eA==, later: eA==, latest: eA==}")

		space := "apiVersion: v1\nkind: Namespace\nmetadata: {name: NS-pay"
		e.kubectl(space+", labels: {pod-security.kubernetes.io/enforce: restricted}}", "create")
		e.apply(manifest.Options{}, "1 unchanged", space+"}")
		// That was the first apply, although it has left our manager no field.
		e.kubectl(space+", labels: {later: x}}", "apply")
		before := e.writes()
		e.apply(manifest.Options{}, "1 unchanged", space+"}")
		if n := e.writes() - before; n != 0 {
			e.Errorf("%d writes for an unchanged Namespace", n)
		}
	})
}

func TestManifestInheritsOnce(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		e.create("helm", manifestConfigMap("c", "data: {a: x, b: x}"))
		doc, opts := manifestConfigMap("c", "data: {a: z}"), manifest.Options{Predecessors: []string{"helm"}}
		e.refuse(manifest.Options{}, manifest.RuleConflict, []string{`"helm"`}, doc)
		if r := e.apply(opts, "1 field removed", doc).Results[0]; !slices.Equal(r.Removed, []string{"data.b"}) || r.Findings != nil {
			e.Errorf("result = %+v", r)
		}
		e.patch("helm", doc, `{"data":{"later":"x"}}`)
		e.wantWarning(e.apply(opts, "1 unchanged", doc).Findings(), manifest.RuleKept, `"helm"`, "first apply")
		e.wantField(doc, "data", "{a: z, later: x}")
	})
}

func TestManifestSaysWhatKubectlWouldKeepToo(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		for path, docs := range map[string][2]string{
			"data.b":                                {manifestSecret("stringData: {a: x, b: x}"), manifestSecret("stringData: {a: x}")},
			"spec.template.spec.serviceAccountName": {manifestDeployment("\n      serviceAccountName: admin"), manifestDeployment("")},
		} {
			with, without := docs[0], docs[1]
			e.kubectl(with, "apply")
			e.wantWarning(e.apply(manifest.Options{}, "1 unchanged", without).Findings(), manifest.RuleKept, path, "once with it")
			e.apply(manifest.Options{}, "1 unchanged", with)
			e.apply(manifest.Options{}, "1 changed", without)
			e.wantField(without, path, "null")
		}
	})
}

func TestManifestReplacesWhatCannotStayBesideItsFields(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		releases := []string{
			"livenessProbe: {httpGet: {port: 80}}\n        readinessProbe: {httpGet: {port: 80}}\n        env: [{name: A, value: a}]\n        ports: [{name: web, containerPort: 80}]\n      volumes: [{name: v, configMap: {name: c}}]",
			"livenessProbe: {exec: {command: [x]}}\n        readinessProbe: {httpGet: {port: 80}}\n        env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: k}}}]\n        ports: [{name: web, containerPort: 81}]\n      volumes: [{name: v, emptyDir: {}}]",
			"", // The defaults of the readiness probe are still kubectl's.
		}
		for _, verb := range []string{"create", "apply"} {
			web := func(release int) string {
				return strings.Replace(manifestDeployment(releases[release]), "{name: web}", "{name: "+verb+"}", 1)
			}
			e.kubectl(web(0), verb)
			e.apply(manifest.Options{}, "1 changed", web(1))
			e.wantField(web(1), "spec.template.spec.volumes", "[{name: v, emptyDir: {}}]")
			e.apply(manifest.Options{}, "1 changed", web(2))
			e.wantField(web(2), "spec.template.spec.containers",
				"[{name: web, image: example.com/web, imagePullPolicy: Always, resources: {}, terminationMessagePath: /dev/termination-log, terminationMessagePolicy: File}]")
		}

		service := strings.Replace(manifestService("app: web"), "{port: 80}", "{name: web, port: 7000, protocol: TCP}", 1)
		e.apply(manifest.Options{}, "1 created", service)
		e.kubectl(service, "patch", "-p", `{"spec":{"ports":[{"port":7000,"protocol":"UDP"}]}}`)
		e.refuse(manifest.Options{}, manifest.RuleConflict, []string{`"kubectl-patch"`, "spec.ports", "--force-conflicts"}, service)
		e.apply(manifest.Options{ForceConflicts: true}, "1 changed", service)
		e.wantField(service, "spec.ports", "[{name: web, port: 7000, protocol: TCP, targetPort: 7000}]")
	})
}

func TestManifestKeepsOthersKeysInAnAtomicMap(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		web := func(selector string) string { return manifestDeployment("\n      nodeSelector: {" + selector + "}") }
		e.kubectl(web("zone: a, old: x"), "apply")
		e.kubectl(web(""), "patch", "-p", `{"spec":{"template":{"spec":{"nodeSelector":{"disk":"ssd"}}}}}`)
		for _, zone := range []string{"a", "b", "b", "c"} {
			e.apply(manifest.Options{}, "0 failed", web("zone: "+zone))
			e.wantField(web(""), "spec.template.spec.nodeSelector", "{disk: ssd, zone: "+zone+"}")
		}
		if findings := e.apply(manifest.Options{}, "1 unchanged", web("zone: c")).Findings(); e.c.Minor >= 22 {
			e.wantWarning(findings, manifest.RuleKept, "nodeSelector: keeps disk")
		}
		e.apply(manifest.Options{}, "1 unchanged", web("zone: c, disk: ssd"))
		e.apply(manifest.Options{}, "1 field removed", web("zone: c"))

		// The whole map leaves the manifest.
		e.kubectl(web(""), "delete")
		e.kubectl(web("zone: a"), "apply")
		e.kubectl(web(""), "patch", "-p", `{"spec":{"template":{"spec":{"nodeSelector":{"disk":"ssd"}}}}}`)
		for range 2 {
			e.apply(manifest.Options{}, "0 failed", manifestDeployment(""))
			e.wantField(web(""), "spec.template.spec.nodeSelector", "{disk: ssd}")
		}
	})
}

func TestManifestSaysHowToDropAnothersKeyFromASelector(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		e.accept(manifestTiered("tier: a"), manifestPod("app: web, tier: a", ""))
		e.kubectl(manifestService("app: web, tier: a"), "create")
		docs := []string{manifestTiered("tier: b"), manifestService("app: web")}
		const patch = `{"spec":{"selector":{"tier":null}}}`
		e.refuse(manifest.Options{}, manifest.RuleServiceOutage, []string{"kubectl patch service/web -n " + e.ns + " -p '" + patch}, docs...)
		e.kubectl(docs[1], "patch", "-p", patch)
		e.accept(docs...)
	})
}

func TestManifestKeepsOthersFieldsWhereThereIsNoSchema(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		if e.c.Minor <= 22 {
			e.Skip("this server treats such maps as atomic")
		}
		e.apply(manifest.Options{}, "1 created", manifestCRD("values: {type: object, x-kubernetes-preserve-unknown-fields: true}"))
		for name, first := range map[string]func(string){
			"kubectl": func(doc string) { e.kubectl(doc, "apply") },
			"ours":    func(doc string) { e.apply(manifest.Options{}, "1 created", doc) },
		} {
			widget := func(values string) string {
				return strings.Replace(manifestWidget("values: {"+values+"}"), "{name: w}", "{name: "+name+"}", 1)
			}
			first(widget("db: {host: h}, b: 1"))
			e.patch("other", widget(""), `{"spec":{"values":{"db":{"tls":true}}}}`)
			e.apply(manifest.Options{}, "1 field removed", widget("b: 1"))
			e.wantField(widget(""), "spec.values", "{b: 1, db: {tls: true}}")
		}
	})
}

func TestManifestReportsWhatLeavesAnAtomicList(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		web := func(args, tolerations string) string {
			return manifestDeployment("args: [" + args + "]\n      tolerations: [" + tolerations + "]")
		}
		e.apply(manifest.Options{}, "1 created", web("v1, x1, z", "{key: a, value: a}, {key: b, value: b, effect: NoSchedule}"))
		got := e.apply(manifest.Options{}, "1 changed", web("v2, x2", "{key: b, value: c}")).Results[0].Removed
		const pod = "spec.template.spec."
		if want := []string{pod + "containers[name=web].args[2]", pod + "tolerations[0]", pod + "tolerations[1].effect"}; !slices.Equal(got, want) {
			e.Errorf("removed %q, want %q", got, want)
		}
	})
}
