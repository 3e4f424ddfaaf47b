package batch

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func StatusOf(err error) metav1.Status {
	if status := apierrors.APIStatus(nil); errors.As(err, &status) {
		return status.Status()
	}
	return metav1.Status{}
}

func CausesOf(err error) []metav1.StatusCause {
	if details := StatusOf(err).Details; details != nil {
		return details.Causes
	}
	return nil
}

func IsMissingNamespace(err error) bool {
	details := StatusOf(err).Details
	return apierrors.IsNotFound(err) && details != nil && details.Kind == "namespaces"
}

// IsAdmissionRefusal reports whether err is a judgement on the object's
// surroundings, and not on the object itself or on the caller's rights.
func IsAdmissionRefusal(err error) bool {
	return err != nil && (isPolicyDenial(err) || apierrors.IsNotFound(err) || apierrors.IsForbidden(err) && !LacksRights(err))
}

func isPolicyDenial(err error) bool {
	return strings.Contains(err.Error(), "denied the request") || strings.Contains(err.Error(), "ValidatingAdmissionPolicy '")
}

func LacksRights(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), `" cannot `)
}

func ConflictManager(cause metav1.StatusCause) string {
	quoted, _ := strconv.QuotedPrefix(strings.TrimPrefix(cause.Message, "conflict with "))
	name, _ := strconv.Unquote(quoted)
	return cmp.Or(name, cause.Message)
}
