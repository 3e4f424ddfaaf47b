package ssa

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
)

// maxUnknownFields bounds the requests spent on one object.
const maxUnknownFields = 200

var undeclared = regexp.MustCompile(`(?m)(?:^ +|: )(\.\S.*): field not declared in schema$`)

// unknownFields returns the fields of body that a failed apply calls unknown.
// Every server refuses them so, whatever fieldValidation asks for.
func unknownFields(body map[string]any, err error) (paths []field.Path) {
	if err == nil || !strings.Contains(err.Error(), "failed to create typed patch object") {
		return nil
	}
	for _, m := range undeclared.FindAllStringSubmatch(err.Error(), -1) {
		if path, whole := field.Resolve(body, m[1]); whole {
			paths = append(paths, path)
		}
	}
	return paths
}

func without(body map[string]any, paths []field.Path) map[string]any {
	body = runtime.DeepCopyJSON(body)
	for _, path := range paths {
		delete(field.Map(body, path[:len(path)-1]...), path.Name())
	}
	return body
}
