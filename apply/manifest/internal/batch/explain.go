package batch

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/rule"
)

// explain turns a server's error into short findings, at the lines that it is about.
func explain(it *Item, err error) object.Findings {
	var findings object.Findings
	status, hide := StatusOf(err), it.Hider(it.Live)
	add := func(name string, at, message, fix string) {
		path, whole := field.Resolve(it.Object.Object, at)
		f := it.Finding(name, path, hide(message), fix)
		if !whole {
			f.Field = strings.TrimPrefix(at, ".")
		}
		if f.Err = err; it.Ref.IsSecret() {
			f.Err = &apierrors.StatusError{ErrStatus: metav1.Status{Status: status.Status, Code: status.Code, Reason: status.Reason, Message: f.Message}}
		}
		findings = append(findings, f)
	}
	switch {
	case isPolicyDenial(err):
		add(rule.Denied, "", status.Message, "change the object to satisfy that policy, or ask its owner for an exception")
	case IsMissingNamespace(err):
		add(rule.Namespace, "metadata.namespace", fmt.Sprintf("the namespace %q is in neither the cluster nor the batch", it.Ref.Namespace), "add a Namespace to the batch, or correct the name")
	case apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict):
		for _, cause := range CausesOf(err) {
			add(rule.Conflict, cause.Field, fmt.Sprintf("is owned by the manager %q, with another value", ConflictManager(cause)),
				"remove the field from the manifest, or take it with --force-conflicts")
		}
	case apierrors.IsConflict(err):
		add(rule.Conflict, "", status.Message, "remove metadata.resourceVersion and metadata.uid from the manifest")
	case apierrors.IsInvalid(err) && CausesOf(err) != nil:
		for _, cause := range CausesOf(err) {
			at, message := cause.Field, withoutDump(cause.Message)
			name, fix := rule.Invalid, "correct the manifest"
			if isImmutable(cause) {
				name, fix = rule.Immutable, "keep the live value, or give the object a new name"
			}
			if name == rule.Immutable && it.Ref.Is("apps", "StatefulSet") && at == "spec" {
				at, message = frozenField(it, message)
			}
			add(name, at, message, fix)
		}
	case typeFault.MatchString(status.Message):
		for _, m := range typeFault.FindAllStringSubmatch(status.Message, -1) {
			fix := "correct its type or indentation"
			if m[2] == "expected string" {
				fix = "put it in quotes"
			} else if strings.HasPrefix(m[2], "duplicate entries") {
				fix = "keep one entry with that key; server-side apply allows no repeats"
			}
			add(rule.Invalid, m[1], m[2], fix)
		}
	case LacksRights(err), apierrors.IsUnauthorized(err):
		add(rule.Denied, "", status.Message, "use credentials that have this right")
	case apierrors.IsForbidden(err):
		add(rule.Denied, "", status.Message, "change the object, or what the message names")
	case it.Ref.IsSecret() && strings.Contains(status.Message, "illegal base64 data"):
		add(rule.Invalid, "data", "a value is not base64", "encode it, or move it to stringData")
	case apierrors.IsBadRequest(err), strings.HasPrefix(status.Message, "failed to convert new object"):
		add(rule.Invalid, "", status.Message, "correct the manifest")
	case apierrors.IsRequestEntityTooLargeError(err), strings.Contains(status.Message, "too large"):
		add(rule.Invalid, "", "is too large for the server", "split it into smaller objects")
	default:
		add(rule.Server, "", status.Message, "check the API server and its webhooks, then run again")
	}
	return findings
}

var (
	// typeFault matches a line of a schema error, up to where it quotes the value.
	typeFault = regexp.MustCompile(`(?m)(?:^ +|: )(\.[^:\n]+): ((?:expected|duplicate entries|element \d|associative|field not declared).*?)(?:, got .*)?$`)
	// dump matches a whole struct, map or list that validation quotes.
	dump = regexp.MustCompile(`(?s)^Invalid value: (?:[\w.*&\[\] {}]*\{.*\}|\[.*\]|".{200,}"): `)
)

func withoutDump(message string) string { return dump.ReplaceAllString(message, "") }

// isImmutable goes by the wording that validation uses for such fields alone.
func isImmutable(cause metav1.StatusCause) bool {
	for _, suffix := range []string{"field is immutable", "may not change once set", "cannot change roleRef", "field is immutable when `immutable` is set"} {
		if strings.HasSuffix(cause.Message, suffix) {
			return true
		}
	}
	return slices.ContainsFunc([]string{"updates to statefulset spec for fields other than", "spec is immutable after creation", "pod updates may not change fields"},
		func(prefix string) bool { return strings.HasPrefix(cause.Message, "Forbidden: "+prefix) })
}

// frozenField names the field that a StatefulSet's refusal leaves unnamed.
func frozenField(it *Item, message string) (at, _ string) {
	for _, name := range []string{"serviceName", "podManagementPolicy", "selector", "volumeClaimTemplates", "revisionHistoryLimit"} {
		if want := field.Get(it.Object.Object, "spec", name); !isSubset(want, field.Get(it.Live, "spec", name)) {
			return "spec." + name, "field is immutable"
		}
	}
	return "spec", message
}

// isSubset reports whether have is want, defaults aside.
func isSubset(want, have any) bool {
	switch want := want.(type) {
	case nil:
		return true
	case map[string]any:
		return !slices.ContainsFunc(field.Keys(want), func(key string) bool { return !isSubset(want[key], field.Get(have, key)) })
	case []any:
		return slices.EqualFunc(want, field.List(have), isSubset)
	}
	return reflect.DeepEqual(want, have)
}

func ServerWarnings(it *Item, warnings []string) (findings object.Findings) {
	for _, text := range warnings {
		at, _, _ := strings.Cut(text, ": ")
		path, _ := field.Resolve(it.Object.Object, at)
		f := it.Finding(rule.Server, path, "the server warns: "+it.Hider(it.Live)(text), "change the manifest as it says").AsWarning()
		f.Field = ""
		findings = append(findings, f)
	}
	return findings
}
