package backoff

import (
	"context"
	"sync"
	"time"
)

// A Throttle bounds concurrent calls. An overload halves the bound and pauses
// all calls. Each full round of other outcomes adds one back.
type Throttle struct {
	slots chan struct{} // a value for each running call and each withheld slot

	mu        sync.Mutex
	limit     int
	withheld  int
	successes int
	resume    time.Time
}

// NewThrottle returns a Throttle for at most that many calls.
func NewThrottle(most int) *Throttle { return &Throttle{slots: make(chan struct{}, most), limit: most} }

// Acquire waits until a call may begin. Unless it fails, Release must follow.
func (t *Throttle) Acquire(ctx context.Context) error {
	select {
	case t.slots <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	t.mu.Lock()
	pause := time.Until(t.resume)
	t.mu.Unlock()
	Sleep(ctx, pause)
	return nil
}

// Record takes a call's outcome: how long an overloaded server is to be left alone, or zero.
func (t *Throttle) Record(pause time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch now := time.Now(); {
	case pause == 0:
		t.successes++
		if t.successes >= t.limit {
			t.limit, t.successes = min(t.limit+1, cap(t.slots)), 0
		}
	case now.After(t.resume): // The calls in flight report one overload, not many.
		t.limit, t.successes, t.resume = max(t.limit/2, 1), 0, now.Add(pause)
	}
}

// Release lets the next call begin, if the bound allows.
func (t *Throttle) Release() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.withheld++; t.withheld > cap(t.slots)-t.limit; t.withheld-- {
		<-t.slots
	}
}
