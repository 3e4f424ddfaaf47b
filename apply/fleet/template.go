package fleet

import (
	"fmt"
	"strings"

	"github.com/kubemeta/kubemeta/labels"
)

// A template is text with references to a Node's labels. Even parts are literal,
// and odd ones are label keys. What a reference brings is never expanded again.
type template []string

func parseTemplate(text string) (template, error) {
	var (
		t       template
		literal strings.Builder
	)
	for {
		before, after, found := strings.Cut(text, "${")
		if !found {
			return append(t, literal.String()+text), nil
		}
		literal.WriteString(before)
		if strings.HasSuffix(before, "$") {
			literal.WriteString("{")
			text = after
			continue
		}
		key, rest, closed := strings.Cut(after, "}")
		key = strings.TrimSpace(key)
		if !closed || !labels.IsKey(key) {
			return nil, fmt.Errorf(`"${" is followed by %.60q, not by a label key and "}"; write "$${" to mean it literally`, after)
		}
		t, text = append(t, literal.String(), key), rest
		literal.Reset()
	}
}

func (t template) literal() bool { return len(t) == 1 }

// mayGive reports whether the template could expand to text.
func (t template) mayGive(text string) bool {
	if t.literal() {
		return text == t[0]
	}
	return strings.HasPrefix(text, t[0]) && strings.HasSuffix(text, t[len(t)-1])
}

// copies reports whether the template is one reference and nothing else.
func (t template) copies() bool { return len(t) == 3 && t[0] == "" && t[2] == "" }

func (t template) references() (keys []string) {
	for i := 1; i < len(t); i += 2 {
		keys = append(keys, t[i])
	}
	return keys
}

// expand returns false if a label that the template refers to is missing.
func (t template) expand(lookup func(key string) (string, bool)) (string, bool) {
	if t.literal() {
		return t[0], true
	}
	var b strings.Builder
	for i, part := range t {
		if i%2 == 1 {
			var ok bool
			part, ok = lookup(part)
			if !ok {
				return "", false
			}
		}
		b.WriteString(part)
	}
	return b.String(), true
}
