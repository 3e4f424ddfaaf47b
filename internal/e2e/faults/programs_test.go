package faults

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/kubemeta/kubemeta/apply"
	"github.com/kubemeta/kubemeta/internal/e2e/harness"
	"github.com/kubemeta/kubemeta/retry"
)

// A program is one way of getting labels onto a scene's Nodes.
type program struct {
	name   string
	binary string // empty for the library
	flags  []string
	owner  string
	daemon bool
}

var (
	agent          = program{"agent", "node-agent", nil, "kubemeta.io/agent", true}
	agentOnce      = program{"agent-once", "node-agent", []string{"--once"}, agent.owner, false}
	agentRelease   = program{"agent-release", "node-agent", []string{"--release"}, agent.owner, false}
	controller     = program{"controller", "label-controller", nil, "kubemeta.io/controller", true}
	controllerOnce = program{"controller-once", "label-controller", []string{"--once"}, controller.owner, false}
	plugin         = program{"plugin", "kubectl-meta", []string{"--wait=2m"}, domain + "/plugin", false}
	pluginAll      = program{"plugin-all", "kubectl-meta", []string{"--all"}, plugin.owner, false}
	library        = program{name: "library", owner: domain + "/library"}

	daemons     = []program{agent, controller}
	oneShots    = []program{agentOnce, controllerOnce, plugin, pluginAll, library}
	allPrograms = slices.Concat(daemons, oneShots)
	// oneOfEach is for faults that are met on the write path, which the modes of a program share.
	oneOfEach = []program{agent, controller, plugin, library}
)

func (p program) ledgerKey() string { return p.owner + ".kubemeta-ledger" }

// A run is a program that has been started.
type run struct {
	program
	scene   *scene
	wanted  labels
	config  string
	process *harness.Process // nil for the library
	result  chan error       // the library's
}

// start runs the program, so that the scene's Nodes get the wanted labels and lose its others.
func (p program) start(s *scene, wanted labels, flags ...string) *run {
	t := s.t
	t.Helper()
	r := &run{program: p, scene: s, wanted: wanted, config: harness.File(t, "config.yaml", "")}
	r.configure(wanted)
	var args []string
	switch p.binary {
	case "":
		r.result = make(chan error, 1)
		go func() { r.result <- p.apply(t.Context(), s, wanted) }()
		return r
	case agent.binary:
		args = []string{"--config", r.config, "--node-name", s.node, "--host-root", newHost(t)}
	case controller.binary:
		args = []string{"--config", r.config}
	case plugin.binary:
		args = []string{"label", "nodes", "--owner", p.owner}
		if p.name == plugin.name {
			args = append(args, s.node)
		}
		for key, value := range wanted {
			args = append(args, key+"="+value)
		}
	}
	args = slices.Concat(args, []string{"--kubeconfig", harness.Kubeconfig(t, s.server)}, p.flags, flags)
	r.process = harness.Start(t, harness.Build(t, p.binary), args...)
	return r
}

// apply calls the library as a careful user would.
func (p program) apply(ctx context.Context, s *scene, wanted labels) error {
	applier, err := apply.New(apply.Config{Owner: p.owner, Wait: &retry.Policy{If: retry.Any(retry.Missing, retry.Transient)}})
	if err != nil {
		return err
	}
	config := *s.server
	config.Proxy = noProxy // which also gives it a connection of its own
	client, err := kubernetes.NewForConfig(&config)
	if err != nil {
		return err
	}
	group := apply.Group{Source: "test", Labels: wanted}
	if s.gated {
		group.Lift = []string{gate.Key}
	}
	_, err = applier.Apply(ctx, apply.Typed(client.CoreV1().Nodes(), s.node), group)
	return err
}

func noProxy(*http.Request) (*url.URL, error) { return nil, nil }

// configure swaps the config file in one step, as a ConfigMap volume does. It confirms
// that the labels which the scene's controllers gave earlier may go.
func (r *run) configure(wanted labels) {
	s := r.scene
	s.t.Helper()
	config := map[string]any{"labels": wanted}
	if r.binary == controller.binary {
		config = map[string]any{"rules": []any{map[string]any{"name": "blue", "match": s.selector() + "," + pool + "=blue", "labels": wanted}}}
		maps.Copy(s.given, wanted)
		config["confirm"] = slices.DeleteFunc(slices.Sorted(maps.Keys(s.given)), func(key string) bool { return wanted[key] != "" })
	}
	if s.gated {
		config["startupTaint"] = gate.Key
	}
	harness.Must(s.t, os.WriteFile(r.config+".new", []byte(toJSON(config)), 0o600))
	// A program that starts on a fresh file first waits to see that it is whole.
	harness.Must(s.t, os.Chtimes(r.config+".new", time.Time{}, time.Now().Add(-time.Minute)))
	harness.Must(s.t, os.Rename(r.config+".new", r.config))
	r.wanted = wanted
}

// wait returns the failure, if any, of a program that ends by itself.
func (r *run) wait() error {
	t := r.scene.t
	t.Helper()
	if r.process == nil {
		return <-r.result
	}
	result := r.process.Wait(t)
	if result.Code == 0 {
		return nil
	}
	if result.Code != 1 {
		t.Errorf("a failure must have exit status 1, not: %v", result)
	}
	return errors.New(result.Stderr)
}

// succeeds checks that the program gets its labels onto the Nodes, and that a daemon lives on.
func (r *run) succeeds() *run {
	s := r.scene
	s.t.Helper()
	if !r.daemon {
		harness.Must(s.t, r.wait())
		harness.Must(s.t, s.holds(r.wanted))
		return r
	}
	s.converge(r.wanted)
	if !r.process.Running() {
		s.t.Fatalf("%s has ended", r.name)
	}
	return r
}

// complains checks that a daemon logs text, or that any other program fails with it.
func (r *run) complains(text string) {
	t := r.scene.t
	t.Helper()
	if r.daemon {
		await(t, "a log line with "+text, func() bool { return strings.Contains(r.process.Stderr(), text) })
	} else if err := r.wait(); err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("%s ended with the error %v, want one with %q", r.name, err, text)
	}
}

// again returns a run that is at work: r itself if it is a daemon, and otherwise a new one.
func (r *run) again() *run {
	r.scene.t.Helper()
	if r.daemon {
		return r
	}
	return r.start(r.scene, r.wanted)
}

// newHost returns the root of a small host on which every default probe answers.
func newHost(t *testing.T) string {
	t.Helper()
	root := t.TempDir()
	for name, content := range map[string]string{
		"etc/os-release":                "ID=debian\nVERSION_ID=12\n",
		"proc/1/net/route":              "Iface\tDestination\tGateway\tFlags\tRefCnt\tUse\tMetric\tMask\n",
		"proc/cpuinfo":                  "processor\t: 0\nvendor_id\t: GenuineIntel\nmodel name\t: Intel(R) Xeon(R) Gold 6130 CPU @ 2.10GHz\nflags\t\t: sse2 avx\n\n",
		"proc/meminfo":                  "MemTotal: 16384000 kB\nSwapTotal: 0 kB\n",
		"proc/stat":                     "btime 1700000000\n",
		"proc/sys/kernel/osrelease":     "6.1.0-28-amd64\n",
		"sys/class/dmi/id/product_name": "PowerEdge R640\n",
		"sys/class/dmi/id/sys_vendor":   "Dell Inc.\n",
		"sys/class/net/lo/type":         "772\n",
		"sys/devices/system/cpu/online": "0\n",
		"sys/devices/system/cpu/cpu0/topology/core_siblings_list":   "0\n",
		"sys/devices/system/cpu/cpu0/topology/thread_siblings_list": "0\n",
	} {
		path := filepath.Join(root, name)
		harness.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		harness.Must(t, os.WriteFile(path, []byte(content), 0o600))
	}
	return root
}
