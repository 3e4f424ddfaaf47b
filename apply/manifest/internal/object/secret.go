package object

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubemeta/kubemeta/apply/manifest/internal/field"
)

// This file keeps a Secret's values out of messages and diffs.

// Hider returns a function that makes a server's message one line, with the
// values of o and live masked if it is a Secret. A webhook can quote anything.
func (o *Object) Hider(live map[string]any) func(string) string {
	var values []string
	if o.Ref().IsSecret() {
		for _, secret := range []map[string]any{o.Object, live} {
			values = append(values, spellings(field.Get(secret, "data"))...)
			values = append(values, spellings(field.Get(secret, "stringData"))...)
		}
		slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	}
	return func(message string) string {
		for _, value := range values {
			message = maskValue(message, value)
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
		}
	}
	return forms
}

// maskValue hides a value. A very short one is hidden only as a whole word,
// or the mask would spell it out.
func maskValue(message, value string) string {
	if len(value) >= 4 {
		return strings.ReplaceAll(message, value, "***")
	}
	if word, err := regexp.Compile(`\b` + regexp.QuoteMeta(value) + `\b`); value != "" && err == nil && strings.Contains(message, value) {
		return word.ReplaceAllLiteralString(message, "***")
	}
	return message
}
