package batch

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/api"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/ownership"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/rule"
)

// ReadLive fetches the live objects of the wanted kinds.
func (b *Batch) ReadLive(ctx context.Context, wanted func(object.Ref) bool) error {
	groups := map[api.Collection][]*Item{}
	var walker field.Walker
	for _, it := range b.Items {
		if wanted(it.Ref) {
			it.Body = requestBody(it.Object, &walker)
		}
		unnamed := slices.ContainsFunc(it.Findings, func(f *object.Finding) bool { return f.Rule == rule.Identity })
		if it.Served && wanted(it.Ref) && it.Ref.Name != "" && !unnamed {
			groups[it.Address.Collection] = append(groups[it.Address.Collection], it)
		}
	}
	var mu sync.Mutex
	var single []*Item
	err := Each(ctx, b.Options.Concurrency, slices.Collect(maps.Values(groups)), func(ctx context.Context, group []*Item) error {
		rest := b.readByList(ctx, group)
		mu.Lock()
		defer mu.Unlock()
		single = append(single, rest...)
		return nil
	})
	if err != nil {
		return err
	}
	return Each(ctx, b.Options.Concurrency, single, func(ctx context.Context, it *Item) error {
		return b.Fail(it, b.Read(ctx, it))
	})
}

// Read fetches one item's live object.
func (b *Batch) Read(ctx context.Context, it *Item) error {
	live, err := b.API.Get(ctx, it.Address)
	b.setLive(it, live)
	return err
}

func (b *Batch) setLive(it *Item, live map[string]any) {
	it.Live, it.First = live, ownership.AppliedFields(live, b.Options.FieldManager) == nil
}

// readByList reads a large group with one list, and returns the items that this
// does not settle. The list is bounded, since the collection may dwarf the group.
func (b *Batch) readByList(ctx context.Context, group []*Item) (rest []*Item) {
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
			rest = append(rest, it)
		}
	}
	return rest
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
