package engine

import (
	"time"

	"github.com/kubemeta/kubemeta/apply"
	"github.com/kubemeta/kubemeta/internal/backoff"
	"github.com/kubemeta/kubemeta/internal/nodes"
)

const (
	freeWrites    = 25              // in quick succession, before it counts as a fight
	decayInterval = 5 * time.Second // The count falls by one for each of these without a write.
	maxDelay      = 15 * time.Second
)

// A writeBackoff says when one Node may be written next. It backs off after
// failures, and when another writer keeps undoing our writes.
type writeBackoff struct {
	outage    backoff.Outage
	writes    int
	delay     time.Duration // after the last write
	lastWrite time.Time     // plus that delay
	notBefore time.Time
	wanted    [2]uint64 // digests of what the last two writes wanted, the latest first
}

// wait returns how long the next pass has to wait.
func (b *writeBackoff) wait() time.Duration { return max(time.Until(b.notBefore), 0) }

// record takes the outcome of a pass and a digest of what it wanted, and reports
// whether the Node is contested.
func (b *writeBackoff) record(result apply.Result, err error, wanted uint64) (contested bool) {
	now := time.Now()
	if result.Object == nil {
		b.notBefore = now.Add(nodes.RetryAfter(err) + b.outage.Pause())
		return false
	}
	b.outage.End()
	quiet := now.Sub(b.lastWrite)
	if !result.Patched {
		return b.writes > freeWrites && quiet < decayInterval
	}
	// A change of our own mind is no fight, unless another writer's changes swing it to and fro.
	isRepair := wanted == b.wanted[0] || (wanted == b.wanted[1] && quiet < 250*time.Millisecond)
	b.wanted = [2]uint64{wanted, b.wanted[0]}
	b.writes = max(b.writes-int(quiet/decayInterval), 0)
	if isRepair {
		b.writes = min(b.writes+1, freeWrites+5)
	}
	if isRepair && b.writes > freeWrites {
		b.delay = backoff.Next(b.delay, time.Second, maxDelay)
	} else {
		b.delay = 0
	}
	b.lastWrite = now.Add(b.delay)
	b.notBefore = b.lastWrite
	return b.delay > 0
}
