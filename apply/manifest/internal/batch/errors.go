package batch

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// StatusOf returns the server's status in err, or the zero value.
func StatusOf(err error) metav1.Status {
	if status := apierrors.APIStatus(nil); errors.As(err, &status) {
		return status.Status()
	}
	return metav1.Status{}
}

// CausesOf returns the causes of that status.
func CausesOf(err error) []metav1.StatusCause {
	if details := StatusOf(err).Details; details != nil {
		return details.Causes
	}
	return nil
}

// IsMissingNamespace reports whether the object's namespace does not exist.
func IsMissingNamespace(err error) bool {
	details := StatusOf(err).Details
	return apierrors.IsNotFound(err) && details != nil && details.Kind == "namespaces"
}

// IsAdmissionRefusal reports whether err is a judgement on the object's
// surroundings, and not on the object itself or on the caller's rights.
func IsAdmissionRefusal(err error) bool {
	if err == nil || LacksRights(err) {
		return false
	}
	return isPolicyDenial(err) || FailedWebhook(err) != "" || apierrors.IsNotFound(err) || apierrors.IsForbidden(err)
}

var failedCall = regexp.MustCompile(`failed calling webhook "([^"]+)"`)

// FailedWebhook returns the name of the admission webhook that the server could not call, or "".
func FailedWebhook(err error) string {
	if m := failedCall.FindStringSubmatch(StatusOf(err).Message); m != nil {
		return m[1]
	}
	return ""
}

func isPolicyDenial(err error) bool {
	return strings.Contains(err.Error(), "denied the request") || strings.Contains(err.Error(), "ValidatingAdmissionPolicy '")
}

// LacksRights reports whether authorization, and not admission, has refused.
func LacksRights(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), `" cannot `)
}

// ConflictManager returns the manager that a conflict names.
func ConflictManager(cause metav1.StatusCause) string {
	quoted, _ := strconv.QuotedPrefix(strings.TrimPrefix(cause.Message, "conflict with "))
	name, _ := strconv.Unquote(quoted)
	return cmp.Or(name, cause.Message)
}
