package manifest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/api"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/ownership"
)

// A batch is the state of one call.
type batch struct {
	*Client
	items  []*item
	byRef  map[Ref]*item
	byKind map[schema.GroupKind][]*item
}

// An item is one object of a batch. One goroutine works on it at a time.
type item struct {
	*Object  // a copy, with its namespace resolved
	ref      Ref
	address  api.Address
	crd      *item // defines its kind, if that is in the batch
	served   bool
	live     map[string]any
	findings Findings

	body    map[string]any  // what is sent
	first   bool            // this manager has not applied the object before
	plan    *ownership.Plan // nil if nobody else has written the object
	rewrite bool            // the apply alone would not remove what leaves the manifest
	needs   []*item         // prerequisites to write before its dry run counts
	outcome Outcome         // as the dry run foresees it
	pending bool            // a write is due
	changed []string        // the top-level fields that it changes; nil if not known
	removed []string        // the paths of the fields that it removes
	diff    string
}

func (it *item) failed() bool { return it.findings.Err() != nil }

// report adds findings that the item does not have yet.
func (b *batch) report(it *item, findings ...*Finding) {
	for _, f := range findings {
		if b.opts.WarningsAsErrors {
			f.Severity = Error
		}
		if !slices.ContainsFunc(it.findings, func(g *Finding) bool { return g.Field == f.Field && g.Message == f.Message }) {
			it.findings = append(it.findings, f)
		}
	}
}

// fail records the server's refusal of an item. Any other error is returned,
// and ends the call: it would be the same for every item.
func (b *batch) fail(it *item, err error) error {
	if status := apierrors.APIStatus(nil); !errors.As(err, &status) {
		return err
	}
	b.report(it, explain(it, err)...)
	return nil
}

func (b *batch) findings() Findings {
	var all Findings
	for _, it := range b.items {
		all = append(all, it.findings...)
	}
	return all
}

func (b *batch) where(keep func(*item) bool) []*item {
	return slices.DeleteFunc(slices.Clone(b.items), func(it *item) bool { return !keep(it) })
}

// newBatch finds each object's resource and namespace, and checks it offline.
// Beside an error, the batch still has the offline findings.
func (c *Client) newBatch(ctx context.Context, objects Objects) (*batch, error) {
	b := &batch{Client: c, byRef: map[Ref]*item{}, byKind: map[schema.GroupKind][]*item{}}
	served, err := c.discover(ctx, objects)
	crds := map[schema.GroupKind]*item{}
	items := make([]*item, len(objects))
	for i, o := range objects {
		items[i] = &item{Object: o.clone()}
		if o.Ref().isCRD() {
			crds[schema.GroupKind{Group: field.String(o.Object, "spec", "group"), Kind: field.String(o.Object, "spec", "names", "kind")}] = items[i]
		}
	}
	checker := newChecker()
	for _, it := range items {
		gvk := it.GroupVersionKind()
		if err == nil && checkType(it.Object) == nil {
			it.crd = crds[gvk.GroupKind()]
			b.resolve(it, served[gvk.GroupVersion()])
		}
		it.ref = it.Ref()
		offline := checker.check(it.Object)
		if c.opts.WarningsAsErrors {
			offline = offline.Strict()
		}
		it.findings = append(it.findings, offline...)
		if first := b.byRef[it.ref]; first == nil || it.failed() {
			b.byRef[it.ref] = it
			b.items = append(b.items, it)
			b.byKind[gvk.GroupKind()] = append(b.byKind[gvk.GroupKind()], it)
		}
	}
	for _, it := range b.items {
		if it.crd != nil {
			it.crd = b.byRef[it.crd.ref] // of identical copies, the one that was kept
		}
	}
	return b, err
}

// discover returns the served kinds of the API versions that the objects use.
func (c *Client) discover(ctx context.Context, objects Objects) (map[schema.GroupVersion]map[string]metav1.APIResource, error) {
	served := map[schema.GroupVersion]map[string]metav1.APIResource{}
	for _, o := range objects {
		if checkType(o) == nil {
			served[o.GroupVersionKind().GroupVersion()] = nil
		}
	}
	var mu sync.Mutex
	return served, each(ctx, c.opts.Concurrency, slices.Collect(maps.Keys(served)), func(ctx context.Context, gv schema.GroupVersion) error {
		kinds, err := c.api.Kinds(ctx, gv)
		mu.Lock()
		defer mu.Unlock()
		served[gv] = kinds
		return err
	})
}

func (b *batch) resolve(it *item, kinds map[string]metav1.APIResource) {
	resource, served := kinds[it.GetKind()]
	if it.served = served; !served {
		if it.crd == nil || !definesVersion(it.crd.Object, it.GroupVersionKind().Version) {
			b.report(it, it.finding(RuleUnknownKind, field.Path{"kind"},
				fmt.Sprintf("neither the cluster nor a CRD in the batch serves %s in %s", it.GetKind(), it.GetAPIVersion()),
				"add the CRD, or take kind and apiVersion from kubectl api-resources"))
			return
		}
		spec := it.crd.Object.Object["spec"]
		resource.Name, resource.Namespaced = field.String(spec, "names", "plural"), field.String(spec, "scope") != "Cluster"
	}
	switch namespace := field.Get(it.Object.Object, "metadata", "namespace"); {
	case !resource.Namespaced:
		it.SetNamespace("")
	case namespace == nil || namespace == "":
		it.SetNamespace(b.opts.Namespace)
	case b.opts.EnforceNamespace && namespace != b.opts.Namespace:
		b.report(it, it.finding(RuleIdentity, field.Path{"metadata", "namespace"},
			fmt.Sprintf("differs from the requested namespace %q", b.opts.Namespace), "request none, or the same one"))
	}
	it.address = api.Collection{APIVersion: it.GetAPIVersion(), Resource: resource.Name, Namespace: it.GetNamespace()}.Named(it.GetName())
}

func definesVersion(crd *Object, version string) bool {
	return field.String(crd.Object, "spec", "version") == version ||
		slices.ContainsFunc(field.List(crd.Object, "spec", "versions"), func(v any) bool {
			return field.String(v, "name") == version && field.Get(v, "served") == true
		})
}

// readLive fetches the live objects of the wanted kinds.
func (b *batch) readLive(ctx context.Context, wanted func(Ref) bool) error {
	groups := map[api.Collection][]*item{}
	for _, it := range b.items {
		unnamed := slices.ContainsFunc(it.findings, func(f *Finding) bool { return f.Rule == RuleIdentity })
		if it.served && wanted(it.ref) && it.ref.Name != "" && !unnamed {
			groups[it.address.Collection] = append(groups[it.address.Collection], it)
		}
	}
	var mu sync.Mutex
	var single []*item
	err := each(ctx, b.opts.Concurrency, slices.Collect(maps.Values(groups)), func(ctx context.Context, group []*item) error {
		rest := b.readByList(ctx, group)
		mu.Lock()
		defer mu.Unlock()
		single = append(single, rest...)
		return nil
	})
	if err != nil {
		return err
	}
	return each(ctx, b.opts.Concurrency, single, func(ctx context.Context, it *item) error {
		return b.fail(it, b.read(ctx, it))
	})
}

func (b *batch) read(ctx context.Context, it *item) error {
	live, err := b.api.Get(ctx, it.address)
	b.setLive(it, live)
	return err
}

func (b *batch) setLive(it *item, live map[string]any) {
	it.live, it.first = live, ownership.AppliedFields(live, b.opts.FieldManager) == nil
}

// readByList reads a large group with one list, and returns the items that this
// does not settle. The list is bounded, since the collection may dwarf the group.
func (b *batch) readByList(ctx context.Context, group []*item) (rest []*item) {
	const worthListing = 16
	if len(group) < worthListing {
		return group
	}
	list, more, err := b.api.Page(ctx, group[0].address.Collection, 2*len(group), "")
	byName := map[string]map[string]any{}
	for _, live := range list {
		byName[nameOf(live)] = live
	}
	for _, it := range group {
		b.setLive(it, byName[it.ref.Name])
		if it.live == nil && (more != "" || err != nil) {
			rest = append(rest, it)
		}
	}
	return rest
}

func nameOf(object map[string]any) string { return field.String(object, "metadata", "name") }

func uidOf(object map[string]any) string { return field.String(object, "metadata", "uid") }

func isDeleting(object map[string]any) bool {
	return field.Get(object, "metadata", "deletionTimestamp") != nil
}
