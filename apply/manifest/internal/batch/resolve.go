package batch

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/api"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/lint"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/rule"
)

// New finds each object's resource and namespace, and checks it offline.
// Beside an error, the batch still has the offline findings.
func New(ctx context.Context, client *api.Client, opts Options, objects object.Objects) (*Batch, error) {
	b := &Batch{API: client, Options: opts, ByRef: map[object.Ref]*Item{}, ByKind: map[schema.GroupKind][]*Item{}, lists: map[api.Collection]listing{}}
	served, err := b.discover(ctx, objects)
	crds := map[schema.GroupKind]*Item{}
	items := make([]*Item, len(objects))
	for i, o := range objects {
		items[i] = &Item{Object: o}
		if o.Ref().IsCRD() && !o.IsSkippedHook() {
			crds[schema.GroupKind{Group: field.String(o.Object, "spec", "group"), Kind: field.String(o.Object, "spec", "names", "kind")}] = items[i]
		}
	}
	checker := lint.NewChecker()
	for _, it := range items {
		gvk := it.GroupVersionKind()
		if err == nil && lint.CheckType(it.Object) == nil && !it.IsSkippedHook() {
			it.CRD = crds[gvk.GroupKind()]
			b.resolve(it, served[gvk.GroupVersion()])
		}
		it.Ref = it.Object.Ref()
		for _, f := range checker.Check(it.Object) {
			b.add(it, f)
		}
		switch {
		case it.IsSkippedHook():
			b.All = append(b.All, it)
		case b.ByRef[it.Ref] == nil, it.Failed():
			b.All = append(b.All, it)
			b.ByRef[it.Ref] = it
			b.Items = append(b.Items, it)
			b.ByKind[gvk.GroupKind()] = append(b.ByKind[gvk.GroupKind()], it)
		}
	}
	for _, it := range b.Items {
		if it.CRD != nil {
			it.CRD = b.ByRef[it.CRD.Ref] // of identical copies, the one that was kept
		}
	}
	return b, err
}

// discover returns the served kinds of the API versions that the objects use.
func (b *Batch) discover(ctx context.Context, objects object.Objects) (map[schema.GroupVersion]map[string]metav1.APIResource, error) {
	served := map[schema.GroupVersion]map[string]metav1.APIResource{}
	for _, o := range objects {
		if lint.CheckType(o) == nil && !o.IsSkippedHook() {
			served[o.GroupVersionKind().GroupVersion()] = nil
		}
	}
	var mu sync.Mutex
	return served, Each(ctx, b.Options.Concurrency, slices.Collect(maps.Keys(served)), func(ctx context.Context, gv schema.GroupVersion) error {
		kinds, err := b.API.Kinds(ctx, gv)
		mu.Lock()
		defer mu.Unlock()
		served[gv] = kinds
		return err
	})
}

func (b *Batch) resolve(it *Item, kinds map[string]metav1.APIResource) {
	resource, served := kinds[it.GetKind()]
	it.Served = served
	if !served {
		if it.CRD == nil || !definesVersion(it.CRD.Object, it.GroupVersionKind().Version) {
			b.Report(it, it.Finding(rule.UnknownKind, field.Path{"kind"},
				fmt.Sprintf("neither the cluster nor a CRD in the batch serves %s in %s", it.GetKind(), it.GetAPIVersion()),
				"add the CRD, or take kind and apiVersion from kubectl api-resources"))
			return
		}
		spec := it.CRD.Object.Object["spec"]
		resource.Name, resource.Namespaced = field.String(spec, "names", "plural"), field.String(spec, "scope") != "Cluster"
	}
	switch namespace := field.Get(it.Object.Object, "metadata", "namespace"); {
	case !resource.Namespaced:
		it.SetNamespace("")
	case namespace == nil || namespace == "":
		it.SetNamespace(b.Options.Namespace)
	case b.Options.EnforceNamespace && namespace != b.Options.Namespace:
		b.Report(it, it.Finding(rule.Identity, field.Path{"metadata", "namespace"},
			fmt.Sprintf("differs from the requested namespace %q", b.Options.Namespace), "request none, or the same one"))
	}
	it.Address = api.Collection{APIVersion: it.GetAPIVersion(), Resource: resource.Name, Namespace: it.GetNamespace()}.Named(it.GetName())
}

func definesVersion(crd *object.Object, version string) bool {
	return field.String(crd.Object, "spec", "version") == version ||
		slices.ContainsFunc(field.List(crd.Object, "spec", "versions"), func(v any) bool {
			return field.String(v, "name") == version && field.Get(v, "served") == true
		})
}
