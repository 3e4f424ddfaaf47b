package object

import (
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
)

func NameOf(object map[string]any) string { return field.String(object, "metadata", "name") }

func UIDOf(object map[string]any) string { return field.String(object, "metadata", "uid") }

func IsDeleting(object map[string]any) bool {
	return field.Get(object, "metadata", "deletionTimestamp") != nil
}

func VersionOf(object map[string]any) string {
	return field.String(object, "metadata", "resourceVersion")
}

func ControllerOf(object map[string]any) map[string]any {
	for _, owner := range field.List(object, "metadata", "ownerReferences") {
		if field.Get(owner, "controller") == true {
			return field.Map(owner)
		}
	}
	return nil
}

func IsFinished(pod map[string]any) bool {
	phase := field.String(pod, "status", "phase")
	return phase == "Succeeded" || phase == "Failed" || IsDeleting(pod)
}

// ServerMetadata lists the metadata that the server writes.
func ServerMetadata() []string {
	return []string{"managedFields", "resourceVersion", "generation", "uid", "creationTimestamp", "selfLink"}
}

// Content returns a shallow copy of an object without its status and bookkeeping.
func Content(object map[string]any) map[string]any {
	if object == nil {
		return nil
	}
	object, metadata := maps.Clone(object), maps.Clone(field.Map(object, "metadata"))
	object["metadata"] = metadata
	delete(object, "status")
	for _, key := range ServerMetadata() {
		delete(metadata, key)
	}
	annotations := maps.Clone(field.Map(metadata, "annotations"))
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	delete(metadata, "annotations")
	if len(annotations) > 0 {
		metadata["annotations"] = annotations
	}
	return object
}
