package e2e

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	certutil "k8s.io/client-go/util/cert"

	"github.com/kubemeta/kubemeta/apply/manifest"
	"github.com/kubemeta/kubemeta/internal/e2e/harness"
)

// brokenWebhook returns a configuration for the test's namespace whose server
// closes every connection, unless a Service is named.
func (e *manifestEnv) brokenWebhook(clientConfig string) string {
	if clientConfig == "" {
		server := httptest.NewUnstartedServer(nil)
		server.Config.ConnState = func(c net.Conn, _ http.ConnState) { c.Close() }
		server.Start()
		e.Cleanup(server.Close)
		clientConfig = fmt.Sprintf("{url: 'https://%s'}", server.Listener.Addr())
	}
	e.c.Kubectl(e, "label", "namespace", e.ns, "policy="+e.ns).Success(e)
	return regexp.MustCompile(`clientConfig: .*`).ReplaceAllLiteralString(e.webhook("configmaps"), "clientConfig: "+clientConfig) + "\n  failurePolicy: Fail"
}

func (e *manifestEnv) awaitWebhookFailure() {
	harness.Eventually(e, func() error {
		_, err := e.client(e.user.Config, manifest.Options{DryRun: true}).Apply(e.Context(), e.load(manifestConfigMap("probe", "")))
		if !strings.Contains(fmt.Sprint(err), "failed calling webhook") {
			return fmt.Errorf("the webhook is not in force: %v", err)
		}
		return nil
	})
}

func TestManifestRepairsABrokenWebhook(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		hook, settings := e.brokenWebhook(""), manifestConfigMap("c", "data: {a: b}")
		repaired := strings.Replace(hook, "Fail", "Ignore", 1)
		e.apply(manifest.Options{}, "2 created", settings, hook)
		e.awaitWebhookFailure()

		report := e.apply(manifest.Options{}, "1 created, 0 changed, 1 unchanged", settings, manifestSecret(""))
		e.wantWarning(report.Findings(), manifest.RuleServer, "is unchanged", "failed calling webhook")
		e.refuse(manifest.Options{}, manifest.RuleServer, []string{"failed calling webhook"}, manifestConfigMap("c", "data: {a: c}"), manifestSecret("stringData: {a: b}"))
		e.refuse(manifest.Options{}, manifest.RuleServer, []string{"failed calling webhook"}, manifestConfigMap("c", ""), manifestSecret("stringData: {a: b}"))

		strict := manifest.Options{WarningsAsErrors: true}
		e.apply(manifest.Options{DryRun: true, WarningsAsErrors: true}, "1 changed, 1 unchanged", settings, repaired)
		e.apply(strict, "1 changed, 1 unchanged", settings, repaired)
		e.apply(strict, "1 changed", hook)
		e.awaitWebhookFailure()
		e.apply(strict, "2 changed", manifestConfigMap("c", "data: {a: c}"), repaired)
	})
}

func TestManifestRepairsAWebhooksService(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		certificate, key, err := certutil.GenerateSelfSignedCertKey("hook."+e.ns+".svc", nil, nil)
		harness.Must(e, err)
		pair, err := tls.X509KeyPair(certificate, key)
		harness.Must(e, err)
		server := httptest.NewUnstartedServer(http.HandlerFunc(reviewAdmission))
		server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
		server.StartTLS()
		e.Cleanup(server.Close)
		hook := e.brokenWebhook(fmt.Sprintf("{service: {namespace: NS, name: hook, port: %d}, caBundle: %s}", server.Listener.Addr().(*net.TCPAddr).Port, quotedBytes(certificate)))
		e.apply(manifest.Options{}, "1 created", hook)
		e.awaitWebhookFailure()

		service := "apiVersion: v1\nkind: Service\nmetadata: {name: hook}\nspec: {type: ExternalName, externalName: localhost}"
		e.apply(manifest.Options{}, "2 created, 0 changed, 1 unchanged", manifestConfigMap("c", ""), hook, service)
	})
}

func TestManifestUnchangedObjectBlocksNothing(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		docs := []string{
			manifestDeployment("env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]\n        resources: {limits: {cpu: 0.5}}"),
			manifestClaims("a: b", "1024Mi"), strings.Replace(manifestService("app: web"), "None", `""`, 1), manifestSecret("stringData: {a: b}"), manifestPolicy("{podSelector: {}, ingress: [{ports: [{port: 80}]}]}"),
			"apiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding\nmetadata: {name: r}\nroleRef: {kind: ClusterRole, name: view}\nsubjects: [{kind: User, name: u}]",
		}
		e.apply(manifest.Options{}, "6 created", docs...)
		// The server takes this by a plain create, but could never apply it.
		repeated := strings.Replace(manifestDeployment("env: [{name: A, value: a}, {name: A, value: b}]"), "{name: web}", "{name: repeated}", 1)
		e.kubectl(repeated, "create")

		e.user = e.c.NewUser(e, harness.Rule("*", "*", "get"), harness.Rule("", "configmaps", "create", "patch"))
		report := e.apply(manifest.Options{}, "1 created, 0 changed, 7 unchanged", append(docs, repeated, manifestConfigMap("c", ""))...)
		if got := report.Findings(); len(got) != 7 {
			e.Errorf("findings = %v, want a warning for each unchanged object", got)
		}

		// Only the server knows this kind's defaults, so it goes last and fails then.
		limits := "apiVersion: v1\nkind: LimitRange\nmetadata: {name: l}\nspec: {limits: [{type: Container, max: {cpu: '1'}}]}"
		e.create("other", limits)
		report, err := e.client(e.user.Config, manifest.Options{}).Apply(e.Context(), e.load(limits, manifestConfigMap("d", "")))
		if got := report.Summary.String(); got != "1 created, 0 changed, 0 unchanged, 1 failed" {
			e.Errorf("%s: %v", got, err)
		}
	})
}

func TestManifestRepairsARepeatedEntryInTheLiveObject(t *testing.T) {
	eachManifestEnv(t, func(e *manifestEnv) {
		e.kubectl(manifestDeployment("env: [{name: A, value: x}, {name: A, value: z}]"), "apply")
		web := manifestDeployment("env: [{name: A, value: z}]")
		if _, err := e.client(e.user.Config, manifest.Options{}).Apply(e.Context(), e.load(web)); err != nil {
			e.wantFinding(err, manifest.RuleInvalid, "the live object, not the manifest", `name="A"`, "kubectl edit deployment.apps/web")
			e.kubectl(web, "patch", "--type=json", "-p", `[{"op":"remove","path":"/spec/template/spec/containers/0/env/0"}]`)
			e.apply(manifest.Options{}, "1 unchanged", web)
		}
		if env := fmt.Sprint(e.get(web).Object["spec"]); !strings.Contains(env, "env:[map[name:A value:z]]") {
			e.Errorf("spec = %s", env)
		}
	})
}
