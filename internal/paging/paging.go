// Package paging reads a list page by page.
package paging

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Each calls read with the token of each page, which is empty for the first, until
// read returns none. A page may be empty and still not be the last.
//
// A list can outlive its snapshot, and is then offered the rest from a newer one.
// That is taken if resume is true, which suits callers that judge each object alone.
func Each(resume bool, read func(token string) (next string, err error)) error {
	for token := ""; ; {
		next, err := read(token)
		var expired *apierrors.StatusError
		if resume && errors.As(err, &expired) && expired.ErrStatus.Continue != "" {
			next, err = expired.ErrStatus.Continue, nil
		}
		if err != nil || next == "" {
			return err
		}
		token = next
	}
}
