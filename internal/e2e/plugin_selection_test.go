package e2e

import (
	"encoding/base64"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubemeta/kubemeta/internal/e2e/harness"
)

// through returns a config for a proxy that calls before ahead of each request.
func through(t *testing.T, c *harness.Cluster, before func(*http.Request)) *rest.Config {
	target, err := url.Parse(c.Config.Host)
	harness.Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(c.Config)
	harness.Must(t, err)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		before(r)
		r.Header.Del("Authorization")
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return &rest.Config{Host: server.URL, BearerToken: "unused", TLSClientConfig: rest.TLSClientConfig{CAData: ca}}
}

func TestPluginLabelsOnlyWhatIsStillSelected(t *testing.T) {
	t.Parallel()
	c := harness.Newest(t)
	doc := func(env string) string { return manifestConfigMap("c", "  labels: {env: "+env+"}") }
	for name, test := range map[string]struct {
		meddle func(*manifestEnv)
		want   string
		code   int
	}{
		"created again": {func(e *manifestEnv) { e.kubectl(doc(""), "delete"); e.create("other", doc("prod")) }, "{env: prod}", 1},
		"relabelled":    {func(e *manifestEnv) { e.kubectl(doc(""), "label", "--overwrite", "env=prod") }, "{env: prod}", 1},
		"still matches": {func(e *manifestEnv) { e.kubectl(doc(""), "label", "a=b") }, "{env: test, a: b, purge: now}", 0},
	} {
		t.Run(name, func(t *testing.T) {
			e := newManifestEnv(t, c)
			e.create("other", doc("test"))
			var once sync.Once
			config := through(t, c, func(r *http.Request) {
				if r.Method == http.MethodPatch {
					once.Do(func() { test.meddle(e) })
				}
			})
			pluginAs(t, &harness.User{Kubeconfig: harness.Kubeconfig(t, config)}).expect(test.code, "label", "cm", "-n", e.ns, "-l", "env=test", "purge=now")
			e.wantField(doc(""), "metadata.labels", test.want)
		})
	}
}

func TestAllProgramsTakeAnOIDCKubeconfig(t *testing.T) {
	t.Parallel()
	c := harness.Private(t, harness.Options{NoAudit: true})
	c.CreateNode(t, harness.Node("node-1"))
	// The token is far from expiry, so the issuer is never asked.
	token := "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp":9999999999}`)) + ".c2ln"
	var sent atomic.Int32
	path := harness.Kubeconfig(t, through(t, c, func(r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer "+token {
			sent.Add(1)
		}
	}))
	kubeconfig, err := clientcmd.LoadFromFile(path)
	harness.Must(t, err)
	kubeconfig.AuthInfos["test"] = &clientcmdapi.AuthInfo{AuthProvider: &clientcmdapi.AuthProviderConfig{
		Name: "oidc", Config: map[string]string{"client-id": "test", "id-token": token, "idp-issuer-url": "https://" + harness.FreeAddr(t)},
	}}
	harness.Must(t, clientcmd.WriteToFile(*kubeconfig, path))
	for program, args := range map[string][]string{
		"kubectl-meta":     {"get", "nodes", "--cache-dir", t.TempDir()},
		"node-agent":       {"--once", "--node-name", "node-1"},
		"label-controller": {"--once", "--config", harness.File(t, "rules.yaml", "rules: []")},
	} {
		harness.Run(t, harness.Build(t, program), append(args, "--kubeconfig", path)...).Success(t)
		if sent.Swap(0) == 0 {
			t.Errorf("%s did not send the token", program)
		}
	}
}
