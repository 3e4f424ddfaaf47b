// Package find reads the metadata of objects, through a server's passing faults.
package find

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"

	"github.com/kubemeta/kubemeta/internal/paging"
	"github.com/kubemeta/kubemeta/retry"
)

// Get returns one object's metadata. It tries again for 30 seconds while the server is [retry.Busy].
func Get(ctx context.Context, client metadata.ResourceInterface, name string) (*metav1.PartialObjectMetadata, error) {
	return whileBusy(ctx, func() (*metav1.PartialObjectMetadata, error) { return client.Get(ctx, name, metav1.GetOptions{}) })
}

// List calls each for the objects that opts select, without their managedFields,
// which are half of the memory. It reads in pages, each with the patience of [Get].
func List(ctx context.Context, client metadata.ResourceInterface, opts metav1.ListOptions, each func(*metav1.PartialObjectMetadata)) error {
	return paging.Each(true, func(token string) (string, error) {
		opts.Limit, opts.Continue = 500, token
		page, err := whileBusy(ctx, func() (*metav1.PartialObjectMetadataList, error) { return client.List(ctx, opts) })
		if err != nil {
			return "", err
		}
		for i := range page.Items {
			page.Items[i].ManagedFields = nil
			each(&page.Items[i])
		}
		return page.Continue, nil
	})
}

// whileBusy leaves a read that is merely slow to the client's own timeout.
func whileBusy[T any](ctx context.Context, read func() (T, error)) (T, error) {
	start := time.Now()
	policy := retry.Policy{Timeout: -1, If: func(err error) bool { return retry.Busy(err) && time.Since(start) < 30*time.Second }}
	return retry.Value(ctx, policy, func(context.Context) (T, error) { return read() })
}
