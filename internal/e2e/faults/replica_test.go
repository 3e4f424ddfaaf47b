package faults

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemeta/kubemeta/internal/e2e/harness"
)

const (
	blue = pool + "=blue" // matches every Node of a scene
	typo = pool + "=blu"
)

// rules returns a controller's config, to which [giving] or [confirming] can add.
func rules(each ...string) string { return "rules:\n" + strings.Join(each, "") }

// giving returns a rule that gives labels to the Nodes that match.
func giving(name, match string, wanted labels) string {
	return fmt.Sprintf("- {name: %s, match: %q, labels: %s}\n", name, match, toJSON(wanted))
}

func confirming(keys ...string) string { return "confirm: " + toJSON(keys) + "\n" }

// A replica is a program that runs on a config given as text, and serves metrics.
type replica struct {
	*harness.Process
	scene           *scene
	program         program
	config, address string
	flags           []string
}

// replica starts a program on a config file that has long been at rest.
func (s *scene) replica(p program, config string, flags ...string) *replica {
	s.t.Helper()
	r := &replica{scene: s, program: p, config: harness.File(s.t, "config.yaml", config), flags: flags}
	harness.Must(s.t, os.Chtimes(r.config, time.Time{}, time.Now().Add(-time.Hour)))
	r.restart()
	return r
}

func (r *replica) restart() {
	t := r.scene.t
	t.Helper()
	if r.Process != nil {
		r.Kill()
	}
	binary := harness.Build(t, r.program.binary)
	args := slices.Concat([]string{"--config", r.config, "--kubeconfig", harness.Kubeconfig(t, r.scene.server)}, r.program.flags, r.flags)
	if r.program.daemon {
		r.address = harness.FreeAddr(t)
		args = append(args, "--listen", r.address)
	}
	r.Process = harness.Start(t, binary, args...)
}

// swap replaces the config in one step.
func (r *replica) swap(config string) {
	t := r.scene.t
	t.Helper()
	harness.Must(t, os.WriteFile(r.config+".new", []byte(config), 0o600))
	harness.Must(t, os.Rename(r.config+".new", r.config))
}

// rewrite writes the first half of a config in place, calls meanwhile, and adds the rest 3 s after the first.
func (r *replica) rewrite(first, rest string, meanwhile func()) {
	t := r.scene.t
	t.Helper()
	file, err := os.Create(r.config)
	harness.Must(t, err)
	defer file.Close()
	_, err = file.WriteString(first)
	harness.Must(t, err)
	written := make(chan error, 1)
	time.AfterFunc(3*time.Second, func() {
		_, err := file.WriteString(rest)
		written <- err
	})
	meanwhile()
	harness.Must(t, <-written)
}

// logs waits until the log has each of the texts.
func (r *replica) logs(texts ...string) {
	r.scene.t.Helper()
	for _, text := range texts {
		await(r.scene.t, "a log line with "+text, func() bool { return strings.Contains(r.Stderr(), text) })
	}
}

// measures waits until the samples of a metric are exactly those given, each without the metric's name.
func (r *replica) measures(metric string, want ...string) {
	r.scene.t.Helper()
	harness.Eventually(r.scene.t, func() error {
		reply, err := http.Get("http://" + r.address + "/metrics")
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		page, err := io.ReadAll(reply.Body)
		var got []string
		for line := range strings.Lines(string(page)) {
			if sample, ok := strings.CutPrefix(line, metric); ok {
				got = append(got, strings.TrimSpace(sample))
			}
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("%s has the samples %q, want %q", metric, got, want)
		}
		return err
	})
}

// hasEvent waits for an Event on the scene's first Node whose message has each of the texts.
func (s *scene) hasEvent(reason string, texts ...string) {
	s.t.Helper()
	harness.Eventually(s.t, func() error {
		list, err := s.Client.CoreV1().Events(metav1.NamespaceDefault).List(background,
			metav1.ListOptions{FieldSelector: "reason=" + reason + ",involvedObject.name=" + s.node})
		if err != nil {
			return err
		}
		for _, e := range list.Items {
			if !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(e.Message, text) }) {
				return nil
			}
		}
		return fmt.Errorf("no %s Event has %q: %v", reason, texts, list.Items)
	})
}

// counts waits until a selector matches that many of the scene's Nodes.
func (s *scene) counts(selector string, want int) {
	s.t.Helper()
	harness.Eventually(s.t, func() error {
		list, err := s.Client.CoreV1().Nodes().List(background, metav1.ListOptions{LabelSelector: s.selector() + "," + selector})
		if err == nil && len(list.Items) != want {
			return fmt.Errorf("%d Nodes match %s, want %d", len(list.Items), selector, want)
		}
		return err
	})
}
