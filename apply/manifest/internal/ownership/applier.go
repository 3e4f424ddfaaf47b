package ownership

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
)

// An Applier is a field manager at work on one object.
type Applier struct {
	Manager string
	// Predecessors are the managers that it inherits everything from.
	Predecessors []string
	// First is true if it has not applied the object before. Only then does it
	// inherit from its predecessors and from kubectl's last applied manifest.
	First bool
	// Force is true if it overrides any manager.
	Force bool
}

// AppliedFields returns what a manager's applies own in an object, or nil.
func AppliedFields(object map[string]any, manager string) any {
	for _, e := range field.List(object, "metadata", "managedFields") {
		if field.String(e, "manager") == manager && field.String(e, "operation") == "Apply" && field.String(e, "subresource") == "" {
			return field.Get(e, "fieldsV1")
		}
	}
	return nil
}

// HasApplied reports whether a manager has applied the object before.
func HasApplied(object map[string]any, manager string) bool {
	return AppliedFields(object, manager) != nil || AppliedFields(object, markOf(manager)) != nil
}

// Mark returns the managedFields entry that records an apply of a manifest with no
// field but its name. The server itself keeps no trace of such an apply.
func Mark(manager, apiVersion string) map[string]any {
	return map[string]any{
		"manager": markOf(manager), "operation": "Apply", "apiVersion": apiVersion, "fieldsType": "FieldsV1",
		"fieldsV1": map[string]any{"f:metadata": map[string]any{"f:name": map[string]any{}}},
	}
}

func markOf(manager string) string { return manager + "-applied" }

// Merger names the manager that changes a shared map on the applier's behalf.
func (a Applier) Merger() string { return a.Manager + "-merge" }

// IsSoleWriter reports, cheaply, that live needs no plan: nothing in it is anybody else's.
func (a Applier) IsSoleWriter(live map[string]any) bool {
	return !slices.ContainsFunc(field.List(live, "metadata", "managedFields"), func(e any) bool {
		r := a.roleOf(metav1.ManagedFieldsEntry{
			Manager:     field.String(e, "manager"),
			Operation:   metav1.ManagedFieldsOperationType(field.String(e, "operation")),
			Subresource: field.String(e, "subresource"),
		})
		return r != ownApply && r != untouchable
	})
}

// A role is what the manager of a managedFields entry is to the applier.
type role int

const (
	stranger        role = iota // any other program
	untouchable                 // a writer of the status, or the entry of Mark
	kubectlEdit                 // kubectl edit, patch, label, scale and the like
	kubectlManifest             // kubectl create or apply, or whoever wrote before anybody tracked it
	merger                      // see Applier.Merger
	inherited                   // the applier's own creates and updates, or a predecessor
	ownApply
)

const clientSideApply = "kubectl-client-side-apply"

func (r role) isOurs() bool { return r == ownApply || r == inherited }

func (a Applier) roleOf(e metav1.ManagedFieldsEntry) role {
	isKubectl := e.Manager == "kubectl" || strings.HasPrefix(e.Manager, "kubectl-")
	switch {
	case e.Subresource == "scale" && isKubectl:
		return kubectlEdit
	case e.Subresource == "scale":
		return stranger
	case e.Subresource != "", e.Manager == markOf(a.Manager):
		return untouchable
	case e.Manager == a.Manager && e.Operation == metav1.ManagedFieldsOperationApply:
		return ownApply
	case e.Manager == a.Manager, a.First && slices.Contains(a.Predecessors, e.Manager):
		return inherited
	case e.Manager == a.Merger():
		return merger
	case slices.Contains([]string{"kubectl", "kubectl-create", clientSideApply, "kubectl-last-applied", "before-first-apply"}, e.Manager):
		return kubectlManifest
	case isKubectl, e.Manager == "ancient-changes":
		return kubectlEdit
	}
	return stranger
}
