package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"
	"unique"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubemeta/kubemeta/apply"
	"github.com/kubemeta/kubemeta/internal/nodes"
)

// Options describe an Engine.
type Options struct {
	// NodeName limits the engine to one Node. Empty means all.
	NodeName string
	Owner    string
	DryRun   bool
	Events   bool
	Logger   *slog.Logger       // may be nil
	OnReport func(apply.Report) // may be nil
	// OnNode, if set, gets each version of a Node that Start sees.
	OnNode func(*nodes.Node)
}

// An Engine serves one call of Start or Once.
type Engine struct {
	*reporter
	opts      Options
	client    nodes.Client
	queue     *queue
	following Task
	unknown   unknownKeys

	mu                sync.Mutex
	goal              *Goal
	tracked           map[string]*tracked
	watchErr, nodeErr error // why the engine is not in sync
}

// tracked is what is remembered of a Node between passes.
type tracked struct {
	uid     types.UID
	latest  *nodes.Node           // in a fleet, only until a pass has been made on it
	ledger  unique.Handle[string] // most Nodes have the same one
	backoff writeBackoff
	gone    bool
}

// New returns an Engine. It starts nothing.
func New(client nodes.Client, opts Options) *Engine {
	e := &Engine{reporter: newReporter(opts), opts: opts, client: client, tracked: map[string]*tracked{}}
	if e.isAgent() {
		e.nodeErr = errStarting
	}
	return e
}

func (e *Engine) isAgent() bool { return e.opts.NodeName != "" }

// Start keeps the Nodes true until ctx ends. It runs configure, which calls SetGoal
// at once and after each reload, and returns when it has nothing more to do.
func (e *Engine) Start(ctx context.Context, configure func()) error {
	if e.opts.DryRun {
		return errors.New("a dry run never converges; use Once")
	}
	var background sync.WaitGroup
	if e.opts.Events {
		e.events = newEvents(e.client, e.opts.Owner)
		background.Go(func() { e.events.run(ctx, e.Log) })
	}
	e.queue = newQueue()
	background.Go(func() { e.queue.run(ctx, e.visit) })
	configure()
	<-ctx.Done()
	e.following.Stop()
	background.Wait()
	return nil
}

// SetGoal switches to a configuration, and lists the Nodes again for it.
func (e *Engine) SetGoal(ctx context.Context, goal *Goal) {
	e.following.Stop()
	e.mu.Lock()
	e.goal = goal
	for _, t := range e.tracked {
		t.backoff = writeBackoff{}
	}
	e.mu.Unlock()
	e.following.Start(ctx, func(ctx context.Context) {
		e.client.WithTaints(goal.readsTaints()).Follow(ctx, e.opts.NodeName, nodes.Handler{
			Seen:   func(node *nodes.Node, pristine bool) { e.see(ctx, goal, node, pristine) },
			Listed: e.forgetAllBut,
			Gone:   e.forget,
			Health: func(err error) { e.setFault(&e.watchErr, err) },
		})
	})
}

// Wake asks for a pass over the agent's Node, whose wish has changed.
func (e *Engine) Wake() { e.queue.add(e.opts.NodeName) }

func (e *Engine) setFault(which *error, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	*which = err
	if fault := cmp.Or(e.watchErr, e.nodeErr); !errors.Is(fault, errStarting) {
		e.reportState(fault)
	}
}

func (e *Engine) see(ctx context.Context, goal *Goal, node *nodes.Node, pristine bool) {
	node.ManagedFields = nil
	if e.opts.OnNode != nil {
		e.opts.OnNode(node)
	}
	e.mu.Lock()
	t := e.tracked[node.Name]
	if t == nil || t.uid != node.UID {
		t = &tracked{uid: node.UID, ledger: unique.Make("")}
		e.tracked[node.Name] = t
	}
	t.latest, t.gone = node, false
	// A ledger that another replica wrote may be gone again before a pass sees it.
	if ledger := node.Annotations[goal.Applier.LedgerKey()]; pristine || ledger != t.ledger.Value() {
		owned := goal.ownedOn(node, nil).Keys
		if len(owned) > 0 {
			t.ledger = unique.Make(ledger)
		}
		if pristine {
			e.unknown.learn(owned...)
		}
	}
	e.mu.Unlock()
	e.queue.add(node.Name)
	e.queue.awaitRoom(ctx)
}

func (e *Engine) forgetAllBut(listed map[string]bool) {
	e.mu.Lock()
	names := slices.Collect(maps.Keys(e.tracked))
	e.mu.Unlock()
	if e.isAgent() {
		names = []string{e.opts.NodeName}
	}
	for _, name := range names {
		if !listed[name] {
			e.forget(name)
		}
	}
}

// forget marks a Node as gone. Its next visit reports that, so that no pass in flight can come after.
func (e *Engine) forget(name string) {
	if e.isAgent() {
		e.setFault(&e.nodeErr, fmt.Errorf("waiting for the Node: %w", apierrors.NewNotFound(schema.GroupResource{Resource: "nodes"}, name)))
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if t := e.tracked[name]; t != nil {
		t.gone = true
		e.queue.add(name)
	}
}

// visit makes a pass over a Node if one is due, and returns its error.
func (e *Engine) visit(ctx context.Context, name string) error {
	e.mu.Lock()
	t, goal := e.tracked[name], e.goal
	if t == nil {
		e.mu.Unlock()
		return nil
	}
	state := *t
	if state.gone {
		delete(e.tracked, name)
	}
	e.mu.Unlock()
	wait := state.backoff.wait()
	if goal.Delay != nil {
		wait = max(wait, goal.Delay())
	}
	switch {
	case state.gone:
		e.reportPass(apply.Report{Node: name, Gone: true})
		return nil
	case wait > 0:
		e.queue.addAfter(name, wait)
		return nil
	}

	report := pass{
		goal: goal, client: e.client, name: name, known: state.latest,
		earlier: &metav1.ObjectMeta{UID: state.uid, Annotations: map[string]string{goal.Applier.LedgerKey(): state.ledger.Value()}},
		restrain: func(node *nodes.Node, owned Owned, wish *Wish) {
			wish.Groups = append(wish.Groups, apply.Group{Keep: e.unknown.keep(node, owned.Keys, wish.Groups)})
		},
	}.run(ctx)
	if ctx.Err() == nil && !isGone(report) { // The watch reports a deletion.
		e.conclude(goal, t, state.latest, report)
	}
	return report.Err
}

// conclude records and reports a pass that began from a copy, and plans the next.
func (e *Engine) conclude(goal *Goal, t *tracked, began *nodes.Node, report apply.Report) {
	after, succeeded := report.Result.Object.(*nodes.Node)
	e.mu.Lock()
	report.Contested = t.backoff.record(report.Result, report.Err)
	again, gone := t.backoff.wait(), t.gone
	if t.latest == began {
		// An agent keeps its Node, since the next pass may come before the watch has caught up.
		t.latest = nil
		if e.isAgent() {
			t.latest = cmp.Or(after, began)
		}
		if succeeded && after.UID == t.uid && !goal.isLedgerRefused(report.Result) {
			t.ledger = unique.Make(after.Annotations[goal.Applier.LedgerKey()])
		}
	}
	e.mu.Unlock()

	e.queue.record(report.Result)
	e.reportPass(report)
	var fault error
	if succeeded {
		again = revisit(report, e.unknown.record(report.Result))
	} else {
		fault = report.Err
	}
	if e.isAgent() && !gone {
		e.setFault(&e.nodeErr, fault)
	}
	if again > 0 || !succeeded {
		e.queue.addAfter(report.Node, again)
	}
}

// isLedgerRefused is true if the ledger that the engine remembers is still the best there is.
func (g *Goal) isLedgerRefused(result apply.Result) bool {
	key := apply.Key{Kind: apply.KindAnnotation, Name: g.Applier.LedgerKey()}
	return slices.ContainsFunc(result.Refused, func(e *apply.KeyError) bool { return e.Key == key })
}

// revisit returns when a Node needs another pass even if it does not change, or zero.
func revisit(report apply.Report, heldFor time.Duration) time.Duration {
	switch {
	case report.Gate != "" || report.Contested:
		return stuckAfter
	case slices.ContainsFunc(report.Result.Refused, func(e *apply.KeyError) bool { return errors.Is(e, apply.ErrDenied) }):
		return time.Minute
	}
	return heldFor
}
