package object

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
)

// A Ref names an object, whatever its API version.
type Ref struct{ Group, Kind, Namespace, Name string }

// RefOf returns an object's name.
func RefOf(object map[string]any) Ref {
	u := unstructured.Unstructured{Object: object}
	gvk := u.GroupVersionKind()
	return Ref{gvk.Group, gvk.Kind, u.GetNamespace(), u.GetName()}
}

func (r Ref) String() string {
	if r.Namespace == "" {
		return Line(r.Kind + " " + r.Name)
	}
	return Line(r.Kind + " " + r.Namespace + "/" + r.Name)
}

// The API groups that several packages ask about.
const (
	RBACGroup      = "rbac.authorization.k8s.io"
	AdmissionGroup = "admissionregistration.k8s.io"
)

// Is reports whether the object is of that kind. The core group is "".
func (r Ref) Is(group, kind string) bool { return r.Group == group && r.Kind == kind }

func (r Ref) IsSecret() bool    { return r.Is("", "Secret") }
func (r Ref) IsNamespace() bool { return r.Is("", "Namespace") }
func (r Ref) IsCRD() bool       { return r.Is("apiextensions.k8s.io", "CustomResourceDefinition") }
func (r Ref) IsService() bool   { return r.Is("", "Service") }

// IsMigratable reports whether Migrate can replace the kind.
func (r Ref) IsMigratable() bool {
	return r.Group == "apps" && (r.Kind == "Deployment" || r.Kind == "StatefulSet" || r.Kind == "DaemonSet")
}

// IsWorkload reports whether the kind has an immutable selector and a pod template.
func (r Ref) IsWorkload() bool {
	return r.IsMigratable() || r.Is("apps", "ReplicaSet") || r.Is("batch", "Job")
}

// TemplatePath leads to what the object's pods are made from, which for a Pod is itself.
func (r Ref) TemplatePath() field.Path {
	switch {
	case r.Is("", "Pod"):
		return nil
	case r.Is("batch", "CronJob"):
		return field.Path{"spec", "jobTemplate", "spec", "template"}
	}
	return field.Path{"spec", "template"}
}
