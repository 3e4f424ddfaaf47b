package probe

import (
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// A documented key is a row of a table in the docs.
type documented struct {
	name    string
	pattern *regexp.Regexp
	kinds   []string
	seen    bool
}

func documentedKeys(t *testing.T) (keys []*documented, text string) {
	for _, page := range []string{"../docs/probes.md", "../docs/measure.md"} {
		content, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		text += string(content)
	}
	add := func(name string, kinds ...string) {
		pattern := regexp.MustCompile("<[a-z]+>").ReplaceAllString(regexp.QuoteMeta(name), ".+")
		keys = append(keys, &documented{name: name, pattern: regexp.MustCompile("^" + pattern + "$"), kinds: kinds})
	}
	inNFDTable := false
	for line := range strings.Lines(text) {
		cells := strings.Split(strings.Trim(line, "| \r\n"), " | ")
		inNFDTable = strings.HasPrefix(line, "| NFD label") || inNFDTable && strings.HasPrefix(line, "|")
		switch {
		case strings.HasPrefix(line, "| `node-"):
			if len(cells) != 5 || slices.Contains(cells, "") {
				t.Errorf("want a key, kind, source, format and example: %s", line)
				continue
			}
			add(strings.TrimPrefix(strings.Trim(cells[0], "`"), "node-"), strings.Split(cells[1], ", ")...)
		case inNFDTable && strings.HasPrefix(line, "| `"):
			for name := range strings.SplitSeq(cells[0], ", ") {
				add(nfdDomain+"/"+strings.Trim(name, "`"), "label")
			}
		}
	}
	return keys, text
}

// everyFact runs each built-in probe on a host that shows it all that it looks for.
func everyFact(t *testing.T) (facts []Fact, names []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	config := Config{NFD: true, Location: LocationConfig{City: "Oslo", Region: "Oslo", Country: "NO"}, Energy: EnergyConfig{Watts: 100}}
	probes, err := Builtin(config)
	if err != nil {
		t.Fatal(err)
	}
	big := fakeHost(t, server(), physicalLink("eth0", "1000"), defaultVia("eth0"),
		hostFiles{featuresFolder + "/rack": "", "sys/devices/pci0000:00/0000:3b:00.0/sriov_totalvfs": "4"})
	small := fakeHost(t, mounted(), pciFiles("0000:00:02.0", "030000", "8086", "46a6", "i915"),
		hostFiles{"proc/cpuinfo": armCPU("0x41", "0xd0b") + armCPU("0x41", "0xd05")})
	power := fakeHost(t, mounted(), hostFiles{"proc/cpuinfo": "cpu : POWER9", "sys/devices/vio/ibm,compression-v1/nx_gzip_caps/": ""})
	for _, p := range probes {
		names = append(names, p.Name())
		hosts := []Host{big, small, power}
		if p.Name() == "performance" || p.Name() == "latency" {
			hosts = []Host{{APIServer: listener.Addr().String()}}
		}
		for _, host := range hosts {
			found, _ := p.Run(t.Context(), host)
			facts = append(facts, found...)
		}
	}
	return append(facts, speedSelectFacts(t)...), names
}

func TestDocsListEveryKey(t *testing.T) {
	keys, text := documentedKeys(t)
	facts, probes := everyFact(t)
	for _, f := range facts {
		kind := "label"
		if f.Detail {
			kind = "annotation"
		}
		if f.Optional {
			kind = "optional " + kind
		}
		i := slices.IndexFunc(keys, func(k *documented) bool { return k.pattern.MatchString(f.Name) })
		if i < 0 || !slices.Contains(keys[i].kinds, kind) {
			t.Errorf("the docs do not list the %s %s", kind, f.Name)
			continue
		}
		keys[i].seen = true
	}
	for _, k := range keys {
		if !k.seen {
			t.Errorf("no probe gave %s", k.name)
		}
	}
	var names []string
	for _, k := range keys {
		if !strings.Contains(k.name, "/") {
			names = append(names, regexp.MustCompile("<.*").ReplaceAllString(k.name, "*"))
		}
	}
	if diff := cmp.Diff(distinct(names), distinct(FactNames())); diff != "" {
		t.Errorf("FactNames: %s", diff)
	}
	for _, name := range probes {
		if !regexp.MustCompile(`(?m)^## (.* )?` + name + `(,| |$)`).MatchString(text) {
			t.Errorf("no heading names the probe %s", name)
		}
	}

	_, paragraph, _ := strings.Cut(text, "These flags are published by default")
	paragraph, _, _ = strings.Cut(paragraph, "\n\n")
	var listed, published []string
	for _, match := range regexp.MustCompile("`(.+?)`").FindAllStringSubmatch(paragraph, -1) {
		listed = append(listed, match[1])
	}
	for flag := range strings.FieldsSeq(scheduledFlags + "sme") {
		published = append(published, namePart(flag))
	}
	if diff := cmp.Diff(distinct(published), distinct(listed)); diff != "" {
		t.Errorf("the default flags: %s", diff)
	}
}
