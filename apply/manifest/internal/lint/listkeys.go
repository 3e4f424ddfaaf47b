package lint

import (
	"fmt"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/rule"
)

// checkListKeys reports the entries of a list that server-side apply cannot tell apart.
func (c *Checker) checkListKeys(n field.Node) {
	list := field.List(n.Value)
	if len(list) < 2 || n.Type.Kind() != reflect.Slice {
		return
	}
	names, isKeyed := keyFields(n)
	if !isKeyed {
		return
	}
	first := make(map[string]int, len(list))
	for i, entry := range list {
		key, ok := entryKey(entry, n.Type.Elem(), names)
		if !ok {
			continue
		}
		earlier, isRepeated := first[key]
		if !isRepeated {
			first[key] = i
			continue
		}
		message := fmt.Sprintf("has the same key as %s[%d]: %s", n.Path.Name(), earlier, object.Line(key))
		c.report(rule.Duplicate, n.Path.Child(i), message, "keep one entry with that key")
	}
}

// keyFields returns the fields that identify an entry of a list. A set of plain
// values is keyed, and has no such fields.
func keyFields(n field.Node) (names []string, isKeyed bool) {
	// The Go types declare these keys only in comments, or their tags name one field of two.
	switch n.Type {
	case reflect.TypeFor[[]corev1.ServicePort]():
		return []string{"port", "protocol"}, true
	case reflect.TypeFor[[]corev1.ContainerPort]():
		return []string{"containerPort", "protocol"}, true
	case reflect.TypeFor[[]corev1.TopologySpreadConstraint]():
		return []string{"topologyKey", "whenUnsatisfiable"}, true
	case reflect.TypeFor[[]corev1.ResourceClaim]():
		return []string{"name"}, true
	case reflect.TypeFor[[]corev1.TopologySelectorLabelRequirement]():
		return []string{"key"}, true
	}
	// A pod may repeat a toleration, but a RuntimeClass may not.
	if n.Type == reflect.TypeFor[[]corev1.Toleration]() && n.Path[0] == "scheduling" {
		return []string{"effect", "key", "operator", "value"}, true
	}
	if name := n.Tag.Get("patchMergeKey"); name != "" {
		return []string{name}, true
	}
	return nil, strings.Contains(n.Tag.Get("patchStrategy"), "merge") || isUntaggedSet(n)
}

// isUntaggedSet goes by the name of the struct, which is the same in every API version.
func isUntaggedSet(n field.Node) bool {
	if n.Parent == nil {
		return false
	}
	switch n.Parent.Name() {
	case "ResourcePolicyRule", "NonResourcePolicyRule":
		return true
	case "PodFailurePolicyOnExitCodesRequirement", "ContainerRestartRuleOnExitCodes", "TopologySelectorLabelRequirement":
		return n.Path.Name() == "values"
	case "CSIDriverSpec":
		return n.Path.Name() == "volumeLifecycleModes"
	case "VolumeMount":
		return n.Path.Name() == "bindMountOptions"
	case "NodePodPreemptionPolicy":
		return n.Path.Name() == "disableResizePreemption"
	case "ResourceSliceSpec":
		return n.Path.Name() == "skipNodeOperations"
	case "Endpoint":
		return n.Path.Name() == "addresses"
	case "ValidatingAdmissionPolicyBindingSpec":
		return n.Path.Name() == "validationActions"
	}
	return false
}

// entryKey spells an entry's key as the server does: [port=80,protocol="TCP"],
// or [="a"] in a set. It reports false if the entry has no usable key.
func entryKey(entry any, t reflect.Type, names []string) (string, bool) {
	if len(names) == 0 {
		text, ok := spellScalar(entry)
		return "[=" + text + "]", ok
	}
	pairs := make([]string, len(names))
	for i, name := range names {
		value := field.Get(entry, name)
		if value == nil {
			value = keyDefault(t, name)
		}
		text, ok := spellScalar(value)
		if !ok {
			return "", false
		}
		pairs[i] = name + "=" + text
	}
	return "[" + strings.Join(pairs, ",") + "]", true
}

// keyDefault returns what stands for a key field that an entry omits, or nil.
func keyDefault(entry reflect.Type, name string) any {
	switch {
	case name == "protocol":
		return string(corev1.ProtocolTCP)
	case entry == reflect.TypeFor[corev1.LocalObjectReference](), entry == reflect.TypeFor[corev1.Toleration]():
		return ""
	}
	return nil
}

// checkContainerNames reports an init container that is named like a container.
// The two lists share one set of names.
func (c *Checker) checkContainerNames(pod field.Node) {
	initContainers := field.List(pod.Value, "initContainers")
	if len(initContainers) == 0 {
		return
	}
	taken := map[string]bool{}
	for _, container := range field.List(pod.Value, "containers") {
		taken[field.String(container, "name")] = true
	}
	for i, container := range initContainers {
		if name := field.String(container, "name"); name != "" && taken[name] {
			c.report(rule.Duplicate, pod.Path.Child("initContainers", i), "has the same key as one of the containers: [name="+quote(name)+"]",
				"keep one entry with that key, and rename the other")
		}
	}
}

func spellScalar(value any) (string, bool) {
	switch value.(type) {
	case string, int64:
		return fmt.Sprintf("%#v", value), true
	}
	return "", false
}
