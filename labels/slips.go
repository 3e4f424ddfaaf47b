package labels

import (
	"strings"
	"unicode"
)

// Any text can be encoded, so a slip in a selector would be a valid value that no
// Node has. It would select nothing, or after != everything.

// slipIn says why an unquoted value was surely not meant as text, or returns "".
func slipIn(input string) string {
	isVariable := len(input) > 1 && input[0] == '$' && (unicode.IsLetter(rune(input[1])) || input[1] == '_')
	switch {
	case isVariable, strings.Contains(input, "${"), strings.Contains(input, "{{"):
		return "looks like a placeholder that was not filled in"
	case strings.Contains(input, "*"), strings.HasSuffix(input, "?"):
		return "looks like a pattern, which a selector does not take; give the key alone to match any value"
	case strings.Contains(input, "|"):
		return "looks like alternatives; write KEY in (a, b)"
	case strings.ContainsAny(input, "“”„‟«»"), strings.TrimLeft(input, "‘’‚‛`") != input:
		return "has typographic quotes"
	}
	return ""
}

// invisibleIn returns a character that cannot be seen. Joiners do not count inside
// text that is not ASCII, where Persian, Indic scripts and emoji need them.
func invisibleIn(input string) (rune, bool) {
	previous := ' '
	for _, r := range input {
		isJoiner := r == '\u200c' || r == '\u200d' || unicode.Is(unicode.Variation_Selector, r) || (r >= 0xe0020 && r <= 0xe007f)
		isInvisible := unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
		if isInvisible && (!isJoiner || previous <= unicode.MaxASCII) {
			return r, true
		}
		previous = r
	}
	return 0, false
}
