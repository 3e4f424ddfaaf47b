package engine

import (
	"context"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubemeta/kubemeta/apply"
	"github.com/kubemeta/kubemeta/internal/backoff"
	"github.com/kubemeta/kubemeta/internal/nodes"
	"github.com/kubemeta/kubemeta/retry"
)

// Workers is where more concurrency stops making a batch faster.
const Workers = 16

// Each is fleet.Each, for objects that come one by one.
func Each[T any](ctx context.Context, objects iter.Seq[T], do func(context.Context, T) apply.Report, done func(T, apply.Report)) apply.Summary {
	var (
		mu      sync.Mutex
		summary apply.Summary
		running sync.WaitGroup
		queue   = make(chan T, backlog)
		calls   = retrier{throttle: backoff.NewThrottle(Workers)}
	)
	for range Workers {
		running.Go(func() {
			for object := range queue {
				report := calls.do(ctx, func(ctx context.Context) apply.Report { return do(ctx, object) })
				mu.Lock()
				summary.Add(report.Result, report.Err)
				done(object, report)
				mu.Unlock()
			}
		})
	}
	for object := range objects {
		queue <- object
	}
	close(queue)
	running.Wait()
	return summary
}

// patience is how long a batch goes on retrying while no call gets through.
const patience = 30 * time.Second

// A retrier repeats calls that fail for the moment. Its calls share their
// patience, so a server that is down is waited for once, not once per object.
type retrier struct {
	throttle     *backoff.Throttle
	failingSince atomic.Pointer[time.Time]
}

func (r *retrier) do(ctx context.Context, call func(context.Context) apply.Report) (report apply.Report) {
	var firstFault time.Time
	// No time-out: the call may be waiting for its object, under a deadline of its own.
	policy := retry.Policy{Timeout: -1, If: func(err error) bool {
		// A 403 can be a restarting server's only if other calls have been failing.
		since := r.failingSince.Load()
		if report.Result.Object != nil || !retry.Transient(err) || (since == nil && apierrors.IsForbidden(err)) {
			return false
		}
		now := time.Now()
		if firstFault.IsZero() {
			firstFault = now
		}
		r.failingSince.CompareAndSwap(nil, &now)
		return now.Sub(firstFault) < patience && (since == nil || now.Sub(*since) < patience)
	}}
	report.Err = retry.Do(ctx, policy, func(ctx context.Context) error {
		if err := r.throttle.Acquire(ctx); err != nil {
			return err
		}
		defer r.throttle.Release()
		report = call(ctx)
		r.throttle.Record(overloadPause(report.Err))
		return report.Err
	})
	if report.Result.Object != nil {
		r.failingSince.Store(nil)
	}
	return report
}

// overloadPause returns how long to leave the server alone after a 429, and otherwise zero.
func overloadPause(err error) time.Duration {
	if !apierrors.IsTooManyRequests(err) {
		return 0
	}
	return max(nodes.RetryAfter(err), 100*time.Millisecond)
}
