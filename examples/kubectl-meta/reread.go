package main

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
)

// After a conflict, a write reads its object again by name. An object that came
// from a list may by then be another one, or no longer be selected.

// checkSelected is enough on reads, because a patch holds only for the version that was read.
func (o *object) checkSelected(ctx context.Context, current metav1.Object) error {
	if o.listedBy == nil {
		return nil
	}
	if current.GetUID() != o.meta.UID {
		return errors.New("was deleted and created again after it was selected, and is left alone; run the command again if it is meant too")
	}
	opts := *o.listedBy
	if opts.LabelSelector == "" && opts.FieldSelector == "" {
		return nil
	}
	// Only the server can evaluate a field selector.
	selector, err := fields.ParseSelector(opts.FieldSelector)
	if err != nil {
		return err
	}
	byName := fields.OneTermEqualSelector("metadata.name", o.name)
	if !selector.Empty() {
		byName = fields.AndSelectors(selector, byName)
	}
	opts.FieldSelector = byName.String()
	list, err := o.client.List(ctx, opts)
	if err == nil && len(list.Items) == 0 {
		return errors.New("has changed and no longer matches the selector, so it is left as it is now")
	}
	return err
}

// selectedMetadata and selectedWhole are clients whose Get calls checkSelected.
type (
	selectedMetadata struct {
		metadata.ResourceInterface
		object *object
	}
	selectedWhole struct {
		dynamic.ResourceInterface
		object *object
	}
)

func (c selectedMetadata) Get(ctx context.Context, name string, opts metav1.GetOptions, subresources ...string) (*metav1.PartialObjectMetadata, error) {
	current, err := c.ResourceInterface.Get(ctx, name, opts, subresources...)
	if err != nil {
		return nil, err
	}
	return current, c.object.checkSelected(ctx, current)
}

func (c selectedWhole) Get(ctx context.Context, name string, opts metav1.GetOptions, subresources ...string) (*unstructured.Unstructured, error) {
	current, err := c.ResourceInterface.Get(ctx, name, opts, subresources...)
	if err != nil {
		return nil, err
	}
	return current, c.object.checkSelected(ctx, current)
}
