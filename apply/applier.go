package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemeta/kubemeta/labels"
	"github.com/kubemeta/kubemeta/retry"
)

// Config describes an owner. Only Owner is required.
type Config struct {
	// Owner names the writer, best as "<your domain>/<name>". The ledger is the
	// annotation Owner + ".kubemeta-ledger", so the name has at most 47 characters.
	Owner string
	// Reach bounds the keys that the owner writes and removes.
	Reach Reach
	// Adopt takes over wanted keys that someone else set or owns.
	Adopt bool
	// Claim lists key prefixes that are the owner's by nature. A wanted key under
	// one is taken over unless another ledger lists it.
	Claim []string
	// Wait, if set, waits for an object that does not exist yet, or for whatever
	// else its If names. Conflicts are always retried, for up to a minute by default.
	Wait *retry.Policy
	// DryRun has the server check each patch without storing it.
	DryRun bool
}

// An Applier keeps one owner's keys on objects. It is safe for concurrent use.
// Keep it for many calls: it remembers what the server's admission refused.
type Applier struct {
	config Config
	writer writer
}

// New returns an Applier, or an error that says what is wrong with config.
func New(config Config) (*Applier, error) {
	if !labels.IsKey(config.Owner) || !labels.IsKey(config.Owner+ledgerSuffix) {
		return nil, fmt.Errorf("owner %.80q is not valid; write it like a label key whose name has at most %d characters, such as \"example.com/agent\"",
			config.Owner, labels.MaxLength-len(ledgerSuffix))
	}
	if err := errors.Join(config.Reach.Validate(), Reach{Prefixes: config.Claim}.Validate()); err != nil {
		return nil, err
	}
	return &Applier{config, writer{manager: config.Owner, wait: config.Wait, dryRun: config.DryRun}}, nil
}

// Plan returns what it takes for obj to carry exactly the groups' keys. It
// contacts nothing and leaves obj unchanged; obj need not exist on a server.
// When keys are refused it returns an error and still a plan for the others.
func (a *Applier) Plan(obj metav1.Object, groups ...Group) (*Plan, error) {
	if isNil(obj) {
		return nil, errNoObject
	}
	plan := a.request(obj, nil, groups).plan(allowAll)
	return plan, refusalOf(obj.GetName(), plan.Refused)
}

// Apply makes the target carry exactly the groups' keys, of those that the
// owner has. When keys are refused, the others are written, and the error wraps
// a [KeyError] for each.
func (a *Applier) Apply(ctx context.Context, target Target, groups ...Group) (Result, error) {
	return a.ApplyFunc(ctx, target, func(metav1.Object) []Group { return groups })
}

// ApplyFunc is [Applier.Apply] for groups that depend on the object. It calls
// want after every read, so that no patch rests on a state that has passed.
func (a *Applier) ApplyFunc(ctx context.Context, target Target, want func(metav1.Object) []Group) (Result, error) {
	if want == nil {
		return Result{}, errors.New("the function that gives the groups is nil")
	}
	return a.writer.write(ctx, target, func(obj metav1.Object) *request {
		r := a.request(obj, target.earlier, want(obj))
		if target.stamper != nil {
			r.stamp = target.stamper.LedgerStamp()
		}
		return r
	})
}

// Release removes the owner's keys and its ledger, and nothing else. If the
// ledger cannot be read it changes nothing, and the error wraps [ErrLedger].
func (a *Applier) Release(ctx context.Context, target Target) (Result, error) {
	return a.writer.write(ctx, target, func(obj metav1.Object) *request {
		r := a.request(obj, nil, nil)
		if _, err := readLedger(r.live.annotations, r.owner); errors.Is(err, errCorruptLedger) {
			r.warnings = nil
			r.freeze(fmt.Errorf("%w; remove the keys and this annotation by hand", err))
		}
		return r
	})
}

// LedgerKey returns the key of the annotation that holds the owner's ledger.
func (a *Applier) LedgerKey() string { return a.config.Owner + ledgerSuffix }

// Owned returns the keys that the owner's ledger on obj lists, sorted.
func (a *Applier) Owned(obj metav1.Object) ([]Key, error) {
	if isNil(obj) {
		return nil, errNoObject
	}
	l, err := readLedger(obj.GetAnnotations(), a.config.Owner)
	return slices.SortedFunc(maps.Keys(l), compareKeys), err
}

func (a *Applier) request(obj, earlier metav1.Object, groups []Group) *request {
	r := &request{
		live:    viewOf(obj),
		groups:  groups,
		desired: desiredKeysOf(groups),
		reach:   a.config.Reach,
		adopt:   a.config.Adopt,
		claim:   a.config.Claim,
		owner:   a.config.Owner,
	}
	// Another owner's unreadable ledger is that owner's to report. Its keys
	// count as set by hand.
	r.others, _ = readLedgers(r.live.annotations, r.owner)

	var err error
	r.mine, err = readLedger(r.live.annotations, r.owner)
	r.stored = len(r.mine) > 0
	switch {
	case errors.Is(err, errNewerLedger):
		r.freeze(fmt.Errorf("%w, so nothing is removed; upgrade, or delete this annotation", err))
		return r
	case err != nil:
		r.warnings = []string{fmt.Sprintf("the ledger of %q is corrupt and is replaced; keys that only it listed stay", r.owner)}
	}
	if r.mine == nil && earlier != nil && earlier.GetUID() == obj.GetUID() {
		r.mine, _ = readLedger(earlier.GetAnnotations(), r.owner)
		// A ledger also goes when its last key is adopted.
		for _, other := range r.others {
			for key := range other {
				delete(r.mine, key)
			}
		}
	}
	return r
}

// freeze leaves an unreadable ledger as it is, and reports it.
func (r *request) freeze(reason error) {
	r.frozen = true
	r.refused = []*KeyError{{Key: ledgerKeyOf(r.owner), Err: reason}}
}
