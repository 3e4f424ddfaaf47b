package faults

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubemeta/kubemeta/internal/e2e/harness"
)

// A patch gets through only if it and its read fit between two writes of the
// status. That takes a server with time to spare, so this does not run beside other tests.
func TestStatusWrittenEvery20ms(t *testing.T) {
	eachVersion(t, func(t *testing.T, c *harness.Cluster) {
		for _, p := range oneOfEach {
			t.Run(p.name, func(t *testing.T) {
				s := newScene(t, c)
				stop := s.churn()
				r := p.start(s, standard).succeeds()
				rounds := shortOrLong(3, 20)
				for range rounds {
					s.edit(edit{labels: map[string]any{rack: nil, hall: "drifted"}})
					r.again().succeeds()
				}
				stop()
				accepted := s.proxy.answered(patch, http.StatusOK)
				t.Logf("%d patches accepted, %d conflicts", accepted, s.proxy.answered(patch, http.StatusConflict))
				if accepted > rounds+3 { // The agent's probes can answer apart.
					t.Errorf("%d patches for %d repairs", accepted, rounds)
				}
			})
		}
	})
}

// A merge patch replaces the whole list of taints, so this is where one could be lost.
func TestTaintsChangeDuringAWrite(t *testing.T) {
	t.Parallel()
	onEveryVersion(t, []program{agent, agentOnce, controller, controllerOnce, library}, func(t *testing.T, s *scene, p program) {
		s.useGate()
		taints := s.get().Spec.Taints
		arrived, release := s.proxy.hold(patch)
		r := p.start(s, standard)
		for i := range 3 {
			arrived()
			taints = append(taints, corev1.Taint{Key: fmt.Sprint("other.example.com/late-", i), Effect: corev1.TaintEffectNoSchedule})
			s.edit(edit{taints: taints})
			proceed := release
			if i < 2 {
				arrived, release = s.proxy.hold(patch)
			}
			proceed()
		}
		r.succeeds()
		if got := s.get().Spec.Taints; len(got) != len(taints)-1 {
			t.Errorf("the taints are %v, want all but the startup taint of %v", got, taints)
		}
	})
}

func TestNodeReplacedDuringAWrite(t *testing.T) {
	t.Parallel()
	parallel(t, "re-created", func(t *testing.T) {
		onEveryVersion(t, oneOfEach, func(t *testing.T, s *scene, p program) {
			r := p.start(s, standard.with(row, "7")).succeeds()
			arrived, release := s.proxy.hold(patch)
			r.configure(standard)
			r = r.again()
			arrived()

			// The held patch removes row, which on the new Node is someone else's.
			s.recreate(s.node)
			s.setLabel(row, "7")
			s.want(standard.with(row, "7"))
			release()
			if !p.daemon {
				harness.Must(t, r.wait())
			}
			harness.Eventually(t, func() error { return standard.with(row, "7").check(s.get()) })
		})
	})
	parallel(t, "deleted", func(t *testing.T) {
		onEveryVersion(t, oneOfEach, func(t *testing.T, s *scene, p program) {
			arrived, release := s.proxy.hold(patch)
			r := p.start(s, standard)
			arrived()
			s.remove(s.node)
			release()
			await(t, "the 404", func() bool { return s.proxy.answered(patch, http.StatusNotFound) > 0 })
			time.Sleep(time.Second)
			s.create(s.node) // which fails if the program has created one
			r.succeeds()
		})
	})
	parallel(t, "no-longer-matching", func(t *testing.T) {
		onNewest(t, []program{controller, controllerOnce}, func(t *testing.T, s *scene, p program) {
			arrived, release := s.proxy.hold(patch)
			r := p.start(s, standard)
			arrived()
			s.recreate(s.node)
			s.setLabel(pool, "red")
			release()
			if !p.daemon {
				harness.Must(t, r.wait())
			}
			harness.Consistently(t, 2*time.Second, func() error { return s.holds(nil) })
		})
	})
}

func TestTenOwnersOnOneNode(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, c *harness.Cluster) {
		t.Parallel()
		s := newScene(t, c)
		owners := []program{agent, controller}
		for i := range 8 {
			p := []program{plugin, library}[i%2]
			p.owner = fmt.Sprint(domain, "/owner-", i)
			owners = append(owners, p)
		}
		// Each owner has one key for good, and one that it renames in every round.
		lasting := labels{}
		for i := range owners {
			lasting[fmt.Sprint(domain, "/lasting-", i)] = "yes"
		}
		s.want(lasting)

		runs, rounds := make([]*run, len(owners)), shortOrLong(3, 20)
		for round := range rounds {
			all := labels{}
			for i, p := range owners {
				own := labels{fmt.Sprint(domain, "/lasting-", i): "yes", fmt.Sprint(domain, "/passing-", i, "-", round): "yes"}
				maps.Copy(all, own)
				if p.daemon && round > 0 {
					runs[i].configure(own)
				} else {
					runs[i] = p.start(s, own)
				}
			}
			for _, r := range runs[len(daemons):] {
				harness.Must(t, r.wait())
			}
			s.converge(all)
		}
		if accepted := s.proxy.answered(patch, http.StatusOK); accepted > len(owners)*rounds+2 {
			t.Errorf("%d patches for %d changes", accepted, len(owners)*rounds)
		}
	})
}

// In a rollout two copies of one owner overlap, and one has the older configuration.
func TestRollout(t *testing.T) {
	t.Parallel()
	newer := standard.with(row, "7")
	parallel(t, "key-added", func(t *testing.T) {
		onNewest(t, daemons, func(t *testing.T, s *scene, p program) {
			s.want(newer)
			old := p.start(s, standard).succeeds()
			await(t, "a watch", func() bool { return s.proxy.answered(watches, http.StatusOK) > 0 })
			r := p.start(s, newer).succeeds()
			s.staysQuiet()
			old.process.Stop(t).Success(t)
			r.succeeds()
		})
	})
	// The copy that started last has its way, with one write, for as long as it runs.
	for name, tc := range map[string]struct {
		later      labels
		laterStays bool
	}{
		"key-dropped":          {standard, true},
		"older-copy-restarted": {standard, false},
		"value-changed":        {standard.with(row, "8"), true},
	} {
		parallel(t, name, func(t *testing.T) {
			onNewest(t, daemons, func(t *testing.T, s *scene, p program) {
				leaving := p.start(s, newer).succeeds()
				s.staysQuiet()
				before := s.proxy.answered(patch, http.StatusOK)
				staying := p.start(s, tc.later).succeeds()
				harness.Consistently(t, 3*time.Second, func() error { return s.holds(tc.later) })
				if writes := s.proxy.answered(patch, http.StatusOK) - before; writes > 2 {
					t.Errorf("the label flapped: %d writes", writes)
				}
				if !tc.laterStays {
					leaving, staying = staying, leaving
				}
				leaving.process.Stop(t).Success(t)
				t.Logf("settled %v after the other copy stopped", s.converge(staying.wanted))
			})
		})
	}
}

func TestKilledAtRandomMoments(t *testing.T) {
	t.Parallel()
	onNewest(t, []program{agent, controller, pluginAll}, func(t *testing.T, s *scene, p program) {
		if p.name != agent.name {
			s.grow(5)
		}
		kills, random := shortOrLong(20, 200), rand.New(rand.NewPCG(1, 2))
		// The span follows the machine's speed, so that kills fall on both sides of the write.
		span, written := 50*time.Millisecond, 0
		for i := range kills {
			r := p.start(s, standard.with(fmt.Sprint(domain, "/run-", i), "yes"))
			time.Sleep(span/2 + time.Duration(random.Int64N(int64(span))))
			r.process.Kill()
			for _, name := range s.nodes {
				harness.Must(t, agreesWithLedgers(s.GetNode(t, name)))
			}
			if r.wanted.check(s.get()) == nil {
				span, written = span*3/4, written+1
			} else {
				span = min(span*4/3, 2*time.Second)
			}
		}
		t.Logf("%d of %d runs had written when they were killed", written, kills)
		p.start(s, standard).succeeds()
	})
}

// The keys of a write that a reload overtakes are still the program's own to remove.
func TestReloadDuringAWrite(t *testing.T) {
	t.Parallel()
	onNewest(t, daemons, func(t *testing.T, s *scene, p program) {
		r := p.start(s, standard).succeeds()
		accepted := s.proxy.answered(patch, http.StatusOK)
		arrived, release := s.proxy.hold(patch)
		r.configure(standard.with(row, "7"))
		arrived()
		r.configure(standard)
		await(t, "the second reload", func() bool { return strings.Count(r.process.Stderr(), "configuration reloaded") == 2 })
		time.Sleep(time.Second) // for the controller to list its Nodes again
		release()
		await(t, "the held patch", func() bool { return s.proxy.answered(patch, http.StatusOK) > accepted })
		r.succeeds()
	})
}
