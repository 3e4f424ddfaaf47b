package configfile

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type sample struct {
	Name   string            `yaml:"name"`
	Price  *float64          `yaml:"price"`
	Labels map[string]string `yaml:"labels"`
	Flags  map[string]bool   `yaml:"flags"`
	Items  []item            `yaml:"items"`
}

type item struct {
	Labels map[string]string `yaml:"labels"`
}

func TestTextStaysAsTyped(t *testing.T) {
	for _, text := range []string{"007", "1.10", "no", "NO", "1e5", "0x1f", "false", "1600000000123456789", "2024-03-05", "=", "Null", "12:30", ".inf"} {
		var got sample
		_, err := Decode("f", fmt.Appendf(nil, "\ufeff---\r\nname: %s\r\nlabels:\r\n  %[1]s: %[1]s\r\n  a: null\r\n  b:\r\n---\r\n", text), &got)
		if diff := cmp.Diff(sample{Name: text, Labels: map[string]string{text: text, "a": "null", "b": ""}}, got); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", text, err, diff)
		}
	}
}

func TestQuotedNumbersAndFlags(t *testing.T) {
	var got sample
	if _, err := Decode("f", []byte(`{"price": "1.5", "flags": {"a": "true", "b": "off"}}`), &got); err != nil || *got.Price != 1.5 || !got.Flags["a"] || got.Flags["b"] {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAnchors(t *testing.T) {
	var got sample
	doc, err := Decode("f", []byte("labels: &base {a: '1', b: '1'}\nitems:\n- labels:\n    <<: *base\n    b: '2'\n"), &got)
	if diff := cmp.Diff([]item{{map[string]string{"a": "1", "b": "2"}}}, got.Items); diff != "" || err != nil {
		t.Errorf("%v\n%s", err, diff)
	}
	if where := doc.Where("items", "0", "labels", "b", "deeper"); where != "f:5" {
		t.Errorf("Where = %s", where)
	}
}

func TestFaultsNameLineAndFix(t *testing.T) {
	var wide strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&wide, "k%d: v,", i)
	}
	for text, want := range map[string]string{
		"name: a\nlables: {}":             `f:2: unknown field "lables"; the fields here are flags, items, labels, name, price`,
		"labels:\n  a: 1\n  a: 2":         `f:3: "a" is already on line 2`,
		"labels: {city: Springfield, IL}": `f:1: "IL" has no value; quote text that has a comma`,
		"labels:\n  a=b":                  "f:2: labels must be a map",
		"labels:\n  a: [1]":               "f:2: labels.a must be text, not a list",
		"name: !important thing":          `f:1: YAML takes the "!" for a tag`,
		"\ufeffname: ! spot":              `f:1: YAML takes the "!" for a tag`,
		"\r\nlabels: {é: ! spot}":         `f:2: YAML takes the "!" for a tag`,
		"name: a\nprice:\u00a05":          "f:2: this line has a no-break space",
		"```yaml\nname: a":                "f:1: found character",
		"price: 0,5":                      "f:1: price must be a number",
		"flags:\n  usb:":                  `f:2: "usb" needs a value: true or false`,
		"labels:\n\ta: b":                 "f:2: found character that cannot start any token; indent with spaces",
		"name: caf\xe9 x":                 "save the file as UTF-8",
		"name: a\n---\nname: b":           "f:2: a second document",
		"- a":                             "f:1: the file must be a map",
		"# nothing\n":                     "f: the file is empty",
		"labels: &a {<<: *a}":             "does not merge itself",
		"labels: &a {" + wide.String() + "}\nitems: [" + strings.Repeat("{labels: *a},", 1000) + "]": "more than 200000 values",
	} {
		if _, err := Decode("f", []byte(text), new(sample)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: err = %v, want %s", text, err, want)
		}
	}
}

// The parser's tree of such a file would not fit in the chart's memory limit.
func TestTooManyValuesAreRefusedCheaply(t *testing.T) {
	for _, text := range []string{
		"labels: {" + strings.Repeat("a,", 524_000) + "a}",
		"items: [" + strings.Repeat("a,", 524_000) + "a]",
		"items:\n" + strings.Repeat("-\n", 524_000),
		"items:\r" + strings.Repeat("-\r", 524_000),
		"items:\u0085" + strings.Repeat("-\u0085", 349_000),
		strings.Repeat("?\n", 524_000),
		strings.Repeat("a:\n", 349_000),
	} {
		data := []byte(text)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Decode("f", data, new(sample))
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; used > 1<<20 || err == nil || !strings.Contains(err.Error(), "200000 values") {
			t.Errorf("%.20q: %d bytes allocated, err = %.200v", text, used, err)
		}
	}
}
