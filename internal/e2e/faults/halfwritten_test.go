package faults

import (
	"testing"
	"time"

	"github.com/kubemeta/kubemeta/internal/e2e/harness"
)

// The first half is valid, has the brake off, taints every Node and gives no label.
const (
	firstHalf = `confirm: ["*"]
allow: [` + domain + `/gpu]
rules:
- name: gpus
  taints: ["` + domain + `/gpu:NoExecute"]
`
	secondHalf = "  match: " + pool + "=gpu\n"
)

func TestHalfWrittenConfigChangesNothing(t *testing.T) {
	t.Parallel()
	for name, meanwhile := range map[string]func(*replica){"running": func(*replica) {}, "starting": (*replica).restart} {
		parallel(t, name, func(t *testing.T) {
			s := newScene(t, harness.Newest(t))
			s.grow(5)
			r := s.replica(controller, rules(giving("racks", blue, standard)))
			s.converge(standard)

			patches, wanted := len(s.proxy.seen(patch)), standard.with(row, "r1")
			r.rewrite(firstHalf, secondHalf+giving("racks", blue, wanted), func() { meanwhile(r) })
			s.converge(wanted) // The watcher minds any taint, and any label that is lost.
			s.proxy.atMost(patches+len(s.nodes), patch)
		})
	}
}

func TestHalfWrittenAgentConfigChangesNothing(t *testing.T) {
	t.Parallel()
	s := newScene(t, harness.Newest(t))
	r := s.replica(agent, "labels: "+toJSON(standard), "--node-name", s.node, "--host-root", newHost(t))
	s.converge(standard)
	r.rewrite("labels:\n  "+row+": r1\n", "  "+rack+": b12\n  "+hall+": north\n", func() {})
	harness.Must(t, s.holds(standard))
	s.converge(standard.with(row, "r1"))
}

// No reload follows here, since the file ends up as the controller first read it.
func TestConfigRewrittenUnchangedAtTheStart(t *testing.T) {
	t.Parallel()
	s := newScene(t, harness.Newest(t))
	r := s.replica(controller, rules(giving("racks", blue, standard.with(row, "r1"))))
	s.converge(standard.with(row, "r1"))
	r.Kill()

	config := rules(giving("racks", blue, standard)) + confirming(row)
	r.swap(config)
	r.restart()
	r.logs("in sync")
	r.rewrite("", config, func() {})
	s.converge(standard)
}

func TestSwappedAndRejectedConfigs(t *testing.T) {
	t.Parallel()
	for _, p := range daemons {
		parallel(t, p.name, func(t *testing.T) {
			s := newScene(t, harness.Newest(t))
			config, flags := func(wanted labels) string { return rules(giving("racks", blue, wanted)) }, []string(nil)
			if p.name == agent.name {
				config = func(wanted labels) string { return "labels: " + toJSON(wanted) + "\n" }
				flags = []string{"--node-name", s.node, "--host-root", newHost(t)}
			}
			r := s.replica(p, config(standard), flags...)
			s.converge(standard)
			r.measures("kubemeta_config_rejected", "0")

			wanted := standard.with(row, "r1")
			r.swap(config(wanted) + "colour: red\n")
			r.measures("kubemeta_config_rejected", "1")
			s.hasEvent("ConfigRejected", "colour")
			harness.Must(t, s.holds(standard))

			start := time.Now()
			r.swap(config(wanted))
			r.measures("kubemeta_config_rejected", "0")
			if took := time.Since(start); took > 3*time.Second { // which leaves room for a busy machine
				t.Errorf("the swap was read after %v, like a write in place", took)
			}
			s.converge(wanted)
			t.Logf("the swap took effect after %v", time.Since(start).Round(time.Millisecond))
		})
	}
}
