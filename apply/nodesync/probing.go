package nodesync

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kubemeta/kubemeta/apply/internal/engine"
	"github.com/kubemeta/kubemeta/internal/backoff"
	"github.com/kubemeta/kubemeta/probe"
)

// Answers that come close together share a patch, and a slow probe delays the
// others by no more than this.
const (
	settleQuiet = 2 * time.Millisecond
	settleLimit = 10 * time.Millisecond
)

const (
	// hurriedInterval is the time between the runs of a probe whose labels are held.
	hurriedInterval = 2 * time.Second
	// featuresInterval lets a swapped feature file take effect within a second.
	featuresInterval = 500 * time.Millisecond
)

// probing runs each probe on a schedule of its own, and keeps the latest answers.
type probing struct {
	runner   *probe.Runner
	interval time.Duration
	changed  func()
	task     engine.Task
	located  chan struct{} // closed once the region is known

	mu                sync.Mutex
	answers           answers
	started, answered time.Time
	pending           int
	region            string
	regionMissed      bool                     // a probe gave up waiting for it
	again             map[string]chan struct{} // by probe, to run it now
	hurried           []string
}

func newProbing(l *Loop) *probing {
	p := &probing{
		interval: cmp.Or(max(l.opts.Interval, 0), time.Minute),
		located:  make(chan struct{}),
		answers:  answers{},
	}
	p.runner = l.runner(p.awaitRegion)
	return p
}

// start replaces the running probes. Earlier answers stand until new ones come.
func (p *probing) start(ctx context.Context, s *setup) {
	p.task.Stop()
	probes := s.withHoldProbes()
	p.mu.Lock()
	carried := answers{}
	p.again = map[string]chan struct{}{}
	for _, each := range probes {
		p.again[each.Name()] = make(chan struct{}, 1)
		if a, ok := p.answers[each.Name()]; ok {
			a.current = false
			carried[each.Name()] = a
		}
	}
	p.answers, p.started, p.answered, p.pending = carried, time.Now(), time.Now(), len(probes)
	p.mu.Unlock()
	p.task.Start(ctx, func(ctx context.Context) {
		var running sync.WaitGroup
		for _, each := range probes {
			running.Go(func() { p.repeat(ctx, each, s.isFeatures(each.Name())) })
		}
		running.Wait()
	})
}

func (p *probing) repeat(ctx context.Context, each probe.Probe, isFeatures bool) {
	for first, retryIn := true, time.Duration(0); ; first = false {
		started := time.Now()
		result := p.runner.RunOne(ctx, each)
		if ctx.Err() != nil {
			return
		}
		pause := p.interval
		if result.Err == nil {
			retryIn = 0
		} else {
			retryIn = backoff.Next(retryIn, time.Second, p.interval)
			pause = retryIn
		}

		p.mu.Lock()
		last, again, isHurried := p.answers[each.Name()], p.again[each.Name()], slices.Contains(p.hurried, each.Name())
		p.answers.record(result, started)
		p.answered = time.Now()
		if first {
			p.pending--
		}
		wakes := true
		if isFeatures && !first {
			// Feature files override NFD's labels, so those probes have to agree before the next pass.
			wakes = isHurried || (differ(last, p.answers[each.Name()]) && !p.runNow("nfd", "nfd-kernel-config"))
		}
		p.mu.Unlock()
		if wakes {
			p.changed()
		}

		if isHurried {
			pause = min(pause, hurriedInterval)
		}
		if isFeatures { // A huge folder is read less often.
			pause = min(pause, max(featuresInterval, 20*time.Since(started)))
		}
		select {
		case <-ctx.Done():
			return
		case <-again:
		case <-time.After(pause):
		}
	}
}

func differ(a, b answer) bool {
	same := func(a, b probe.Fact) bool { return a.Name == b.Name && a.Value == b.Value }
	return a.current != b.current || fmt.Sprint(a.err) != fmt.Sprint(b.err) || !slices.EqualFunc(a.facts, b.facts, same)
}

// runNow reports whether any of the probes is on. The caller holds the lock.
func (p *probing) runNow(names ...string) (isOn bool) {
	for _, name := range names {
		isOn = isOn || p.again[name] != nil
		select {
		case p.again[name] <- struct{}{}:
		default:
		}
	}
	return isOn
}

// hurry sets which probes run every few seconds.
func (p *probing) hurry(names []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, name := range names {
		if !slices.Contains(p.hurried, name) {
			p.runNow(name)
		}
	}
	p.hurried = names
}

// settling returns how long to wait for more first answers before a pass.
func (p *probing) settling() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pending == 0 {
		return 0
	}
	return min(time.Until(p.answered.Add(settleQuiet)), time.Until(p.started.Add(settleLimit)))
}

func (p *probing) snapshot() answers {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.answers)
}

func (p *probing) awaitRegion(ctx context.Context) (string, error) {
	select {
	case <-p.located:
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.regionMissed = p.regionMissed || ctx.Err() != nil
	return p.region, ctx.Err()
}

// setRegion takes the Node's region, and runs the probes again if they went by another.
func (p *probing) setRegion(region string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	stale := p.regionMissed
	select {
	case <-p.located:
		stale = stale || region != p.region
	default:
		close(p.located)
	}
	p.region = region
	if !stale {
		return
	}
	// A probe that timed out waiting for the Node is not worth reporting.
	for name, a := range p.answers {
		a.current = a.current && a.err == nil
		p.answers[name] = a
	}
	p.regionMissed = false
	p.runNow(slices.Collect(maps.Keys(p.again))...)
}
