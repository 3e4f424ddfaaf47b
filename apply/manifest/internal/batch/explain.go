package batch

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/object"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/rule"
)

// Explain turns a server's error into short findings, at the lines that it is about.
func Explain(it *Item, err error) object.Findings {
	var findings object.Findings
	status, hide := StatusOf(err), it.Hider(it.Live)
	add := func(name string, at, message, fix string) {
		path, whole := field.Resolve(it.Object.Object, at)
		f := it.Finding(name, path, hide(message), fix)
		if !whole {
			f.Field = hide(strings.TrimPrefix(at, "."))
		}
		f.Err = err
		if it.Ref.IsSecret() {
			f.Err = &apierrors.StatusError{ErrStatus: metav1.Status{Status: status.Status, Code: status.Code, Reason: status.Reason, Message: f.Message}}
		}
		findings = append(findings, f)
	}
	switch {
	case FailedWebhook(err) != "":
		add(rule.Server, "", status.Message, "repair that webhook, or add the objects that repair it to the batch")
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
			name, fix := rule.Invalid, "correct the manifest"
			if isImmutable(cause) {
				name, fix = rule.Immutable, "keep the live value, or give the object a new name"
			}
			add(name, cause.Field, withoutDump(cause.Message), fix)
		}
	case isLiveFault(status.Message):
		for _, m := range typeFault.FindAllStringSubmatch(status.Message, -1) {
			add(rule.Invalid, m[1], "the live object, not the manifest, has "+m[2]+", which this server cannot apply to",
				"correct the live object first, with "+it.Command("edit"))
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

// isLiveFault reports whether a schema error is about the stored object.
func isLiveFault(message string) bool {
	isLive := strings.Contains(message, "failed to create manager for existing fields") || strings.Contains(message, "failed to create typed live object")
	return isLive && typeFault.MatchString(message)
}

// Command returns a kubectl command for the item's live object.
func (it *Item) Command(verb string) string {
	command := fmt.Sprintf("kubectl %s %s/%s", verb, strings.TrimSuffix(strings.ToLower(it.Ref.Kind)+"."+it.Ref.Group, "."), it.Ref.Name)
	if it.Ref.Namespace != "" {
		command += " -n " + it.Ref.Namespace
	}
	return command
}

func withoutDump(message string) string { return dump.ReplaceAllString(message, "") }

// IsImmutable reports whether the server refuses a change to an immutable field.
func IsImmutable(err error) bool {
	return apierrors.IsInvalid(err) && slices.ContainsFunc(CausesOf(err), isImmutable)
}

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

// ServerWarnings turns the warnings of a reply into findings.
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
