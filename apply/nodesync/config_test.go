package nodesync

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemeta/kubemeta/labels"
	"github.com/kubemeta/kubemeta/probe"
)

func preview(t *testing.T, config string, probes ...probe.Probe) (Snapshot, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "agent.yaml")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	// With an empty root, the built-in probes know nothing but what is configured.
	return Preview(t.Context(), Options{ConfigFile: path, HostRoot: t.TempDir(), Domain: "d.example", Probes: probes})
}

func facts(name string, facts ...probe.Fact) probe.Probe {
	return probe.Func(name, func(context.Context, probe.Host) ([]probe.Fact, error) { return facts, nil })
}

func TestConfigAsPeopleSaveIt(t *testing.T) {
	const clean = "location: {city: Thessaloníki, region: 007, country: NO}\nlabels:\n  a: Hall B / 12\n  b: 1.10\n  c: no\n  d: 1e5\n  e: Zürich\n"
	want := map[string]string{
		"d.example/node-geolocation-city": labels.Encode("Thessaloníki"), "d.example/node-geolocation-region": "007", "d.example/node-geolocation-country": "NO",
		"a": labels.Encode("Hall B / 12"), "b": "1.10", "c": "no", "d": "1e5", "e": labels.Encode("Zürich"),
	}
	for name, config := range map[string]string{
		"clean":      clean,
		"Windows":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"decomposed": strings.NewReplacer("í", "i\u0301", "ü", "u\u0308").Replace(clean),
		"pasted":     strings.NewReplacer("Thessaloníki", labels.Encode("Thessaloníki"), "Zürich", want["e"]).Replace(clean),
	} {
		got, err := preview(t, config)
		if diff := cmp.Diff(want, got.Labels); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestConfigFaults(t *testing.T) {
	for config, want := range map[string]string{
		"\nlocation:\n  town: x":    `agent.yaml:3: unknown field "town"`,
		"\nprobes: {gpus: true}":    `agent.yaml:2: probes: there is no probe "gpus"`,
		"\ncost:\n  perHour: -1":    "agent.yaml:3: cost.perHour",
		"\nkeys: {cpu-model: yep}":  `agent.yaml:2: "yep" is not a mode`,
		"\nstartupTaint: not a key": `agent.yaml:2: key "not a key"`,
		"\nstartupIgnores: [gpus]":  `agent.yaml:2: startupIgnores: there is no probe "gpus"`,
		"\nkeys: {cpu-modle: off}":  `agent.yaml:2: keys: no probe gives "cpu-modle"`,
		"\ndeviceHold: 600":         `agent.yaml:2: `,
		"\ndeviceHold: -1m":         `agent.yaml:2: deviceHold is negative`,
		"\nmanagedPrefixes: [a b]":  `agent.yaml:2: "a b" is not a key prefix`,
	} {
		if _, err := preview(t, config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: err = %v, want %s", config, err, want)
		}
	}
}

func TestBadKeyIsLocatedAndStopsNoOther(t *testing.T) {
	got, err := preview(t, "labels:\n  good: x\n  eks:group: x\n  node-role.kubernetes.io/x: x\n")
	if err != nil || got.Labels["good"] != "x" || len(got.Refused) != 2 ||
		!strings.HasSuffix(got.Refused[0].Source, "agent.yaml:3") || !strings.HasSuffix(got.Refused[1].Source, "agent.yaml:4") {
		t.Errorf("got %v, refused %v, %v", got.Labels, got.Refused, err)
	}
}

func TestKeyModes(t *testing.T) {
	got, err := preview(t, "keys: {'x-*': on, x-b: off, node-name: slug, d.example/node-noisy: no}\nlabels: {d.example/node-fixed: mine}", facts("test",
		probe.Fact{Name: "x-a", Value: "1", Optional: true}, probe.Fact{Name: "x-b", Value: "1"}, probe.Fact{Name: "y", Value: "1", Optional: true},
		probe.Fact{Name: "name", Value: "Hall B"}, probe.Fact{Name: "noisy", Value: "1", Detail: true}, probe.Fact{Name: "fixed", Value: "found"},
		probe.Fact{Name: "a.feature.node.kubernetes.io/x", Value: "true"}))
	want := []map[string]string{
		{"d.example/node-x-a": "1", "d.example/node-name": "Hall-B", "d.example/node-fixed": "mine", "a.feature.node.kubernetes.io/x": "true"},
		{"d.example/node-name": "Hall B"},
	}
	if diff := cmp.Diff(want, []map[string]string{got.Labels, got.Annotations}); diff != "" || err != nil {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestAnswersBecomeKeys(t *testing.T) {
	s, err := Options{Probes: []probe.Probe{facts("p")}}.compile(Config{StartupTaint: "gate=true:NoSchedule"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	const key = "kubemeta.io/node-speed"
	speed := func(value string) []probe.Fact {
		return []probe.Fact{{Name: "speed", Value: value, Matches: func(old string) bool { return old[0] == value[0] }}}
	}
	node, found := &metav1.ObjectMeta{}, answers{}
	for i, step := range []struct {
		result  probe.Result
		restart bool
		want    string
		gated   bool
	}{
		{probe.Result{Err: errors.New("busy")}, false, "", true},
		{probe.Result{Facts: speed("100")}, false, "100", false},
		{probe.Result{Facts: speed("101")}, true, "100", false},
		{probe.Result{Facts: speed("200")}, false, "200", false},
		{probe.Result{Err: errors.New("busy")}, false, "200", false},
		{probe.Result{Err: errors.New("busy")}, true, "200", true},
		{probe.Result{}, false, "", false},
	} {
		if step.restart {
			found = answers{}
		}
		step.result.Probe = "p"
		found.record(step.result, time.Now())
		groups := s.groups(node, found)
		plan, _ := s.applier.Plan(node, groups...)
		plan.Mutate(node)
		if node.Labels[key] != step.want || (s.awaited(found) != "") != step.gated {
			t.Fatalf("step %d: labels %v, waiting for %q", i, node.Labels, s.awaited(found))
		}
	}
}

// A config is refused, or it gives only legal labels.
func FuzzConfig(f *testing.F) {
	f.Add("location: {city: Thessaloníki}\nlabels: {example.com/rack: \"Hall B / 12\"}\nkeys: {'pci-*': on}\nstartupTaint: a:NoSchedule")
	f.Add("labels: &a {x: y, <<: *a}\nannotations: *a\ncost: {perHour: .nan}")
	f.Fuzz(func(t *testing.T, config string) {
		s, err := Options{ConfigFile: "f"}.parse([]byte(config))
		if err != nil {
			return
		}
		node := &metav1.ObjectMeta{}
		plan, _ := s.applier.Plan(node, s.groups(node, nil)...)
		plan.Mutate(node)
		if err := labels.Validate(node.Labels); err != nil {
			t.Error(err)
		}
	})
}
