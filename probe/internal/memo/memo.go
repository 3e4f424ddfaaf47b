// Package memo lets a costly probe be asked as often as its caller likes.
package memo

import (
	"context"
	"errors"
	"time"

	"github.com/kubemeta/kubemeta/internal/backoff"
)

// A Memo remembers an answer, or a failure, for a while. It is not safe for
// concurrent use.
type Memo[T any] struct {
	// Keep is how long an answer lasts.
	Keep time.Duration
	// Pause is how long a first failure lasts. It doubles with each further
	// one, up to MaxPause.
	Pause, MaxPause time.Duration

	value T
	err   error
	until time.Time
	pause time.Duration
}

// Get returns what is remembered, or else calls f. An error with a RetryAfter
// method lasts at least as long as it asks, but no longer than Keep.
func (m *Memo[T]) Get(ctx context.Context, f func(context.Context) (T, error)) (T, error) {
	if time.Now().Before(m.until) {
		return m.value, m.err
	}
	m.value, m.err = f(ctx)
	switch {
	case m.err == nil:
		m.pause, m.until = 0, time.Now().Add(m.Keep)
	case !errors.Is(ctx.Err(), context.Canceled): // else the caller left, and nothing failed
		m.pause = backoff.Next(m.pause, m.Pause, m.MaxPause)
		wait := m.pause
		var asked interface{ RetryAfter() time.Duration }
		if errors.As(m.err, &asked) {
			wait = max(wait, min(asked.RetryAfter(), m.Keep))
		}
		m.until = time.Now().Add(wait)
	}
	return m.value, m.err
}
