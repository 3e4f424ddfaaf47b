// Package batch holds the state that checking against a cluster, applying and
// migrating share: each object's address, its live form and its findings.
package batch

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/api"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/ownership"
	"github.com/kubemeta/kubemeta/retry"
)

// Options are those of manifest.Options, with the defaults filled in.
type Options struct {
	Namespace        string
	EnforceNamespace bool

	FieldManager   string
	Predecessors   []string
	ForceConflicts bool

	DryRun, Diff, DropUnknownFields      bool
	AllowServiceOutage, WarningsAsErrors bool

	IsWaived func(*object.Finding) bool // asked only about warnings

	Concurrency int
	Timeout     time.Duration
}

// A Batch is the state of one call.
type Batch struct {
	API     *api.Client
	Options Options
	All     []*Item // in the order of the input
	Items   []*Item // those that are not skipped Helm hooks
	ByRef   map[object.Ref]*Item
	ByKind  map[schema.GroupKind][]*Item

	lists map[api.Collection]listing
}

// An Item is one object of a batch. One goroutine works on it at a time.
type Item struct {
	*object.Object // with its namespace resolved
	Ref            object.Ref
	Address        api.Address
	CRD            *Item // defines its kind, if that is in the batch
	Served         bool  // the cluster has its kind
	Findings       object.Findings

	// ReadLive sets the rest.
	Body    map[string]any // the manifest as it is sent
	Live    map[string]any // nil if there is no such object
	First   bool           // this manager has not applied the object before
	ReadErr error          // a failed read that the batch's CRD may repair
}

// Refused reports whether any item has an error.
func (b *Batch) Refused() bool { return slices.ContainsFunc(b.All, (*Item).Failed) }

// Failed reports whether the item has an error.
func (it *Item) Failed() bool { return it.Findings.HasError() }

// Report adds findings that the item does not have yet.
func (b *Batch) Report(it *Item, findings ...*object.Finding) {
	for _, f := range findings {
		isRepeat := slices.ContainsFunc(it.Findings, func(g *object.Finding) bool {
			return g.Source == f.Source && g.Field == f.Field && g.Message == f.Message
		})
		if !isRepeat {
			b.add(it, f)
		}
	}
}

func (b *Batch) add(it *Item, f *object.Finding) {
	if f.IsWarning && b.Options.IsWaived(f) {
		return
	}
	f.IsWarning = f.IsWarning && !b.Options.WarningsAsErrors
	it.Findings = append(it.Findings, f)
}

// Fail records the server's refusal of an item. Any other error is returned,
// and ends the call: it would be the same for every item.
func (b *Batch) Fail(it *Item, err error) error {
	if status := apierrors.APIStatus(nil); !errors.As(err, &status) {
		return err
	}
	b.Report(it, Explain(it, err)...)
	return nil
}

// Findings returns the findings of all items.
func (b *Batch) Findings() object.Findings {
	var all object.Findings
	for _, it := range b.All {
		all = append(all, it.Findings...)
	}
	return all
}

// Where returns the items for which keep is true.
func (b *Batch) Where(keep func(*Item) bool) []*Item {
	return slices.DeleteFunc(slices.Clone(b.Items), func(it *Item) bool { return !keep(it) })
}

// ErrNotYet is why Await gives up.
var ErrNotYet = errors.New("still waiting")

// Await polls until done reports true. After the timeout the error wraps ErrNotYet.
func (b *Batch) Await(ctx context.Context, done func(context.Context) (bool, error)) error {
	policy := retry.Policy{Timeout: b.Options.Timeout, MaxDelay: 100 * time.Millisecond, If: func(err error) bool { return errors.Is(err, ErrNotYet) }}
	return retry.Do(ctx, policy, func(ctx context.Context) error {
		ok, err := done(ctx)
		if err == nil && !ok {
			return ErrNotYet
		}
		return err
	})
}

// Each calls f for every element, concurrently, and stops at the first error.
func Each[T any](ctx context.Context, limit int, list []T, f func(context.Context, T) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for _, element := range list {
		group.Go(func() error {
			if err := groupCtx.Err(); err != nil {
				return err
			}
			return f(ctx, element) // a write in flight finishes, so that its outcome is known
		})
	}
	return group.Wait()
}

// Applier returns the field manager as it stands to the item.
func (b *Batch) Applier(it *Item) ownership.Applier {
	return ownership.Applier{Manager: b.Options.FieldManager, Predecessors: b.Options.Predecessors, First: it.First, Force: b.Options.ForceConflicts}
}
