// Package monitor turns the reports of a nodesync or fleet loop into Prometheus
// metrics and health endpoints.
package monitor

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubemeta/kubemeta/apply"
)

// A Monitor follows one loop.
type Monitor struct {
	mu                             sync.Mutex
	holds                          map[string][]apply.Hold // by Node, with "" for the loop
	configRejected                 bool
	fault                          error
	ok, refused, failed            int
	writes, conflicts              int
	lastSuccess                    int64
	held, gated, contested, denied tally
}

// New returns a Monitor that is not ready until its loop says so.
func New() *Monitor {
	return &Monitor{fault: errors.New("starting"), holds: map[string][]apply.Hold{}, held: tally{}, gated: tally{}, contested: tally{}, denied: tally{}}
}

// Observe takes a report. Pass it as a loop's OnReport.
func (m *Monitor) Observe(r apply.Report) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r.Node == "" {
		m.fault, m.configRejected, m.holds[""] = r.Err, r.ConfigErr != nil, r.Holds
		return
	}
	m.conflicts += r.Result.Conflicts
	m.writes += count(r.Result.Patched)
	switch {
	case r.Gone:
	case r.Result.Object == nil:
		m.failed++
		return // nothing new is known of the Node
	case r.Err != nil:
		m.refused++
	default:
		m.ok++
		m.lastSuccess = time.Now().Unix()
	}
	m.gated.set(r.Node, count(r.Gate != ""))
	m.contested.set(r.Node, count(r.Contested))
	m.denied.set(r.Node, len(r.Result.Refused))
	m.held.set(r.Node, len(r.Unknown))
	delete(m.holds, r.Node)
	if len(r.Holds) > 0 {
		m.holds[r.Node] = r.Holds
	}
}

// Ready returns nil while the loop is in sync with the cluster, and otherwise why it is not.
func (m *Monitor) Ready() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.fault
}

// Handler serves /metrics, /readyz and /healthz. The last does not depend on the
// API server, since restarting every agent would not end an outage.
func (m *Monitor) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		_, _ = w.Write(m.metrics())
	})
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if m.Ready() != nil {
			// The reason is in the log: this endpoint is open to the cluster.
			http.Error(w, "not in sync with the API server", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	return mux
}

// metrics writes Prometheus's text format. The client library would add
// 2 MiB to every agent's memory.
func (m *Monitor) metrics() (page []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	describe := func(kind, name, help string) {
		page = fmt.Appendf(page, "# HELP kubemeta_%s %s\n# TYPE kubemeta_%[1]s %[3]s\n", name, help, kind)
	}
	sample := func(series string, value any) { page = fmt.Appendf(page, "kubemeta_%s %d\n", series, value) }
	metric := func(kind, name, help string, value any) {
		describe(kind, name, help)
		sample(name, value)
	}
	describe("counter", "syncs_total", "Passes over a Node, by outcome: ok, refused or failed.")
	sample(`syncs_total{outcome="ok"}`, m.ok)
	sample(`syncs_total{outcome="refused"}`, m.refused)
	sample(`syncs_total{outcome="failed"}`, m.failed)
	metric("counter", "writes_total", "Patches that the server accepted.", m.writes)
	metric("counter", "conflicts_total", "Patches that lost a race and were planned again.", m.conflicts)
	metric("gauge", "last_success_timestamp_seconds", "When a pass last left its Node as wanted.", m.lastSuccess)
	metric("gauge", "in_sync", "1 while the loop follows the cluster.", count(m.fault == nil))
	metric("gauge", "held_probes", "Probes that are unknown, and whose keys are held.", m.held.sum())
	metric("gauge", "gated_nodes", "Nodes that still have the startup taint.", m.gated.sum())
	metric("gauge", "contested_nodes", "Nodes where another writer keeps undoing changes.", m.contested.sum())
	metric("gauge", "refused_keys", "Keys that are not as wanted because they were refused.", m.denied.sum())
	metric("gauge", "config_rejected", "1 while a changed config file is rejected, and the last good one is in force.", count(m.configRejected))
	describe("gauge", "held_nodes", "Nodes on which a key is held, with the line of the configuration that would let it go.")
	held, escape := map[string]int{}, strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	for _, holds := range m.holds {
		for _, h := range holds {
			held[fmt.Sprintf(`held_nodes{confirm="%s",key="%s",kind="%s"}`, escape(h.Confirm), escape(h.Key.Name), h.Key.Kind)] += h.Nodes
		}
	}
	for _, series := range slices.Sorted(maps.Keys(held)) {
		sample(series, held[series])
	}
	return page
}

// A tally holds a number for each Node where it is not zero.
type tally map[string]int

func (t tally) set(node string, n int) {
	t[node] = n
	if n == 0 {
		delete(t, node)
	}
}

func (t tally) sum() (total int) {
	for _, n := range t {
		total += n
	}
	return total
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}
