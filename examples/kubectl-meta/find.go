package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/pager"

	"github.com/kubemeta/kubemeta/apply"
	"github.com/kubemeta/kubemeta/examples/internal/program"
	"github.com/kubemeta/kubemeta/retry"
)

// find reads the metadata, and only that, of the objects that args select.
func (a *app) find(ctx context.Context, s *selection, args []string) ([]*object, error) {
	queries, parseErr := a.queries(s, args)
	opts, optsErr := s.listOptions()
	if err := cmp.Or(parseErr, optsErr); err != nil {
		return nil, err
	}
	config, configErr := a.restConfig()
	namespace, explicit, namespaceErr := a.namespace()
	if err := cmp.Or(configErr, namespaceErr); err != nil {
		return nil, err
	}
	client, err := metadata.NewForConfig(apply.CaptureWarnings(config))
	if err != nil {
		return nil, program.Usage(err)
	}

	var objects []*object
	seen := map[identity]bool{}
	add := func(r resource, namespace, name string) *object {
		o := &object{resource: r, namespace: namespace, name: name, client: client.Resource(r.gvr).Namespace(namespace)}
		if !seen[o.identity()] {
			seen[o.identity()] = true
			objects = append(objects, o)
		}
		return o
	}
	for _, q := range queries {
		resources, err := a.awaitType(ctx, s.wait, q.typ)
		if err != nil {
			return nil, err
		}
		for _, r := range resources {
			scope := cmp.Or(q.namespace, namespace)
			if !r.namespaced || s.allNamespaces {
				scope = metav1.NamespaceAll
			}
			switch {
			case explicit && scope != metav1.NamespaceAll && scope != namespace:
				err = usagef("%s/%s is in the namespace %q, not %q; leave out -n", r.kind, q.name, scope, namespace)
			case s.wait != nil:
				add(r, scope, q.name) // the write reads it, for as long as that takes
			case q.name != "":
				err = add(r, scope, q.name).read(ctx)
			default:
				err = list(ctx, client.Resource(r.gvr).Namespace(scope), opts, func(m *metav1.PartialObjectMetadata) {
					o := add(r, m.Namespace, m.Name)
					o.meta, o.listedBy, o.client = m, &opts, selectedMetadata{o.client, o}
				})
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return objects, nil
}

// awaitType is resolve, which under a wait outlasts a server that is not up.
func (a *app) awaitType(ctx context.Context, wait *retry.Policy, typ string) ([]resource, error) {
	if wait == nil {
		return a.resolve(typ)
	}
	return retry.Value(ctx, *wait, func(context.Context) ([]resource, error) { return a.resolve(typ) })
}

// read fetches a named object. The server's refusal concerns that object alone;
// any other failure would only repeat, and is returned.
func (o *object) read(ctx context.Context) error {
	meta, err := patiently(ctx, func() (*metav1.PartialObjectMetadata, error) { return o.client.Get(ctx, o.name, metav1.GetOptions{}) })
	switch {
	case err == nil:
		o.meta = meta
	case isAnswer(err) && !isPassing(err):
		o.err = err
	default:
		return fmt.Errorf("%s: %w", o, err)
	}
	return nil
}

func isAnswer(err error) bool { return errors.As(err, new(*apierrors.StatusError)) }

// isPassing leaves out a wrong address and a denial, which should fail at once.
func isPassing(err error) bool {
	return isAnswer(err) && !apierrors.IsForbidden(err) && retry.Transient(err)
}

// patiently repeats a read for 30 seconds while the server reports a passing
// fault. A read that is merely slow is left to --request-timeout.
func patiently[T any](ctx context.Context, read func() (T, error)) (T, error) {
	start := time.Now()
	policy := retry.Policy{Timeout: -1, If: func(err error) bool { return isPassing(err) && time.Since(start) < 30*time.Second }}
	return retry.Value(ctx, policy, func(context.Context) (T, error) { return read() })
}

func list(ctx context.Context, client metadata.ResourceInterface, opts metav1.ListOptions, each func(*metav1.PartialObjectMetadata)) error {
	pages := pager.New(func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		return patiently(ctx, func() (runtime.Object, error) { return client.List(ctx, opts) })
	})
	return pages.EachListItem(ctx, opts, func(item runtime.Object) error {
		if m, ok := item.(*metav1.PartialObjectMetadata); ok {
			m.ManagedFields = nil // half of the memory, and of no use here
			each(m)
		}
		return nil
	})
}
