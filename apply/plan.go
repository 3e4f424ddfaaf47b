package apply

import (
	"encoding/json"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemeta/kubemeta/internal/nodes"
)

// A Plan is the difference between an object and what is wanted of it. The
// exported lists mean what they do in a [Result].
type Plan struct {
	// Patch is a JSON merge patch of the changed keys and the ledger, or nil if
	// nothing changes. It carries the object's resourceVersion, so the server
	// answers with a conflict if the plan is out of date.
	Patch    []byte
	Changes  []Change
	Held     []Key
	Refused  []*KeyError
	Warnings []string

	labels, annotations map[string]*string // nil removes
	spec                *nodes.Spec        // set when taints change
	lifts               bool               // it opens a startup gate
	keyChanges          []keyChange
}

// Mutate makes the plan's changes, ledger included, to the object that it was
// made for. Use it before Create, or inside controller-runtime's CreateOrUpdate.
// The object gets new maps, so one that it shared with a selector is unchanged.
func (p *Plan) Mutate(obj metav1.Object) {
	if p.labels != nil {
		obj.SetLabels(merged(obj.GetLabels(), p.labels))
	}
	if p.annotations != nil {
		obj.SetAnnotations(merged(obj.GetAnnotations(), p.annotations))
	}
	if p.spec != nil {
		setTaints(obj, p.spec.Taints)
	}
}

func merged(live map[string]string, patch map[string]*string) map[string]string {
	out := make(map[string]string, len(live)+len(patch))
	maps.Copy(out, live)
	for name, value := range patch {
		if value == nil {
			delete(out, name)
		} else {
			out[name] = *value
		}
	}
	return out
}

// set records a label or annotation for the patch.
func (p *Plan) set(key Key, value *string) {
	patch := &p.labels
	if key.Kind == KindAnnotation {
		patch = &p.annotations
	}
	if *patch == nil {
		*patch = map[string]*string{}
	}
	(*patch)[key.Name] = value
}

func (p *Plan) encode(resourceVersion string) []byte {
	if p.labels == nil && p.annotations == nil && p.spec == nil {
		return nil
	}
	// omitempty is vital: "labels": null would remove every label.
	type metadata struct {
		ResourceVersion string             `json:"resourceVersion,omitempty"`
		Labels          map[string]*string `json:"labels,omitempty"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
	}
	data, _ := json.Marshal(struct { // strings and maps always encode
		Metadata metadata    `json:"metadata"`
		Spec     *nodes.Spec `json:"spec,omitempty"`
	}{metadata{resourceVersion, p.labels, p.annotations}, p.spec})
	return data
}
