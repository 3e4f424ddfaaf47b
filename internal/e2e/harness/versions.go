package harness

import (
	"cmp"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	utilversion "k8s.io/apimachinery/pkg/util/version"
)

// Versions returns the server versions under test, such as "1.34", oldest first.
func Versions(t TB) []string {
	t.Helper()
	if os.Getenv("KUBEBUILDER_ASSETS") != "" {
		return []string{paths.get("assets version", func() string {
			banner := output(t, exec.Command(tool(t, "kube-apiserver", ""), "--version"))
			return strings.TrimPrefix(banner, "Kubernetes v")
		})}
	}
	list := cmp.Or(os.Getenv("KUBEMETA_VERSIONS"), "1.18,1.25,1.34")
	return strings.Fields(strings.ReplaceAll(list, ",", " "))
}

// Extremes returns the oldest and the newest of [Versions], or the only one.
func Extremes(t TB) []string {
	t.Helper()
	return slices.Compact([]string{Versions(t)[0], newest(t)})
}

// Minor returns the second number of a version.
func Minor(t TB, version string) int {
	t.Helper()
	parsed, err := utilversion.ParseGeneric(version)
	Must(t, err)
	return int(parsed.Minor())
}

var shared memo[*Cluster]

// Shared returns the cluster of a version that all tests of the package share.
// Tests keep out of each other's way by using [Name] for what they create.
func Shared(t TB, version string) *Cluster {
	t.Helper()
	return shared.get(version, func() *Cluster { return start(t, Options{Version: version}) })
}

// Newest returns the shared cluster of the newest version.
func Newest(t TB) *Cluster {
	t.Helper()
	return Shared(t, newest(t))
}

// EachVersion runs test as a subtest on the shared cluster of each version.
func EachVersion(t *testing.T, test func(t *testing.T, c *Cluster)) {
	t.Helper()
	for _, version := range Versions(t) {
		t.Run(version, func(t *testing.T) { test(t, Shared(t, version)) })
	}
}

func newest(t TB) string {
	t.Helper()
	versions := Versions(t)
	return versions[len(versions)-1]
}
