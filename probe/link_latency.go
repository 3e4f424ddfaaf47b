package probe

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/kubemeta/kubemeta/probe/internal/grade"
	"github.com/kubemeta/kubemeta/probe/internal/hostfs"
	"github.com/kubemeta/kubemeta/probe/internal/memo"
	"github.com/kubemeta/kubemeta/probe/internal/wire"
)

const (
	handshakes      = 20
	handshakeWindow = 4 * time.Second
	// latencyNoise is the factor by which a measurement may be off.
	latencyNoise = 1.25
)

// latencyScale is in milliseconds.
func latencyScale() grade.Scale { return grade.LessIsBetter(500, 1000, 2000) }

// lossScale is the share of round trips that fail.
func lossScale() grade.Scale { return grade.LessIsBetter(0.02, 0.05, 0.15) }

// Latency returns the probe "latency": grades from A to D for the round-trip
// time to [Host.APIServer] and for packet loss on the way. Every five minutes it
// times 20 TCP handshakes, which need no privilege and make no API request.
// A captured host has neither fact.
func Latency() Probe {
	var (
		server string
		last   memo.Memo[[]Fact]
		losses lossRecord
	)
	return builtinFunc("latency", func(ctx context.Context, host Host) ([]Fact, error) {
		if host.APIServer == "" {
			return nil, nil
		}
		if r := hostfs.New(host.Root); !r.Live() {
			return nil, r.Err()
		}
		if host.APIServer != server {
			server, losses = host.APIServer, lossRecord{}
			last = memo.Memo[[]Fact]{Keep: 5 * time.Minute, Pause: 2 * time.Second, MaxPause: 5 * time.Minute}
		}
		return last.Get(ctx, func(ctx context.Context) ([]Fact, error) {
			round, err := wire.Ping(ctx, server, handshakes, handshakeWindow)
			if err != nil {
				return nil, fmt.Errorf("reaching the API server: %w", err)
			}
			losses.add(lossRecord{float64(round.Sent), float64(round.Lost)})
			ms := round.RTT.Seconds() * 1000
			return []Fact{graded("latency", latencyScale(), ms, ms/latencyNoise, ms*latencyNoise), losses.fact()}, nil
		})
	})
}

// A lossRecord pools rounds, since one is too small to tell grades apart.
type lossRecord struct{ sent, lost float64 }

// add lets old rounds fade, and drops them when a round contradicts them.
func (l *lossRecord) add(round lossRecord) {
	fade := 0.97
	low, high := l.bounds()
	if roundLow, roundHigh := round.bounds(); roundLow > high || roundHigh < low {
		fade = 0
	}
	*l = lossRecord{l.sent*fade + round.sent, l.lost*fade + round.lost}
}

// bounds is the Wilson interval of the loss rate, at three standard deviations.
func (l *lossRecord) bounds() (low, high float64) {
	if l.sent == 0 {
		return 0, 1
	}
	const z = 3
	centre, spread := l.lost+z*z/2.0, z*math.Sqrt(l.lost*(1-l.lost/l.sent)+z*z/4.0)
	return (centre - spread) / (l.sent + z*z), (centre + spread) / (l.sent + z*z)
}

func (l *lossRecord) fact() Fact {
	low, high := l.bounds()
	return graded("packet-loss", lossScale(), l.lost/l.sent, low, high)
}
