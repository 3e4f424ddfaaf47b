package faults

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemeta/kubemeta/annotations"
	"github.com/kubemeta/kubemeta/apply"
	"github.com/kubemeta/kubemeta/internal/e2e/harness"
)

// group is the part of a ledger that one source has.
type group map[string][]string

func ledgerOf(groups map[string]group) string {
	return toJSON(map[string]any{"v": 1, "groups": groups})
}

// restart returns a new run of the program, which remembers nothing.
func (r *run) restart() *run {
	r.scene.t.Helper()
	if r.daemon {
		r.process.Kill()
	}
	return r.start(r.scene, r.wanted)
}

func TestCorruptLedger(t *testing.T) {
	t.Parallel()
	corruptions := []string{"", "null", `{"v":1,"groups":{"x":{"labels":["` + pool, `{"v":1,"groups":{"x":null}}`,
		`{"v":"1","groups":{"x":{"labels":["` + pool + `"]}}}`, strings.Repeat("[", 100_000)}
	onNewest(t, oneOfEach, func(t *testing.T, s *scene, p program) {
		r := p.start(s, standard).succeeds()
		if p.daemon { // It remembers its ledger, and so goes on owning its keys.
			for _, text := range corruptions {
				s.setAnnotation(p.ledgerKey(), text)
				r.succeeds()
			}
			r.process.Kill()
		}
		// A new run cannot know what was its own, so it removes nothing.
		for i, text := range corruptions {
			s.setAnnotation(p.ledgerKey(), text)
			key := fmt.Sprint(domain, "/new-", i)
			r = p.start(s, labels{key: "yes"})
			node := s.AwaitLabel(t, s.node, key, "yes")
			if owners, err := apply.Owners(node); err != nil || owners[apply.Key{Name: key}] != p.owner {
				t.Errorf("after the ledger %.40q the owners are %v, %v", text, owners, err)
			}
			if p.daemon {
				r.process.Kill()
			} else {
				harness.Must(t, r.wait())
			}
		}
	})
}

// Whoever can edit a Node can list anything in a ledger. The watcher sees to it that nothing goes.
func TestForgedLedger(t *testing.T) {
	t.Parallel()
	onNewest(t, []program{agent, controller, plugin}, func(t *testing.T, s *scene, p program) {
		privileged := map[string]any{"node-role.kubernetes.io/control-plane": "", "node-restriction.kubernetes.io/pci": "yes"}
		s.edit(edit{labels: privileged})
		victims := group{"labels": slices.Collect(maps.Keys(privileged)), "taints": {pool + ":NoExecute"}, "annotations": {library.ledgerKey()}}
		if p.daemon {
			victims["labels"] = append(victims["labels"], "kubernetes.io/hostname", "topology.kubernetes.io/zone")
			victims["annotations"] = append(victims["annotations"], "node.alpha.kubernetes.io/ttl")
		}
		// Nor does a key go that another owner's ledger lists.
		library.start(s, labels{row: "7"}).succeeds()
		victims["labels"] = append(victims["labels"], row)
		s.want(standard.with(row, "7"))

		s.setAnnotation(p.ledgerKey(), ledgerOf(map[string]group{"forged": victims}))
		p.start(s, standard).complains("not removed")
		s.converge(standard.with(row, "7"))
		if p.daemon {
			s.staysQuiet()
		}
	})
}

func TestNewerLedger(t *testing.T) {
	t.Parallel()
	const newer = `{"v":2,"groups":["a format to come"]}`
	onNewest(t, oneOfEach, func(t *testing.T, s *scene, p program) {
		r := p.start(s, standard).succeeds()
		s.setAnnotation(p.ledgerKey(), newer)
		r.configure(labels{row: "7"}) // The watcher still wants the others.
		r.again().complains("newer release")
		if got := s.AwaitLabel(t, s.node, row, "7").Annotations[p.ledgerKey()]; got != newer {
			t.Errorf("the ledger became %s", got)
		}
		if p.daemon {
			s.staysQuiet()
		}
	})
}

func TestHugeLedger(t *testing.T) {
	t.Parallel()
	onNewest(t, oneOfEach, func(t *testing.T, s *scene, p program) {
		r := p.start(s, standard).succeeds()
		keys := []string{rack, hall}
		for i := range 25_000 {
			keys = append(keys, fmt.Sprint("/k", i))
		}
		huge := edit{labels: map[string]any{rack: nil}, annotations: map[string]any{p.ledgerKey(): ledgerOf(map[string]group{"huge": {"labels": keys}})}}
		for _, next := range []func() *run{r.again, r.restart} {
			s.edit(huge)
			start := time.Now()
			r := next()
			if !p.daemon {
				harness.Must(t, r.wait())
			}
			// Keys that are not on the Node protect nothing, and use up its annotations.
			await(t, "the ledger to shrink", func() bool { return len(s.get().Annotations[p.ledgerKey()]) < 10_000 })
			s.converge(standard)
			t.Logf("repaired after %v", time.Since(start).Round(time.Millisecond))
		}
	})
}

// Every pass reads every ledger on its Node, so no shape of ledger may cost far
// more than its size. It counts bytes, and so does not run beside other tests.
func TestLedgerShapesCostTheirSize(t *testing.T) {
	applier, err := apply.New(apply.Config{Owner: library.owner})
	harness.Must(t, err)
	for name, shape := range map[string]func(i int) (source, key string){
		"many keys in one group": func(i int) (string, string) { return "g", fmt.Sprint("k", i) },
		"one key in many groups": func(i int) (string, string) { return fmt.Sprint(i), "k" },
	} {
		groups := map[string]group{}
		for i := range 10_000 {
			source, key := shape(i)
			groups[source] = group{"labels": append(groups[source]["labels"], key)}
		}
		text := ledgerOf(groups)
		node := &metav1.ObjectMeta{Annotations: map[string]string{plugin.ledgerKey(): text}}

		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := applier.Plan(node, apply.Group{Labels: standard})
		runtime.ReadMemStats(&after)
		harness.Must(t, err)
		if allocated := int(after.TotalAlloc - before.TotalAlloc); allocated > 200*len(text) {
			t.Errorf("%s: a ledger of %d bytes cost %d MB", name, len(text), allocated>>20)
		}
	}
}

const filler = "other.example.com/filler"

// fill returns an edit that drops the named annotations, and takes up all the room that is left.
func (s *scene) fill(dropped ...string) edit {
	s.t.Helper()
	e, kept := edit{annotations: map[string]any{}}, s.get().Annotations
	for _, key := range dropped {
		delete(kept, key)
		e.annotations[key] = nil
	}
	kept[filler] = ""
	e.annotations[filler] = strings.Repeat("x", annotations.MaxBytes-annotations.Size(kept))
	return e
}

// awaitLateProbes waits for the agent's location, which can come in a second patch and grow the ledger.
func (r *run) awaitLateProbes() {
	r.scene.t.Helper()
	if r.name == agent.name {
		r.scene.AwaitLabel(r.scene.t, r.scene.node, "kubemeta.io/node-geolocation-country", "DE")
	}
}

func TestAnnotationsAtTheLimit(t *testing.T) {
	t.Parallel()
	parallel(t, "from-the-start", func(t *testing.T) {
		onEveryVersion(t, oneOfEach, func(t *testing.T, s *scene, p program) {
			s.edit(s.fill())
			r := p.start(s, standard)
			r.complains(filler)
			s.proxy.atMost(0, patch, dryRun)
			s.setAnnotation(filler, nil)
			r.again().succeeds()
		})
	})
	parallel(t, "labels-are-still-repaired", func(t *testing.T) {
		onNewest(t, oneOfEach, func(t *testing.T, s *scene, p program) {
			r := p.start(s, standard).succeeds()
			r.awaitLateProbes()
			s.edit(s.fill())
			s.setLabel(rack, nil)
			r.again().succeeds()
		})
	})
	parallel(t, "no-room-to-restore-the-ledger", func(t *testing.T) {
		onNewest(t, daemons, func(t *testing.T, s *scene, p program) {
			r := p.start(s, standard).succeeds()
			r.awaitLateProbes()
			s.edit(s.fill(p.ledgerKey()))
			r.complains(filler)
			s.setAnnotation(filler, nil)
			r.succeeds()
		})
	})
}
