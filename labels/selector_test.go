package labels_test

import (
	"fmt"
	"strings"
	"testing"

	k8slabels "k8s.io/apimachinery/pkg/labels"

	"github.com/kubemeta/kubemeta/labels"
)

func TestParseSelector(t *testing.T) {
	e := labels.Encode
	for input, want := range map[string]string{
		" ":                                  "",
		"city=Thessaloníki":                  "city=" + e("Thessaloníki"),
		"city == Thessaloni\u0301ki ":        "city==" + e("Thessaloníki"),
		"city=" + e("Thessaloníki"):          "city=" + e("Thessaloníki"),
		`city="` + e("Thessaloníki") + `"`:   "city=" + e("Thessaloníki"),
		"r=Central Macedonia, a":             "a,r=" + e("Central Macedonia"),
		`r in ("Central Macedonia", Attica)`: "r in (Attica," + e("Central Macedonia") + ")",
		`r notin ('a, b (c)')`:               "r notin (" + e("a, b (c)") + ")",
		"c=L'Aquila":                         "c=" + e("L'Aquila"),
		`p="C:\temp \"x\" \\"`:               "p=" + e(`C:\temp "x" \`),
		`p='x,role=admin'`:                   "p=" + e("x,role=admin"),
		`p="",cores > 8,!spot`:               "cores>8,p=,!spot",
	} {
		if got, err := labels.ParseSelector(input); err != nil || got.String() != want {
			t.Errorf("ParseSelector(%q) = %v, %v, want %s", input, got, err, want)
		}
	}
}

func TestParseSelectorErrors(t *testing.T) {
	for input, want := range map[string]string{
		"a=b c=d":                   "commas",
		"cpu=Xeon(R)":               "quote",
		"a notin (b c)":             "one value or several",
		"a=b,":                      "a key",
		",":                         "a key",
		"!a=b":                      "a comma",
		"a b":                       "notin",
		"a in b":                    `"("`,
		"a in (b":                   `")"`,
		`a="b`:                      "never closed",
		`a='b`:                      "never closed",
		"a=“b”":                     "typographic",
		"a>=8":                      "no >=",
		"a>8Gi":                     "whole number",
		"a>-1":                      "whole number",
		"eks:group=a":               "':'",
		strings.Repeat("a,", 5<<20): "at most",
	} {
		if got, err := labels.ParseSelector(input); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseSelector(%.40q) = %v, %v, want an error with %q", input, got, err, want)
		}
	}
}

func TestSlipsAreErrorsUnlessQuoted(t *testing.T) {
	for value, want := range map[string]string{
		"${POOL}": "placeholder", "gpu-${N}": "placeholder", "$POOL": "placeholder", "{{ x }}": "placeholder",
		"*": "pattern", "gpu-*": "pattern", "gpu-?": "pattern", "gpu|cpu": "alternatives",
		"‘gpu’": "typographic", "“gpu”": "typographic", "”gpu”": "typographic", "„gpu“": "typographic", "«gpu»": "typographic",
	} {
		for _, form := range []string{"pool=%s", "pool!=%s", "pool in (a, %s)", "pool notin (%s)"} {
			input := fmt.Sprintf(form, value)
			if _, err := labels.ParseSelector(input); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "plain quotes") {
				t.Errorf("%s: err = %v, want %s", input, err, want)
			}
		}
		if got, err := labels.ParseSelector("pool='" + value + "'"); err != nil || got.String() != "pool="+labels.Encode(value) {
			t.Errorf("%s in quotes: %v, %v", value, got, err)
		}
	}
}

func TestInvisibleCharactersAreErrorsEvenInQuotes(t *testing.T) {
	for _, value := range []string{"gpu\u200b", "\ufeffgpu", "g\u00adpu", "gpu\u200d", "\u202egpu", "gpu\ufe0f", "gpu\u3164"} {
		for _, input := range []string{"pool=" + value, `pool="` + value + `"`} {
			if _, err := labels.ParseSelector(input); err == nil || !strings.Contains(err.Error(), "invisible") || !strings.HasSuffix(err.Error(), labels.Encode(value)) {
				t.Errorf("%+q: err = %v", input, err)
			}
		}
		if got, err := labels.ParseSelector("pool=" + labels.Encode(value)); err != nil || got.String() != "pool="+labels.Encode(value) {
			t.Errorf("%+q as the message writes it: %v, %v", value, got, err)
		}
	}
}

func TestRealTextIsNoSlip(t *testing.T) {
	for _, value := range []string{"L’Aquila", "$5", "R&D", "خرم\u200cآباد", "👩\u200d💻", "❤\ufe0f"} {
		if got, err := labels.ParseSelector("a=" + value); err != nil || got.String() != "a="+labels.Encode(value) {
			t.Errorf("%+q: %v, %v", value, got, err)
		}
	}
}

func TestNoPartialSelector(t *testing.T) {
	if got, err := labels.Selector(map[string]string{"good": "a", "bad key": "b"}); got != nil || err == nil {
		t.Errorf("a bad key gave %v, %v", got, err)
	}
	if _, err := labels.NotIn("k"); err == nil {
		t.Error("NotIn without texts would select everything")
	}
}

func FuzzParseSelector(f *testing.F) {
	for _, s := range []string{
		"", "a", "!a", "a=", "a!=b,c==d", "a in (b,c),d notin (e)", "a in ()", "a in (,b,)", "a in(b,b)", "in in (in)", "a>1,a<5",
		`a="b\"c"`, "a=é", "a = b , ! c",
	} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		got, err := labels.ParseSelector(s)
		// The lexer of apimachinery takes NUL for the end of the input.
		if want, wantErr := k8slabels.Parse(s); wantErr == nil && !strings.Contains(s, "\x00") && (err != nil || got.String() != want.String()) {
			t.Fatalf("ParseSelector(%q) = %v, %v, but apimachinery gives %v", s, got, err, want)
		}
		if err == nil {
			if _, err := k8slabels.Parse(got.String()); err != nil {
				t.Fatalf("ParseSelector(%q) = %v, which a server refuses: %v", s, got, err)
			}
		}
	})
}
