package batch

import (
	"context"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/api"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/ownership"
)

// ReadLive fetches the live objects of the wanted kinds.
func (b *Batch) ReadLive(ctx context.Context, wanted func(object.Ref) bool) error {
	groups := map[api.Collection][]*Item{}
	var walker field.Walker
	for _, it := range b.Items {
		if wanted(it.Ref) {
			it.Body = requestBody(it.Object, &walker)
		}
		if it.Served && wanted(it.Ref) && it.hasAddress() {
			groups[it.Address.Collection] = append(groups[it.Address.Collection], it)
		}
	}
	var mu sync.Mutex
	var single []*Item
	err := Each(ctx, b.Options.Concurrency, slices.Collect(maps.Values(groups)), func(ctx context.Context, group []*Item) error {
		unread := b.readByList(ctx, group)
		mu.Lock()
		defer mu.Unlock()
		single = append(single, unread...)
		return nil
	})
	if err != nil {
		return err
	}
	return Each(ctx, b.Options.Concurrency, single, func(ctx context.Context, it *Item) error {
		err := b.Read(ctx, it)
		if it.CRD != nil && apierrors.IsInternalError(err) {
			it.ReadErr = err // most often its conversion webhook is down
			return nil
		}
		return b.Fail(it, err)
	})
}

// hasAddress reports whether the item names an object that may exist, and that the caller has asked about.
func (it *Item) hasAddress() bool {
	hasBadNamespace := slices.ContainsFunc(it.Findings, func(f *object.Finding) bool { return f.Field == "metadata.namespace" })
	return it.Ref.Name != "" && rest.IsValidPathSegmentName(it.Ref.Name) == nil && !hasBadNamespace
}

type listing struct {
	objects []map[string]any
	err     error
}

// List returns a collection as it was at the first call. The caller must not
// change it. It is not safe for concurrent use.
func (b *Batch) List(ctx context.Context, from api.Collection) ([]map[string]any, error) {
	if _, ok := b.lists[from]; !ok {
		objects, err := b.API.List(ctx, from)
		b.lists[from] = listing{objects, err}
	}
	return b.lists[from].objects, b.lists[from].err
}

// Read fetches one item's live object.
func (b *Batch) Read(ctx context.Context, it *Item) error {
	live, err := b.API.Get(ctx, it.Address)
	b.setLive(it, live)
	return err
}

func (b *Batch) setLive(it *Item, live map[string]any) {
	it.ReadErr = nil
	it.Live, it.First = live, !ownership.HasApplied(live, b.Options.FieldManager)
}

// readByList reads a large group with one list, and returns the items that this
// does not settle. The list is bounded, since the collection may dwarf the group.
func (b *Batch) readByList(ctx context.Context, group []*Item) (unread []*Item) {
	const worthListing = 16
	if len(group) < worthListing {
		return group
	}
	list, more, err := b.API.Page(ctx, group[0].Address.Collection, 2*len(group), "")
	byName := map[string]map[string]any{}
	for _, live := range list {
		byName[object.NameOf(live)] = live
	}
	for _, it := range group {
		b.setLive(it, byName[it.Ref.Name])
		if it.Live == nil && (more != "" || err != nil) {
			unread = append(unread, it)
		}
	}
	return unread
}

// SelectorChanges describes how the manifest changes a live workload's selector.
func (it *Item) SelectorChanges() string {
	was, now := object.SelectorOf(it.Live), object.SelectorOf(it.Object.Object)
	if was == nil || now == nil {
		return ""
	}
	if it.Ref.Kind == "Job" && field.Get(it.Object.Object, "spec", "manualSelector") != true && now.Empty() {
		return "" // the server generates it
	}
	return object.SelectorChanges(was, now)
}
