package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemeta/kubemeta/apply/manifest"
	"github.com/kubemeta/kubemeta/internal/e2e/harness"
)

func TestManifestLongestAcceptedNameGetsAPod(t *testing.T) {
	t.Parallel()
	c := harness.Private(t, harness.Options{})
	c.StartControllerManager(t, "statefulset")
	e := newManifestEnv(t, c)
	statefulSet := func(name string) string {
		return strings.Replace(manifestWorkload("StatefulSet", "app: "+name[:1], "app: "+name[:1], ""), "{name: web}", "{name: "+name+"}", 1)
	}
	length := 1
	for length < 253 && len(manifest.Check(e.load(statefulSet(strings.Repeat("a", length+1))))) == 0 {
		length++
	}

	// One hash in four is shorter than ten characters, and leaves room for a longer
	// name. So each length gets several templates, and a full hash must show.
	for _, letter := range strings.Split("abcdefgh", "") {
		e.create("test", statefulSet(strings.Repeat(letter, length)))
		tooLong := statefulSet(strings.Repeat(letter, length+1))
		newManifestEnv(t, c).create("test", tooLong)
	}
	harness.Eventually(t, func() error {
		pods, err := c.Client.CoreV1().Pods(e.ns).List(t.Context(), metav1.ListOptions{})
		if err == nil && len(pods.Items) != 8 {
			return fmt.Errorf("%d of 8 StatefulSets with names of %d characters have a pod", len(pods.Items), length)
		}
		return err
	})
	var failure corev1.Event
	harness.Eventually(t, func() error {
		events, err := c.Client.CoreV1().Events("").List(t.Context(), metav1.ListOptions{FieldSelector: "reason=FailedCreate"})
		if err != nil {
			return err
		}
		i := slices.IndexFunc(events.Items, func(event corev1.Event) bool { return strings.Contains(event.Message, "no more than 63") })
		if i < 0 {
			return fmt.Errorf("no pod was refused for a name of %d characters", length+1)
		}
		failure = events.Items[i]
		return nil
	})
	pods, err := c.Client.CoreV1().Pods(failure.Namespace).List(t.Context(), metav1.ListOptions{})
	harness.Must(t, err)
	if name := failure.InvolvedObject.Name; len(name) != length+1 || len(pods.Items) != 0 {
		t.Errorf("the refused StatefulSet %s has %d pods, want none and a name of %d characters", name, len(pods.Items), length+1)
	}
}
