package faults

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/kubemeta/kubemeta/apply"
	"github.com/kubemeta/kubemeta/apply/nodesync"
	"github.com/kubemeta/kubemeta/internal/e2e/harness"
	"github.com/kubemeta/kubemeta/probe"
)

const (
	aisle = domain + "/aisle" // of every Node
	fast  = domain + "/fast"  // of the Node whose agent finds a link
)

// A mix is a controller, and an agent on the first Node, to which faults happen.
type mix struct {
	*scene
	random     *rand.Rand
	controller *replica
	agent      *embedded
	host       string
	edition    int // of the config, which shows in the label row
}

// config returns the next edition in two halves. The first is valid, and gives only row.
func (m *mix) config(match string) (first, rest string) {
	m.edition++
	return rules(giving("rows", blue, labels{row: fmt.Sprint(m.edition)})),
		giving("aisles", match, labels{aisle: "a1"}) + giving("links", match+",kubemeta.io/node-nic-speed-mbps>1000", labels{fast: "yes"})
}

func (m *mix) whole(match string) string {
	first, rest := m.config(match)
	return first + rest
}

func (m *mix) startAgent() {
	off := map[string]bool{"location": false, "performance": false, "latency": false, "bandwidth": false}
	m.agent = m.embed(nodesync.Options{HostRoot: m.host, Config: nodesync.Config{Builtin: &probe.Config{Probes: off}}})
}

func (m *mix) setLinkSpeed(mbps string) {
	path := filepath.Join(m.host, "sys/class/net/eth0/speed")
	harness.Must(m.t, os.WriteFile(path+".new", []byte(mbps), 0o600))
	harness.Must(m.t, os.Rename(path+".new", path))
}

// pause also lets restarts and reloads fall inside another fault.
func (m *mix) pause() {
	time.Sleep(time.Duration(m.random.IntN(500)) * time.Millisecond)
	switch m.random.IntN(4) {
	case 0:
		m.controller.restart()
	case 1:
		m.agent.stop()
		m.startAgent()
	}
	time.Sleep(time.Duration(m.random.IntN(500)) * time.Millisecond)
}

func (m *mix) awaitEdition() { m.counts(fmt.Sprint(row, "=", m.edition), len(m.nodes)) }

var mixedFaults = map[string]func(*mix){
	"a typo": func(m *mix) {
		m.controller.swap(m.whole(typo))
		m.awaitEdition()
	},
	"a half-written file": func(m *mix) {
		first, rest := m.config(blue)
		m.controller.rewrite(confirming("*")+first, rest, m.pause)
	},
	"an overlap": func(m *mix) {
		older := m.controller
		m.controller = m.replica(controller, m.whole([]string{blue, typo}[m.random.IntN(2)]))
		m.controller.logs("in sync") // Its edition may not win: the other may have a reload to come.
		m.pause()
		if m.random.IntN(2) == 0 { // The rollout is undone.
			older, m.controller = m.controller, older
		}
		older.Kill()
	},
	"a restart": func(m *mix) { m.controller.restart() },
	"a link flap": func(m *mix) {
		m.setLinkSpeed("-1")
		m.agent.await(m.t, "the agent to see it", func(r apply.Report) bool { return len(r.Holds) > 0 })
		m.pause()
		m.setLinkSpeed("25000")
		m.agent.await(m.t, "the link to be back", func(r apply.Report) bool { return len(r.Holds) == 0 })
	},
}

func TestMixedFaultsLoseNoLabel(t *testing.T) {
	t.Parallel()
	for seed := range uint64(shortOrLong(2, 12)) {
		parallel(t, fmt.Sprint("seed-", seed), func(t *testing.T) {
			m := &mix{scene: newScene(t, harness.Newest(t)), random: rand.New(rand.NewPCG(seed, 0)), host: newHost(t)}
			m.grow(8)
			// The watcher fails the test if one of these, or a probed label, is ever lost.
			wanted := standard.with(aisle, "a1").with(fast, "yes")
			m.want(wanted)
			harness.Must(t, os.MkdirAll(filepath.Join(m.host, "sys/class/net/eth0/device"), 0o700))
			m.setLinkSpeed("25000")
			m.startAgent()
			m.controller = m.replica(controller, m.whole(blue))
			isComplete := func() {
				m.awaitEdition()
				m.counts(aisle, len(m.nodes))
				harness.Eventually(t, func() error { return wanted.check(m.get()) })
			}
			isComplete()

			names := slices.Repeat(slices.Sorted(maps.Keys(mixedFaults)), shortOrLong(3, 10))
			m.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
			t.Logf("the faults are: %q", names)
			for _, name := range names {
				mixedFaults[name](m)
				m.pause()
			}
			m.controller.swap(m.whole(blue))
			isComplete()
			m.controller.measures(heldNodes)
		})
	}
}
