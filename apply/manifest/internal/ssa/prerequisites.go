package ssa

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/batch"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
)

// The stages of an apply, in order.
const (
	definitionStage = iota // namespaces and CRDs
	settingStage           // what pods and bindings refer to
	wiringStage            // Services widen their selectors before pods change
	workloadStage
	lastStage // what intercepts requests, once its own pods exist
)

func (it *item) stage() int {
	switch ref := it.Ref; {
	case ref.IsNamespace(), ref.IsCRD():
		return definitionStage
	case ref.Group == object.AdmissionGroup, ref.Group == "apiregistration.k8s.io":
		return lastStage
	case it.GoType() == nil:
		return workloadStage
	case ref.IsSecret() && it.Object.Object["type"] == "kubernetes.io/service-account-token":
		return wiringStage // it is deleted if its account is missing
	}
	switch it.Ref.Kind {
	case "ServiceAccount", "Secret", "ConfigMap", "Role", "ClusterRole", "ResourceQuota", "LimitRange",
		"PriorityClass", "RuntimeClass", "StorageClass", "IngressClass", "PersistentVolume", "PodSecurityPolicy":
		return settingStage
	case "RoleBinding", "ClusterRoleBinding", "Service", "PersistentVolumeClaim", "NetworkPolicy":
		return wiringStage
	}
	return workloadStage
}

// blockers returns the prerequisites without which a dry run of the item is
// impossible, or is judged by a schema that is about to change.
func (r *Run) blockers(it *item) (needs []*item, impossible bool) {
	if ns := r.namespaceOf(it); ns != nil && ns.Live == nil {
		needs, impossible = append(needs, ns), true
	}
	if it.crd != nil && (!it.Served || it.crd.changes("spec")) {
		needs, impossible = append(needs, it.crd), impossible || !it.Served
	}
	return needs, impossible
}

func (r *Run) namespaceOf(it *item) *item {
	return r.named(object.Ref{Kind: "Namespace", Name: it.Ref.Namespace})
}

// changes reports whether the write that is due changes one of the top-level
// fields. Given none, it asks about all but the metadata.
func (it *item) changes(fields ...string) bool {
	return it.pending && (it.changed == nil || slices.ContainsFunc(it.changed, func(name string) bool {
		return slices.Contains(fields, name) || (fields == nil && name != "metadata")
	}))
}

// admissionInputs returns the objects in the batch that are about to change and
// that built-in admission reads when it judges the item.
func (r *Run) admissionInputs(it *item) []*item {
	namespace, manifest := it.Ref.Namespace, it.Object.Object
	var refs []object.Ref
	var inputs []*item
	switch ref := it.Ref; {
	case ref.Is("", "Pod"):
		account := cmp.Or(field.String(manifest, "spec", "serviceAccountName"), field.String(manifest, "spec", "serviceAccount"), "default")
		refs = []object.Ref{
			{Kind: "ServiceAccount", Namespace: namespace, Name: account},
			{Group: "scheduling.k8s.io", Kind: "PriorityClass", Name: field.String(manifest, "spec", "priorityClassName")},
			{Group: "node.k8s.io", Kind: "RuntimeClass", Name: field.String(manifest, "spec", "runtimeClassName")},
		}
		inputs = r.inNamespace("LimitRange", namespace)
	case ref.Is("", "PersistentVolumeClaim"):
		refs = []object.Ref{{Group: "storage.k8s.io", Kind: "StorageClass", Name: cmp.Or(field.String(manifest, "spec", "storageClassName"), field.String(it.Live, "spec", "storageClassName"))}}
		inputs = r.inNamespace("LimitRange", namespace)
	case ref.Is(object.RBACGroup, "RoleBinding"), ref.Is(object.RBACGroup, "ClusterRoleBinding"):
		role := object.Ref{Group: object.RBACGroup, Kind: "ClusterRole", Name: field.String(manifest, "roleRef", "name")}
		if field.String(manifest, "roleRef", "kind") == "Role" {
			role.Kind, role.Namespace = "Role", namespace
		}
		refs = []object.Ref{role}
	}
	for _, ref := range refs {
		inputs = append(inputs, r.named(ref))
	}
	return slices.DeleteFunc(inputs, func(input *item) bool { return input == nil || !input.changes() })
}

func (r *Run) inNamespace(kind, namespace string) []*item {
	return slices.DeleteFunc(r.ofKind("", kind), func(it *item) bool { return it.Ref.Namespace != namespace })
}

// prerequisitesFor returns the objects in the batch whose write could lift the server's
// refusal of the item, or nil. They form no cycle: bindings, pods and claims need
// settings, settings need quotas, quotas need namespaces, and namespaces need policies
// and what runs a webhook, which need nothing.
func (r *Run) prerequisitesFor(it *item, err error, refused map[*item]verdict) []*item {
	if !batch.IsAdmissionRefusal(err) || it.stage() == lastStage {
		return nil
	}
	message := err.Error()
	needs := r.policiesNamedIn(message)
	if needs == nil && batch.FailedWebhook(err) != "" {
		needs = r.webhookBackend(message, refused)
	}
	if it.stage() == definitionStage {
		return needs
	}
	needs = append(needs, r.admissionInputs(it)...)
	if ns := r.namespaceOf(it); ns != nil && ns.changes("metadata") {
		needs = append(needs, ns) // its labels choose the policies that apply
	}
	if !it.Ref.Is("", "ResourceQuota") && !it.Ref.Is("", "LimitRange") {
		for _, quota := range r.inNamespace("ResourceQuota", it.Ref.Namespace) {
			if quota.changes() && strings.Contains(message, "quota: "+quota.Ref.Name) {
				needs = append(needs, quota)
			}
		}
	}
	return needs
}

// policiesNamedIn returns the webhook configurations and policies that a refusal names and the batch changes.
func (r *Run) policiesNamedIn(message string) (policies []*item) {
	for _, kind := range []string{"ValidatingWebhookConfiguration", "MutatingWebhookConfiguration", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"} {
		for _, policy := range r.ofKind(object.AdmissionGroup, kind) {
			named := strings.Contains(message, "'"+policy.Ref.Name+"'") || slices.ContainsFunc(field.List(policy.Live, "webhooks"), func(hook any) bool {
				return strings.Contains(message, `webhook "`+field.String(hook, "name")+`"`)
			})
			if named && policy.Live != nil && policy.changes() {
				policies = append(policies, policy)
			}
		}
	}
	return policies
}

var serviceURL = regexp.MustCompile(`https://([a-z0-9-]+)\.([a-z0-9-]+)\.svc\b`)

// webhookBackend returns what the batch changes in the namespace of a webhook that
// does not answer, provided that it has the webhook's Service. Any of it may be the repair.
func (r *Run) webhookBackend(message string, refused map[*item]verdict) []*item {
	m := serviceURL.FindStringSubmatch(message)
	if m == nil || r.named(object.Ref{Kind: "Service", Namespace: m[2], Name: m[1]}) == nil {
		return nil
	}
	if _, ok := r.backends[m[2]]; !ok {
		r.backends[m[2]] = nil
		for _, it := range r.items {
			if _, isRefused := refused[it]; it.Ref.Namespace == m[2] && it.changes() && it.needs == nil && !isRefused {
				r.backends[m[2]] = append(r.backends[m[2]], it)
			}
		}
	}
	return slices.Clip(r.backends[m[2]])
}
