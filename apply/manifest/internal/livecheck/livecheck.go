// Package livecheck compares a batch with the cluster before anything is written.
// It finds changes to immutable fields (immutable.go), Services that would lose
// their pods (services.go), and network policies that would gain or lose some
// (policies.go and shifts.go).
package livecheck

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/batch"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
)

// Compares reports whether Check needs the live form of an object.
func Compares(ref object.Ref) bool { return makesPods(ref) || ref.IsService() || isPolicy(ref) }

func isPolicy(ref object.Ref) bool { return ref.Is("networking.k8s.io", "NetworkPolicy") }

type checker struct {
	*batch.Batch
	next    map[object.Ref]map[string]any // the Services and policies, as the apply would leave them
	sources map[string][]*source          // by namespace
}

// Check reports what a dry run on the server cannot see, and changed selectors.
func Check(ctx context.Context, b *batch.Batch) error {
	c := &checker{b, map[object.Ref]map[string]any{}, map[string][]*source{}}
	for _, it := range b.Where(func(it *batch.Item) bool { return Compares(it.Ref) }) {
		if err := c.add(it); err != nil {
			return err
		}
	}
	if err := c.checkServices(ctx); err != nil {
		return err
	}
	return c.checkPolicies(ctx)
}

func (c *checker) add(it *batch.Item) (err error) {
	if makesPods(it.Ref) {
		c.checkSelector(it)
		s, err := c.sourceOf(it)
		c.sources[it.Ref.Namespace] = append(c.sources[it.Ref.Namespace], s)
		return err
	}
	c.next[it.Ref], err = c.Next(it)
	if err == nil && it.Ref.IsService() {
		c.checkClusterIP(it, c.next[it.Ref])
	}
	return err
}

// reportOutage reports an error that the caller may allow.
func (c *checker) reportOutage(it *batch.Item, f *object.Finding) {
	f.IsWarning = f.IsWarning || c.Options.AllowServiceOutage
	c.Report(it, f)
}

// unchecked handles a list that failed. A caller who may not list is warned, and not held up.
func (c *checker) unchecked(it *batch.Item, name, what string, err error) error {
	if !apierrors.IsForbidden(err) {
		return c.Fail(it, err)
	}
	c.Report(it, it.Finding(name, nil, "its effect on "+what+" was not checked: "+err.Error(), "use credentials that have this right").AsWarning())
	return nil
}
