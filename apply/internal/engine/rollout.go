package engine

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// In a rollout, two copies of one owner run with different configurations. Each
// patch stamps the ledger with its configuration and the time at which that was
// loaded. A copy that sees a newer stamp follows: it leaves those Nodes alone, and
// removes nothing anywhere. It takes over when the newer copy fails to answer a
// note in a ledger, which needs no right but to patch Nodes.

const (
	askAfter     = 15 * time.Second // without a sign of the newer copy
	answerWithin = 10 * time.Second
)

// A stamp is written "1767225600000-9f86d081", and may be followed by " ask 3" or " answer 3".
type stamp struct {
	loaded int64 // in Unix milliseconds
	config string
	note   string
}

func (s stamp) String() string {
	return strings.TrimSpace(fmt.Sprintf("%d-%s %s", s.loaded, s.config, s.note))
}

// parseStamp returns the zero stamp for any other text.
func parseStamp(text string) stamp {
	identity, note, _ := strings.Cut(text, " ")
	loaded, config, _ := strings.Cut(identity, "-")
	milliseconds, err := strconv.ParseInt(loaded, 10, 62)
	if _, notHex := hex.DecodeString(config); err != nil || notHex != nil || len(config) != 8 {
		return stamp{}
	}
	return stamp{milliseconds, config, note}
}

func (s stamp) isAfter(other stamp) bool {
	return cmp.Or(cmp.Compare(s.loaded, other.loaded), strings.Compare(s.config, other.config)) > 0
}

func (s stamp) isAsk() bool { return strings.HasPrefix(s.note, "ask") }

// A rollout is what one goal knows of other copies. The engine's lock guards it.
type rollout struct {
	own, newest  stamp
	heard, asked time.Time // asked is zero unless an answer is due
	isAnnounced  bool      // a patch has carried our stamp
}

func newRollout(config any) *rollout {
	text, _ := json.Marshal(config) // A configuration holds only what YAML can.
	return &rollout{own: stamp{loaded: time.Now().UnixMilli(), config: fmt.Sprintf("%.4x", sha256.Sum256(text))}}
}

func (r *rollout) isFollowing() bool { return r.newest.isAfter(r.own) }

// observe takes a stamp that is new on a Node. isLive says that it has just been written.
// It reports whether the Node is a newer copy's.
func (r *rollout) observe(s stamp, isLive bool) (isTheirs bool) {
	if s.config == r.own.config {
		r.own.loaded = max(r.own.loaded, s.loaded) // Copies that agree act as one.
		return false
	}
	if !s.isAfter(r.own) {
		return false
	}
	if s.isAfter(r.newest) {
		r.newest = stamp{loaded: s.loaded, config: s.config}
	}
	if isLive && !s.isAsk() {
		r.heard, r.asked = time.Now(), time.Time{}
	}
	return true
}

// shouldAsk and shouldTakeOver are a follower's two steps.
func (r *rollout) shouldAsk() bool {
	return r.isFollowing() && r.asked.IsZero() && time.Since(r.heard) >= askAfter
}

func (r *rollout) shouldTakeOver() bool {
	return r.isFollowing() && !r.asked.IsZero() && time.Since(r.asked) >= answerWithin
}

func (r *rollout) takeOver() {
	r.own.loaded = max(time.Now().UnixMilli(), r.newest.loaded+1)
	r.asked, r.isAnnounced = time.Time{}, false
}
