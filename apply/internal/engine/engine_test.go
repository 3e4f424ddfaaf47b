package engine

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubemeta/kubemeta/apply"
	"github.com/kubemeta/kubemeta/internal/nodes"
)

func TestWriteBackoffBacksOffInAFightAndRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p writeBackoff
		write := apply.Result{Object: &nodes.Node{}, Patched: true}
		writes, contested := 0, false
		for end := time.Now().Add(10 * time.Minute); time.Now().Before(end); writes++ {
			contested = p.record(write, nil, 1)
			time.Sleep(p.wait() + time.Millisecond)
		}
		if writes > 80 || !contested {
			t.Errorf("%d writes in ten minutes, contested %v", writes, contested)
		}
		time.Sleep(time.Minute)
		for range 1000 {
			if p.record(write, nil, 1) || p.wait() > 0 {
				t.Fatal("occasional repairs count as a fight")
			}
			time.Sleep(6 * time.Second)
		}
	})
}

func TestOnlyRepairsCountAsAFight(t *testing.T) {
	for name, tc := range map[string]struct {
		every     time.Duration
		wanted    func(write uint64) uint64
		contested bool
	}{
		"a counter of our own":      {time.Second, func(i uint64) uint64 { return i }, false},
		"a fast counter":            {time.Millisecond, func(i uint64) uint64 { return i }, false},
		"a probe that alternates":   {time.Second, func(i uint64) uint64 { return i % 2 }, false},
		"the same repair":           {time.Second, func(uint64) uint64 { return 1 }, true},
		"swung by another's writes": {10 * time.Millisecond, func(i uint64) uint64 { return i % 2 }, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			var b writeBackoff
			contested := false
			for i := range uint64(100) {
				contested = b.record(apply.Result{Object: &nodes.Node{}, Patched: true}, nil, tc.wanted(i)) || contested
				time.Sleep(b.wait() + tc.every)
			}
			if contested != tc.contested {
				t.Errorf("%s: contested is %v", name, contested)
			}
		})
	}
}

func TestUnknownKeysAreLeftForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old, wanted, stranger := apply.Key{Name: "old"}, apply.Key{Name: "wanted"}, apply.Key{Name: "stranger"}
		node := &nodes.Node{}
		node.Labels = map[string]string{old.Name: "", wanted.Name: "", stranger.Name: ""}
		var p unknownKeys
		expect := func(keep ...apply.Key) {
			t.Helper()
			if got := p.keep(node, []apply.Key{old, wanted, stranger, {Name: "absent"}}, nil); !slices.Equal(got, keep) {
				t.Fatalf("Keep = %v, want %v", got, keep)
			}
		}
		p.learn(old)
		p.keep(node, nil, []apply.Group{{TextLabels: map[string]string{wanted.Name: ""}}})
		expect(stranger)
		time.Sleep(unknownKeyGrace)
		expect()

		for _, grace := range []time.Duration{returnGrace, 2 * returnGrace} {
			p.record(apply.Result{Object: node, Changes: []apply.Change{{Key: old, Action: apply.Removed}}})
			expect(old) // it is back
			if wait := p.record(apply.Result{Object: node, Held: []apply.Key{old}}); wait != grace {
				t.Fatalf("held for %s, want %s", wait, grace)
			}
			time.Sleep(grace)
			expect()
		}
	})
}

func TestReporterSaysEachProblemOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		v := newReporter(Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
		v.events = newEvents(nodes.Client{}, "test")
		troubled := apply.Report{Node: "n", Gate: "waiting", Unknown: map[string]error{"gpu": errors.New("\x1b[2J")}, Result: apply.Result{
			Object:  &nodes.Node{},
			Patched: true,
			Changes: []apply.Change{{Key: apply.Key{Kind: apply.KindAnnotation, Name: "token"}, Action: apply.Added, New: "hunter2"}},
			Refused: []*apply.KeyError{{Key: apply.Key{Name: "k"}, Err: apply.ErrConflict}},
		}}
		for range 10 {
			v.reportPass(troubled)
			v.reportPass(apply.Report{Node: "n", Err: errors.New("outage")})
			troubled.Result.Patched = false
			time.Sleep(10 * time.Second)
		}
		for _, once := range []string{"msg=patched", "ProbeHeld", "KeyRefused", "StartupGateStuck"} {
			if n := strings.Count(log.String(), once); n != 1 {
				t.Errorf("%s is logged %d times", once, n)
			}
		}
		if len(v.events.queue) != 3 || strings.Contains(log.String(), "hunter2") || strings.Contains(log.String(), "\x1b") {
			t.Errorf("%d Events, and this log:\n%s", len(v.events.queue), &log)
		}
		v.reportPass(apply.Report{Node: "n", Gone: true})
		if len(v.troubles) > 0 {
			t.Error("a deleted Node is remembered")
		}
	})
}
