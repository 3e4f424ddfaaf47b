package engine

import (
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubemeta/kubemeta/apply"
	"github.com/kubemeta/kubemeta/internal/backoff"
	"github.com/kubemeta/kubemeta/internal/nodes"
)

const (
	// unknownKeyGrace is how long a key that this copy never wanted is left alone.
	unknownKeyGrace = 10 * time.Minute
	// returnGrace is the same for one that it removed and that came back. It
	// doubles with each return.
	returnGrace = 30 * time.Second
	// mostKeys bounds what forged ledgers can make unknownKeys remember.
	mostKeys = 50_000
)

// unknownKeys guards against a writer that shares the ledger but does not stamp it,
// such as a single run with other rules. A key that turns up in the ledger without this copy wanting it
// is that writer's, and removing it could evict pods. It is left for a while.
type unknownKeys struct {
	mu sync.Mutex
	// Until when each key is left alone. It is zero for this copy's own keys.
	keys    map[apply.Key]time.Time
	removed map[types.UID]map[apply.Key]removal
	swept   time.Time
}

type removal struct {
	at    time.Time
	grace time.Duration
	until time.Time // set when the key is seen again
}

// learn marks keys as this copy's to remove.
func (u *unknownKeys) learn(keys ...apply.Key) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, key := range keys {
		u.note(key, time.Time{})
	}
}

// forgetRemovals is for a Node whose keys a restore, and no other writer, has brought back.
func (u *unknownKeys) forgetRemovals(uid types.UID) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.removed, uid)
}

// keep learns the keys that groups want, and returns those of a Node's owned
// keys that are not to be removed yet.
func (u *unknownKeys) keep(node *nodes.Node, owned []apply.Key, groups []apply.Group) (kept []apply.Key) {
	u.mu.Lock()
	defer u.mu.Unlock()
	removed, now := u.removed[node.UID], time.Now()
	for _, g := range groups {
		eachKey(g, func(key apply.Key) {
			u.note(key, time.Time{})
			delete(removed, key)
		})
	}
	for _, key := range owned {
		if !mayHave(node, key) {
			continue
		}
		if _, known := u.keys[key]; !known {
			u.note(key, now.Add(unknownKeyGrace))
		}
		if r, back := removed[key]; back && r.until.IsZero() {
			r.until = now.Add(r.grace)
			removed[key] = r
		}
		if u.wait(node.UID, key) > 0 {
			kept = append(kept, key)
		}
	}
	return kept
}

// record notes the removals of a pass, and returns how long it is until a key
// that the pass held may go, or zero.
func (u *unknownKeys) record(result apply.Result) (next time.Duration) {
	if result.Object == nil {
		return 0
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	uid, now := result.Object.GetUID(), time.Now()
	for _, c := range result.Changes {
		if c.Action != apply.Removed {
			continue
		}
		if u.removed == nil {
			u.removed = map[types.UID]map[apply.Key]removal{}
		}
		if u.removed[uid] == nil {
			u.removed[uid] = map[apply.Key]removal{}
		}
		u.removed[uid][c.Key] = removal{at: now, grace: backoff.Next(u.removed[uid][c.Key].grace, returnGrace, unknownKeyGrace)}
	}
	if now.Sub(u.swept) > time.Minute {
		u.swept = now
		maps.DeleteFunc(u.removed, func(_ types.UID, keys map[apply.Key]removal) bool {
			maps.DeleteFunc(keys, func(_ apply.Key, r removal) bool { return now.Sub(r.at) > 2*r.grace })
			return len(keys) == 0
		})
	}
	for _, key := range result.Held {
		if wait := u.wait(uid, key); wait > 0 && (next == 0 || wait < next) {
			next = wait
		}
	}
	return next
}

func (u *unknownKeys) wait(uid types.UID, key apply.Key) time.Duration {
	return max(time.Until(u.keys[key]), time.Until(u.removed[uid][key].until))
}

func (u *unknownKeys) note(key apply.Key, until time.Time) {
	if u.keys == nil || len(u.keys) >= mostKeys {
		u.keys = map[apply.Key]time.Time{} // forgetting only delays removals
	}
	u.keys[key] = until
}
