package labels

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// ErrShortened means that a value holds only a digest of its text. [Lookup]
// finds the text if it was kept on the object.
var ErrShortened = errors.New("the value was shortened, so its text is only in the annotation under the same key")

// Decode returns the exact text that [Encode] turned into value, or
// [ErrShortened]. Any other legal value is returned unchanged, so Decode is safe
// on labels that other programs wrote. An illegal value is an error.
func Decode(value string) (string, error) {
	if !IsValue(value) {
		return "", fmt.Errorf("%s is not a label value: it %s", quote(value), nameFaults(value))
	}
	text, form := parse(value)
	if form == shortened {
		return "", ErrShortened
	}
	return text, nil
}

type form int

const (
	plain form = iota
	reversible
	shortened
)

// parse returns the form of a legal value, and its text unless it is shortened.
func parse(value string) (string, form) {
	at := strings.Index(value, marker)
	end := len(value) - checkLen
	if at < 0 || at+len(marker) > end {
		return value, plain
	}
	if sum := check(value[:end]); string(sum[:]) != value[end:] {
		return value, plain
	}
	if digest, ok := strings.CutPrefix(value[at:end], shortMarker); ok && len(digest) == digestLen && !strings.Contains(digest, ".") {
		return "", shortened
	}
	// Only the one spelling that Encode gives counts, which also spares restore
	// from judging its input.
	text := restore(value[:at], value[at+len(marker):end])
	if again, _ := spell(text); again != value {
		return value, plain
	}
	if IsValue(text) {
		// The recursion ends: text has fewer letters and digits than value.
		if _, form := parse(text); form == plain {
			return value, plain
		}
	}
	return text, reversible
}

// edge stands for each end of the stem: a gap that is empty unless edited.
const edge = "\x00"

// A decoder turns a stem back into text.
type decoder struct {
	stem     string // what is left of it
	text     []byte
	alphabet alphabet
}

// restore applies edits to stem. For input that no encoder wrote, the result is
// meaningless.
func restore(stem, edits string) string {
	if stem == noStem {
		stem = ""
	}
	d := decoder{stem: edge + stem + edge, text: make([]byte, 0, 2*MaxLength)}
	for r := (bitReader{rest: edits}); r.more(); {
		kind, skip := r.zeros(), r.number()
		if kind == editGap {
			d.replaceGap(skip, &r)
			continue
		}
		for stop := max(len(d.stem)-skip, 0); len(d.stem) > stop; {
			d.next(0)
		}
		switch kind {
		case editLetter:
			d.next(r.number() + 1)
		case editAlphabet:
			d.alphabet = alphabet(r.number())
		default:
			d.text = r.appendRun(d.text)
		}
	}
	for d.stem != "" {
		d.next(0)
	}
	return string(d.text)
}

// next moves one character from the stem to the text, as the given variant.
func (d *decoder) next(variant int) {
	if d.stem == "" {
		return
	}
	c, width := d.stem[0], 1
	switch {
	case c == edge[0]:
	case c == '-':
		d.text = append(d.text, ' ')
	case c <= '9' || c == '_' || (d.alphabet == latin && variant == 0):
		d.text = append(d.text, c)
	default:
		r := letters().runes[letterID{c, d.alphabet, variant}]
		d.text = utf8.AppendRune(d.text, r)
		width = min(max(len(letters().letter(r).fold), 1), len(d.stem))
	}
	d.stem = d.stem[width:]
}

// replaceGap passes skip gaps, and reads the text of the next one from r.
func (d *decoder) replaceGap(skip int, r *bitReader) {
	for d.stem != "" {
		if !isAlnum(d.stem[0]) {
			skip--
			if skip < 0 {
				d.stem = d.stem[1:]
				break
			}
		}
		d.next(0)
	}
	if i := r.number(); i > 0 {
		d.text = append(d.text, commonGaps[i%len(commonGaps)]...)
	} else {
		d.text = r.appendRun(d.text)
	}
}
