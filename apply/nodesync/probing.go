package nodesync

import (
	"cmp"
	"context"
	"maps"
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
	regionMissed      bool          // a probe gave up waiting for it
	again             chan struct{} // closed to run every probe now
}

func newProbing(l *Loop) *probing {
	p := &probing{
		interval: cmp.Or(max(l.opts.Interval, 0), time.Minute),
		located:  make(chan struct{}),
		answers:  answers{},
		again:    make(chan struct{}),
	}
	p.runner = l.runner(p.awaitRegion)
	return p
}

// start replaces the running probes. Earlier answers stand until new ones come.
func (p *probing) start(ctx context.Context, probes []probe.Probe) {
	p.task.Stop()
	p.mu.Lock()
	carried := answers{}
	for _, each := range probes {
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
			running.Go(func() { p.repeat(ctx, each) })
		}
		running.Wait()
	})
}

func (p *probing) repeat(ctx context.Context, each probe.Probe) {
	for first, retryIn := true, time.Duration(0); ; first = false {
		p.mu.Lock()
		again := p.again
		p.mu.Unlock()

		result := p.runner.RunOne(ctx, each)
		if ctx.Err() != nil {
			return
		}
		p.mu.Lock()
		p.answers.record(result)
		p.answered = time.Now()
		if first {
			p.pending--
		}
		p.mu.Unlock()
		p.changed()

		pause := p.interval
		if result.Err == nil {
			retryIn = 0
		} else {
			retryIn = backoff.Next(retryIn, time.Second, p.interval)
			pause = retryIn
		}
		select {
		case <-ctx.Done():
			return
		case <-again:
		case <-time.After(pause):
		}
	}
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
	close(p.again)
	p.again, p.regionMissed = make(chan struct{}), false
}
