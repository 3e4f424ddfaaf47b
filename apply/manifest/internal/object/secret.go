package object

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/document"
	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
)

// This file keeps a Secret's values out of messages and diffs.

// Mask stands for what is hidden.
const Mask = "***"

// IsSecretField reports whether name is a field of a Secret, in any letter case.
func IsSecretField(name string) bool {
	return slices.Contains([]string{"apiversion", "kind", "metadata", "type", "immutable", "data", "stringdata"}, strings.ToLower(name))
}

// LooseKeys returns the keys of a top-level map that a slip may have split from a value.
func (o *Object) LooseKeys(name string) []document.LooseKey {
	if o.Doc == nil {
		return nil
	}
	return o.Doc.LooseKeys(o.At.Child(name))
}

// DoubtfulKeys returns the keys of a Secret that may be pieces of a value, and so
// are never shown. It is empty for any other kind.
func (o *Object) DoubtfulKeys() map[string]bool {
	if o.doubtfulKeys != nil || !strings.EqualFold(o.GetKind(), "Secret") {
		return o.doubtfulKeys
	}
	doubtful := map[string]bool{}
	addAll := func(v any) {
		field.Maps(v, nil, func(_ field.Path, m map[string]any) bool {
			for key := range m {
				doubtful[key] = true
			}
			return true
		})
	}
	for name, entries := range o.Object {
		switch {
		case !IsSecretField(name):
			addAll(map[string]any{name: entries})
		case name == "metadata":
		case field.Map(entries) == nil:
			addAll(entries)
		default:
			for key, value := range field.Map(entries) {
				if value == nil || validation.IsConfigMapKey(key) != nil {
					doubtful[key] = true
				}
				addAll(value)
			}
			for _, loose := range o.LooseKeys(name) {
				doubtful[loose.Key] = true
			}
		}
	}
	maps.DeleteFunc(doubtful, func(key string, _ bool) bool { return IsSecretField(key) })
	o.doubtfulKeys = doubtful
	return doubtful
}

// visiblePath cuts a path at its first doubtful key.
func (o *Object) visiblePath(path field.Path) field.Path {
	for i := range path {
		if path[0] != "metadata" && o.DoubtfulKeys()[path[:i+1].Name()] {
			return path[:i].Child(Mask)
		}
	}
	return path
}

// quotedCharacter matches where a JSON parser quotes a value's first wrong character.
var quotedCharacter = regexp.MustCompile(`invalid character '.{1,10}?'`)

// Hider returns a function that makes a server's message one line, with the
// values of o and live masked if it is a Secret. A webhook can quote anything.
func (o *Object) Hider(live map[string]any) func(string) string {
	var values []string
	if o.Ref().IsSecret() {
		values = slices.Concat(spellings(live["data"]), slices.Collect(maps.Keys(o.DoubtfulKeys())))
		for name, value := range o.Object {
			if !slices.Contains([]string{"apiVersion", "kind", "metadata", "type", "immutable"}, name) {
				values = append(values, spellings(value)...)
			}
		}
		slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	}
	return func(message string) string {
		for _, value := range values {
			message = maskValue(message, value)
		}
		if o.Ref().IsSecret() {
			message = quotedCharacter.ReplaceAllLiteralString(message, "invalid character")
		}
		if o.Ref().Is("", "Pod") {
			message, _, _ = strings.Cut(message, "\n@@") // a diff of Go structs follows
		}
		return Line(strings.Join(strings.Fields(message), " "))
	}
}

// spellings returns the forms in which a message could quote the values in v.
func spellings(v any) (forms []string) {
	switch v := v.(type) {
	case nil:
	case map[string]any:
		for _, value := range v {
			forms = append(forms, spellings(value)...)
		}
	case []any:
		for _, value := range v {
			forms = append(forms, spellings(value)...)
		}
	default:
		text := fmt.Sprint(v)
		decoded, _ := base64.StdEncoding.DecodeString(text)
		for _, s := range []string{text, string(decoded), base64.StdEncoding.EncodeToString([]byte(text))} {
			asJSON, _ := json.Marshal(s)
			forms = append(forms, strings.TrimSpace(s), strings.Trim(strconv.Quote(s), `"`), strings.Trim(string(asJSON), `"`))
			forms = append(forms, longWords(s)...)
		}
	}
	return forms
}

// longWords returns the parts of a value that a message may quote by themselves,
// such as one line of a key or the password in a URL.
func longWords(value string) []string {
	const shortest = 8
	if !utf8.ValidString(value) {
		return nil
	}
	words := strings.FieldsFunc(value, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"',:;=@`, r) })
	return slices.DeleteFunc(words, func(word string) bool { return len(word) < shortest })
}

// maskValue hides a value. A very short one is hidden only as a whole word,
// or the mask would spell it out.
func maskValue(message, value string) string {
	if len(value) >= 4 {
		return strings.ReplaceAll(message, value, Mask)
	}
	if value == "" || !strings.Contains(message, value) {
		return message
	}
	word, err := regexp.Compile(`\b` + regexp.QuoteMeta(value) + `\b`)
	if err != nil {
		return message
	}
	return word.ReplaceAllLiteralString(message, Mask)
}
