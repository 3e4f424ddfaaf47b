// Package backoff says how long to wait after a failure, and how many calls to
// make at once after an overload.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// Next returns twice the last pause, but at least shortest and at most longest.
func Next(last, shortest, longest time.Duration) time.Duration {
	return min(max(2*last, shortest), longest)
}

// An Outage paces attempts while requests fail. The pause is drawn from zero up
// to an eighth of the outage so far, between 0.4 and 7 seconds. So a brief restart
// is noticed at once, and after a long one a fleet of agents returns spread out.
type Outage struct {
	since time.Time
}

// Pause returns how long to wait after a failure.
func (o *Outage) Pause() time.Duration {
	if o.since.IsZero() {
		o.since = time.Now()
	}
	return rand.N(Next(time.Since(o.since)/16, 400*time.Millisecond, 7*time.Second))
}

// End says that requests succeed again.
func (o *Outage) End() { o.since = time.Time{} }

// Sleep returns after d, or sooner if ctx ends.
func Sleep(ctx context.Context, d time.Duration) {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
}
