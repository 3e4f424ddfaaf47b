package fleet

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemeta/kubemeta/apply"
	"github.com/kubemeta/kubemeta/internal/nodes"
	"github.com/kubemeta/kubemeta/labels"
)

type set = map[string]string

func parse(config string) (*setup, error) {
	return Options{ConfigFile: "rules.yaml"}.parse([]byte(config))
}

// pass applies the rules to a Node in memory. It returns whether it changed, and its faults.
func pass(s *setup, node *nodes.Node) (changed bool, faults string) {
	owned, _ := s.applier.Owned(node)
	groups, cycle := s.evaluate(node, owned)
	plan, err := s.applier.Plan(node, groups...)
	plan.Mutate(node)
	return plan.Patch != nil, strings.ReplaceAll(fmt.Sprint(cycle, err), "<nil>", "")
}

func newNode(l set) *nodes.Node {
	return &nodes.Node{ObjectMeta: metav1.ObjectMeta{Name: "gpu-7", Labels: maps.Clone(l)}, Spec: &nodes.Spec{}}
}

func TestRules(t *testing.T) {
	city, long := labels.Encode("Thessaloníki"), strings.Repeat("long text ", 9)+"end"
	const role = "node-role.kubernetes.io/"
	for name, tc := range map[string]struct {
		rules       string
		have, gains set
		fault       string
	}{
		"text and numbers": {
			`[{match: "city=Thessaloníki, cores>8", labels: {a: 007}}, {match: "cores<8", labels: {b: x}}]`,
			set{"city": city, "cores": "16"}, set{"a": "007"}, ""},
		"name pattern": {
			`[{nodeName: "gpu-[0-9]", labels: {a: x}}, {nodeName: "cpu-*", labels: {b: x}}, {nodeName: "gpu-[^7]", labels: {c: x}}]`, nil, set{"a": "x"}, ""},
		"role of its own name": {
			`[{match: "!node-role.kubernetes.io/master", labels: {"node-role.kubernetes.io/${group}": "", "${missing}": x, a: "${missing}"}}]`,
			set{"group": "batch"}, set{role + "batch": ""}, ""},
		"values": {
			`[{labels: {copy: "${city}", mixed: "${city} 2", pasted: ` + city + `, escaped: "$${city}", text: "${trap}!"}}]`,
			set{"city": city, "trap": labels.Encode("${city}")},
			set{"copy": city, "mixed": labels.Encode("Thessaloníki 2"), "pasted": city, "escaped": labels.Encode("${city}"), "text": labels.Encode("${city}!")}, ""},
		"chain": {
			`[{match: b, labels: {c: "${a}"}}, {match: a, labels: {b: x}}, {match: "!b", labels: {never: x}}, {labels: {a: ` + long + `}}]`,
			nil, set{"a": labels.Encode(long), "b": "x", "c": labels.Encode(long)}, ""},
		"disagreement": {
			`[{name: one, labels: {a: x, b: x}}, {name: two, labels: {a: y, b: x}}, {match: a, labels: {c: x}}]`,
			nil, set{"b": "x"}, `label "a" from rule one and rule two: conflict`},
		"privileged role from a template": {
			`[{labels: {"node-role.kubernetes.io/${group}": "", a: x}}, {match: node-role.kubernetes.io/control-plane, labels: {b: x}}]`,
			set{"group": "control-plane"}, set{"a": "x"}, "out of reach"},
		"isolation from a template": {
			`[{labels: {"${domain}/pci": x}}]`, set{"domain": "node-restriction.kubernetes.io"}, nil, "out of reach"},
		"cycle through a template": {
			`[{name: flip, match: "!on", labels: {"${key}": x}}, {labels: {a: x}}]`, set{"key": "on"}, set{"a": "x"}, "rule flip is a cycle"},
	} {
		t.Run(name, func(t *testing.T) {
			s, err := parse("rules: " + tc.rules)
			if err != nil {
				t.Fatal(err)
			}
			node, want := newNode(tc.have), set{}
			maps.Copy(want, tc.have)
			maps.Copy(want, tc.gains)
			_, faults := pass(s, node)
			if diff := cmp.Diff(want, node.Labels); diff != "" || !strings.Contains(faults, tc.fault) || tc.fault == "" && strings.TrimSpace(faults) != "" {
				t.Errorf("faults %q\n%s", faults, diff)
			}
			for key := range node.Labels {
				if _, _, err := labels.Lookup(node, key); err != nil {
					t.Error(err)
				}
			}
			if changed, _ := pass(s, node); changed {
				t.Errorf("a second pass changes the labels to %v", node.Labels)
			}
			none, _ := parse("rules: []")
			pass(none, node)
			if diff := cmp.Diff([]set{tc.have, nil}, []set{node.Labels, node.Annotations}, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("without rules:\n%s", diff)
			}
		})
	}
}

func TestConfigFaults(t *testing.T) {
	for config, want := range map[string]string{
		"":                                   `the file is empty; write "rules: []"`,
		"rules:\n":                           "rules.yaml:1: there are no rules",
		"startupTaint: a":                    "there are no rules",
		"rules:\n- name: cut":                "rules.yaml:2: rule cut: it sets nothing",
		"rules:\n- lables: {}":               `rules.yaml:2: unknown field "lables"`,
		"rules:\n- match:\n  labels: {a: b}": "rules.yaml:2: rule 1: match is blank",
		"rules:\n- match: !spot\n  labels: {a: b}":                                             "put the value in quotes",
		"rules:\n- labels: {a: b}\n  match: a in b":                                            "rules.yaml:3: rule 1: ",
		"rules:\n- labels: {a: b}\n  nodeName: ^gpu-.*$":                                       "not a name pattern",
		"rules:\n- labels: {a: b}\n  nodeName: a,b":                                            "rules.yaml:3: rule 1: \"a,b\" is not a name pattern",
		"rules:\n- labels: {a: b}\n  nodeName: GPU-1":                                          "in lower case",
		"rules:\n- labels: {a: b}\n  nodeName: a b":                                            "not a name pattern",
		"rules:\n- labels: {a: b}\n  match: pool!=${POOL}":                                     "placeholder",
		"rules: []\nconfirm: [example.com/*]":                                                  "rules.yaml:2: confirm: ",
		"rules:\n- labels:\n    a: ${b":                                                        "rules.yaml:3: rule 1: \"${\" is followed by",
		"rules:\n- labels:\n    node-role.kubernetes.io/master: x":                             `allow "node-role.kubernetes.io/master" explicitly`,
		"rules:\n- labels:\n    node-restriction.kubernetes.io/x: x":                           `allow "node-restriction.kubernetes.io/" explicitly`,
		"rules:\n- taints: [gpu=1:NoSchedule]":                                                 `allow "gpu" explicitly`,
		"rules:\n- taints: [gpu=1:noschedule]":                                                 "the effect must be",
		"startupTaint: a\nallow: [a]\nrules:\n- taints: [a:NoSchedule]":                        "sets the startup taint",
		"rules: [{name: a, labels: {a: b}}, {name: a, labels: {b: b}}]":                        "rule a is defined twice",
		"rules: [{name: a, match: '!y', labels: {x: b}}, {name: b, match: x, labels: {y: b}}]": "rule a and rule b feed on each other in a cycle",
	} {
		if _, err := parse(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: err = %v, want %s", config, err, want)
		}
	}
}

// A hold on a Node lasts while its obstacles stay the same.
func TestObstaclesChangeOnlyWithTheLabelsThatMatter(t *testing.T) {
	s, err := parse(`rules: [{match: "pool=gpu, zone", labels: {role: x}}, {match: other, labels: {b: x}}, {labels: {"group-${group}": x}}]`)
	if err != nil {
		t.Fatal(err)
	}
	before := set{"pool": "cpu", "zone": "a", "group": "a"}
	for _, tc := range []struct {
		key, label string
		matters    bool
	}{{"role", "pool", true}, {"role", "zone", false}, {"role", "other", false}, {"role", "group", false}, {"group-old", "group", true}, {"no-rule", "pool", false}} {
		after, key := newNode(before), apply.Key{Name: tc.key}
		after.Labels[tc.label] = "changed"
		if got := s.obstacles(after, key) != s.obstacles(newNode(before), key); got != tc.matters {
			t.Errorf("%s matters to %s: %v", tc.label, tc.key, got)
		}
	}
}

func TestGateWaitsForOtherWriters(t *testing.T) {
	const cloud = "node.cloudprovider.kubernetes.io/uninitialized"
	for config, want := range map[string]string{
		"rules: []":                         "example.com/unprobed",
		"rules: []\nwaitForTaints: [other]": "other",
		"rules: [{match: topology.kubernetes.io/zone, labels: {a: b}}]\nwaitForTaints: []": cloud,
	} {
		s, err := parse(config)
		if err != nil {
			t.Fatal(err)
		}
		for _, taint := range []string{"example.com/unprobed", "other", cloud} {
			if got := s.awaits(nodes.Taint{Key: taint}); got != (taint == want) {
				t.Errorf("%q waits for %s: %v", config, taint, got)
			}
		}
	}
}

// Rules are refused, or they settle on a legal Node and grant nothing privileged.
func FuzzRules(f *testing.F) {
	f.Add(`[{match: "a in (b, c), n>1", labels: {"node-role.kubernetes.io/${a}": "${n} x", c: d}}, {match: "!c", annotations: {e: "$${f}"}}]`, "b")
	f.Add(`[{match: "!b", labels: {"${a}": x}}, {labels: {b: y}, taints: ["t=${a}:NoSchedule"]}]`, "b")
	f.Add(`[{labels: {"node-role.kubernetes.io/${a}": ""}}]`, "master")
	f.Fuzz(func(t *testing.T, rules, value string) {
		s, err := parse("allow: [t]\nmanagedPrefixes: [node-role.kubernetes.io/, '*']\nrules: " + rules)
		if err != nil {
			return
		}
		node := newNode(set{"a": labels.Encode(value), "n": "2"})
		pass(s, node)
		_, privileged := node.Labels["node-role.kubernetes.io/master"]
		if changed, _ := pass(s, node); changed || privileged || labels.Validate(node.Labels) != nil {
			t.Errorf("changed again: %v; labels %v", changed, node.Labels)
		}
	})
}

func BenchmarkEvaluate(b *testing.B) {
	for _, size := range []int{1, 20, 200, 2000} {
		var config strings.Builder
		for i := range size {
			fmt.Fprintf(&config, "- {match: group=g%d, labels: {node-role.kubernetes.io/g%[1]d: ok}}\n", i)
		}
		s, err := parse("rules:\n" + config.String())
		if err != nil {
			b.Fatal(err)
		}
		node := newNode(set{"group": "g0"})
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				pass(s, node)
			}
		})
	}
}
