package ownership

import (
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
)

// This file holds what managedFields does not say about the built-in kinds.

// isReplicas marks the one field that is not inherited with the rest. A create owns
// even a defaulted count, and on old servers keeps owning it while an autoscaler
// changes it. Removing it would scale down to one.
func isReplicas(p fieldpath.Path) bool {
	return p.Equals(fieldpath.MakePathOrDie("spec", "replicas"))
}

// isMisattributed reports whether a manager owns a field that it never set. Kubernetes
// 1.18 can give the claim templates to the controller that updates a StatefulSet's status.
func isMisattributed(manager string, p fieldpath.Path) bool {
	return manager == "kube-controller-manager" && nameAt(p, -1) == "volumeClaimTemplates"
}

// isServers reports whether p is a field that only the server sets, such as the uid.
func isServers(p fieldpath.Path) bool {
	if len(p) == 1 {
		return nameAt(p, -1) == "status"
	}
	isMetadata := len(p) == 2 && nameAt(p, -2) == "metadata"
	return isMetadata && !slices.Contains([]string{"labels", "annotations", "finalizers", "ownerReferences"}, nameAt(p, -1))
}

// isDefaultedInReference reports whether the server fills in p inside an atomic struct.
func isDefaultedInReference(p fieldpath.Path) bool {
	at := nameAt(p, -2) + "." + nameAt(p, -1)
	return at == "fieldRef.apiVersion" || at == "resourceFieldRef.divisor" || at == "roleRef.apiGroup"
}

// copyOf returns where the server copies a field of the object to, or nil.
func copyOf(object map[string]any, p fieldpath.Path) fieldpath.Path {
	version := field.String(object, "apiVersion")
	switch {
	case version == "v1" && object["kind"] == "Secret" && len(p) == 2 && nameAt(p, -2) == "stringData":
		return fieldpath.MakePathOrDie("data", nameAt(p, -1))
	case !slices.Contains([]string{"apps/v1", "batch/v1", "batch/v1beta1"}, version):
		return nil
	case nameAt(p, -1) == "serviceAccountName":
		return child(p[:len(p)-1], "serviceAccount")
	case nameAt(p, -1) == "serviceAccount":
		return child(p[:len(p)-1], "serviceAccountName")
	}
	return nil
}

// findLingeringKeys finds the dropped fields that the server's copy keeps alive.
func (plan *Plan) findLingeringKeys() {
	for _, key := range slices.Sorted(maps.Keys(field.Map(plan.lastApplied, "stringData"))) {
		plan.noteLingering(fieldpath.MakePathOrDie("data", key), field.Path{"data", key})
	}
	for _, at := range []field.Path{
		{"spec", "template", "spec", "serviceAccountName"},
		{"spec", "jobTemplate", "spec", "template", "spec", "serviceAccountName"},
	} {
		if p := fieldpath.MakePathOrDie(at...); field.Get(plan.lastApplied, at...) != nil {
			plan.noteLingering(p, at)
		}
	}
}

func (plan *Plan) noteLingering(p fieldpath.Path, at field.Path) {
	if plan.at(plan.live, p) != nil && !plan.names(p) && !plan.mine.Has(p) {
		plan.Lingering = append(plan.Lingering, at)
	}
}

func isHandler(name string) bool {
	return slices.Contains([]string{"httpGet", "tcpSocket", "exec", "grpc", "sleep"}, name)
}

func isProbe(name string) bool { return strings.HasSuffix(name, "Probe") }

// wholeAround returns the list element, probe or handler that cannot stay once p has left, or nil.
func (plan *Plan) wholeAround(p fieldpath.Path) fieldpath.Path {
	if p[len(p)-1].Key != nil {
		return p
	}
	isEssential := nameAt(p, -1) == "port" || nameAt(p, -1) == "command"
	if !isEssential || !isHandler(nameAt(p, -2)) || plan.at(plan.want, p[:len(p)-1]) != nil {
		return nil
	}
	if isProbe(nameAt(p, -3)) && plan.at(plan.want, p[:len(p)-2]) == nil {
		return p[:len(p)-2]
	}
	return p[:len(p)-1]
}

// displaces reports whether p, which the manifest lacks, is in a place where the
// manifest has put something else that excludes it. To the user that is one
// changed value, as when a volume gets another source.
func (plan *Plan) displaces(p fieldpath.Path) bool {
	missing := plan.firstMissing(p)
	return missing != nil && plan.isExcluded(missing)
}

// firstMissing returns p up to its first step that the manifest lacks, or nil.
func (plan *Plan) firstMissing(p fieldpath.Path) fieldpath.Path {
	for n := range p {
		if plan.at(plan.want, p[:n+1]) == nil {
			return p[:n+1]
		}
	}
	return nil
}

// isExcluded is displaces for a field whose parent the manifest has.
func (plan *Plan) isExcluded(p fieldpath.Path) bool {
	name, parent := nameAt(p, -1), plan.at(plan.want, p[:len(p)-1])
	hasAny := func(is func(string) bool) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(field.Map(parent))), func(key string) bool {
			return is(key) && field.Get(parent, key) != nil
		})
	}
	switch {
	case nameAt(p, -2) == "ports" && p[len(p)-1].Key != nil:
		// Ports are keyed by number and protocol, but their names must differ too.
		// A Service's ports all need one, unless there is only one port.
		portName := field.String(plan.at(plan.live, p), "name")
		isUnique := portName != "" || plan.want["kind"] == "Service"
		return isUnique && slices.ContainsFunc(field.List(parent), func(port any) bool { return field.String(port, "name") == portName })
	case nameAt(p, -3) == "volumes" && p[len(p)-2].Key != nil:
		return hasAny(func(key string) bool { return key != "name" })
	case nameAt(p, -3) == "env" && (name == "value" || name == "valueFrom"):
		return hasAny(func(key string) bool { return key == "value" || key == "valueFrom" })
	case nameAt(p, -2) == "valueFrom" && nameAt(p, -4) == "env":
		return len(field.Map(parent)) > 0
	case isHandler(name):
		holder := nameAt(p, -2)
		return (isProbe(holder) || holder == "postStart" || holder == "preStop") && hasAny(isHandler)
	case name == "rollingUpdate" && len(p) == 3 && plan.want["apiVersion"] == "apps/v1":
		strategy := field.String(parent, "type")
		return strategy != "" && strategy != "RollingUpdate"
	}
	return false
}

// claimUnowned settles the fields that have no owner but depend on one that has.
// It changes the preview, and not managedFields.
func (plan *Plan) claimUnowned() {
	// The server's copy of a field would stay when the field leaves.
	for _, owned := range []*fieldpath.Set{plan.mine, plan.others} {
		var copies []fieldpath.Path
		owned.Iterate(func(p fieldpath.Path) {
			if copied := copyOf(plan.want, p); copied != nil && plan.at(plan.want, p) == nil {
				copies = append(copies, copied)
			}
		})
		for _, copied := range copies {
			owned.Insert(copied)
		}
	}
	// The default settings of a rolling update would make any other strategy invalid.
	for _, name := range []string{"strategy", "updateStrategy"} {
		if p := fieldpath.MakePathOrDie("spec", name, "rollingUpdate"); plan.displaces(p) {
			plan.mine.Insert(p)
		}
	}
	plan.keepUnownedKeys()
}

// keepUnownedKeys protects what a webhook or the server has added to a map of
// independent keys. The server drops those keys with the last one that has an owner.
func (plan *Plan) keepUnownedKeys() {
	found := fieldpath.NewSet()
	plan.all.Iterate(func(p fieldpath.Path) {
		for _, m := range []fieldpath.Path{p, p[:len(p)-1]} {
			if plan.hasIndependentKeys(m) && !isWithin(plan.wholes, m) {
				found.Insert(m.Copy())
			}
		}
	})
	ours := plan.mine.Difference(plan.others)
	found.Iterate(func(m fieldpath.Path) {
		for _, key := range slices.Sorted(maps.Keys(field.Map(plan.at(plan.live, m)))) {
			if p := child(m, key); !ours.Has(p) && plan.at(plan.want, p) == nil {
				plan.others.Insert(p)
				plan.kept = append(plan.kept, p)
				plan.Takes = plan.Takes || plan.mine.Has(p) // we have to let go of it first
			}
		}
	})
}

func (plan *Plan) hasIndependentKeys(p fieldpath.Path) bool {
	switch nameAt(p, -1) {
	case "labels", "annotations":
		return nameAt(p, -2) == "metadata"
	case "data", "binaryData":
		return len(p) == 1 && plan.want["apiVersion"] == "v1"
	}
	return false
}
