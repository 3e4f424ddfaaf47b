package manifest

import (
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/document"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
)

// An Object is one Kubernetes object and where it came from. One that a program
// builds needs only Unstructured.
type Object struct {
	unstructured.Unstructured
	Source Source

	doc *document.Document
	at  field.Path // within doc, for an item of a List
}

// Objects is a batch, in the order of its input.
type Objects []*Object

// A Source is a place in the input.
type Source struct {
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	Template string `json:"template,omitempty"` // from Helm's "# Source:" comment
}

// String returns "file:line", followed by the template in parentheses.
func (s Source) String() string { return object.Source(s).String() }

// A Ref names an object, whatever its API version.
type Ref struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
}

// String returns "Deployment shop/web", or "Namespace shop".
func (r Ref) String() string { return object.Ref(r).String() }

// Ref returns the object's name.
func (o *Object) Ref() Ref { return Ref(object.RefOf(o.inner().Object)) }

// inner returns the object as the inner packages take it. It is not a copy.
func (o *Object) inner() *object.Object {
	if o == nil {
		return &object.Object{}
	}
	return &object.Object{Unstructured: o.Unstructured, Source: object.Source(o.Source), Doc: o.doc, At: o.at}
}

// copies returns a copy of each object, for the inner packages to work on.
func (objects Objects) copies() object.Objects {
	copies := make(object.Objects, len(objects))
	for i, o := range objects {
		copies[i] = o.inner().Clone()
	}
	return copies
}

func objectOf(o *object.Object) *Object {
	return &Object{Unstructured: o.Unstructured, Source: Source(o.Source), doc: o.Doc, at: o.At}
}

// WriteYAML writes the objects as a multi-document stream. Comments are not kept.
func (objects Objects) WriteYAML(w io.Writer) error {
	for _, o := range objects {
		text, err := yaml.Marshal(o.inner().Object)
		if err == nil {
			_, err = fmt.Fprintf(w, "---\n%s", text)
		}
		if err != nil {
			return fmt.Errorf("writing %s: %w", o.Ref(), err)
		}
	}
	return nil
}
