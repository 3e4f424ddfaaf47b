package labels

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	k8slabels "k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

const maxSelector = 1 << 20

// ParseSelector parses kubectl's selector syntax, in which a value may also be
// original text:
//
//	city=Thessaloníki, region in ("Central Macedonia", Attica), cores>8, !spot
//
// Values are read as [Typed] reads them. Text needs quotes if it contains any
// of , ( ) = ! < >, starts with a quote, has space at either end, or has space
// inside and follows notin. Single quotes are literal; within double quotes,
// \" and \\ are the only escapes.
//
// Unquoted text that is surely a slip is an error: a placeholder such as ${X} or
// {{x}}, a * or a |, or typographic quotes. So is an invisible character.
//
// The empty string selects everything. Input over 1 MiB is refused.
func ParseSelector(s string) (k8slabels.Selector, error) {
	if len(s) > maxSelector {
		return nil, fmt.Errorf("selector is %d bytes long (at most %d)", len(s), maxSelector)
	}
	p := parser{rest: s}
	var all []k8slabels.Requirement
	for more := !p.done(); more; more = p.take(",") {
		r, err := p.term()
		if err != nil {
			return nil, fmt.Errorf("selector %s: %w", quote(s), err)
		}
		all = append(all, r)
	}
	if !p.done() {
		return nil, fmt.Errorf("selector %s: %w", quote(s), p.expected("a comma"))
	}
	return k8slabels.NewSelector().Add(all...), nil
}

// syntax holds the characters that end a key or a bare value.
const syntax = ",()=!<>"

type parser struct{ rest string }

// done skips space and reports whether the input is used up.
func (p *parser) done() bool {
	p.rest = strings.TrimLeftFunc(p.rest, unicode.IsSpace)
	return p.rest == ""
}

func (p *parser) take(token string) (ok bool) {
	if !p.done() {
		p.rest, ok = strings.CutPrefix(p.rest, token)
	}
	return ok
}

// until consumes up to the next syntax character, or space if stopAtSpace.
func (p *parser) until(stopAtSpace bool) string {
	p.done()
	end := strings.IndexFunc(p.rest, func(r rune) bool {
		return strings.ContainsRune(syntax, r) || (stopAtSpace && unicode.IsSpace(r))
	})
	if end < 0 {
		end = len(p.rest)
	}
	word := p.rest[:end]
	p.rest = p.rest[end:]
	return strings.TrimSpace(word)
}

func (p *parser) expected(what string) error {
	if p.done() {
		return fmt.Errorf("expected %s at the end", what)
	}
	return fmt.Errorf("expected %s before %s; separate conditions with commas, and quote text that contains any of %s",
		what, quote(p.rest), syntax)
}

func (p *parser) term() (k8slabels.Requirement, error) {
	negated := p.take("!")
	key := p.until(true)
	if key == "" {
		return k8slabels.Requirement{}, p.expected("a key")
	}
	op, err := selection.DoesNotExist, ValidateKey(key)
	if err == nil && !negated {
		op, err = p.operator()
	}
	if err != nil {
		return k8slabels.Requirement{}, err
	}
	values, err := p.operands(op)
	if err != nil {
		return k8slabels.Requirement{}, err
	}
	return requirement(key, op, values)
}

func (p *parser) operator() (selection.Operator, error) {
	switch {
	case p.done() || p.rest[0] == ',':
		return selection.Exists, nil
	case p.take(">=") || p.take("<="):
		return "", errors.New("there is no >= or <=; use > or < with the next whole number")
	case p.take(">"):
		return selection.GreaterThan, nil
	case p.take("<"):
		return selection.LessThan, nil
	}
	for _, op := range []selection.Operator{selection.DoubleEquals, selection.Equals, selection.NotEquals, selection.In, selection.NotIn} {
		if p.take(string(op)) {
			return op, nil
		}
	}
	return "", p.expected("=, !=, in, notin, > or <")
}

func (p *parser) operands(op selection.Operator) ([]string, error) {
	switch op {
	case selection.Exists, selection.DoesNotExist:
		return nil, nil
	case selection.GreaterThan, selection.LessThan:
		number := p.until(false)
		if _, err := strconv.ParseInt(number, 10, 64); err != nil || !IsValue(number) {
			return nil, fmt.Errorf("> and < need a whole number without a sign, not %s", quote(number))
		}
		return []string{number}, nil
	case selection.In, selection.NotIn:
		return p.list(op)
	default:
		value, err := p.value(op)
		return []string{value}, err
	}
}

func (p *parser) list(op selection.Operator) ([]string, error) {
	if !p.take("(") {
		return nil, p.expected(`"("`)
	}
	var values []string
	for more := true; more; more = p.take(",") {
		value, err := p.value(op)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	if !p.take(")") {
		return nil, p.expected(`a comma or ")"`)
	}
	slices.Sort(values)
	return slices.Compact(values), nil
}

func (p *parser) value(op selection.Operator) (string, error) {
	var input string
	switch {
	case p.take(`"`):
		var b strings.Builder
		for ; !strings.HasPrefix(p.rest, `"`); p.rest = p.rest[1:] {
			if p.rest == "" {
				return "", errors.New(`a " is never closed`)
			}
			if strings.HasPrefix(p.rest, `\"`) || strings.HasPrefix(p.rest, `\\`) {
				p.rest = p.rest[1:]
			}
			b.WriteByte(p.rest[0])
		}
		input, p.rest = b.String(), p.rest[1:]
	case p.take("'"):
		var closed bool
		input, p.rest, closed = strings.Cut(p.rest, "'")
		if !closed {
			return "", errors.New(`a ' is never closed; put text that starts with one in double quotes`)
		}
	default:
		input = p.until(false)
		if slip := slipIn(input); slip != "" {
			return "", fmt.Errorf("%s %s; if that text is meant, put it in plain quotes", quote(input), slip)
		}
		// A forgotten comma here would exclude nothing, and so select too much.
		if op == selection.NotIn && strings.ContainsFunc(input, unicode.IsSpace) {
			return "", fmt.Errorf("%s could be one value or several; quote it, or add commas", quote(input))
		}
	}
	if r, ok := invisibleIn(input); ok {
		return "", fmt.Errorf("%s has the invisible character %U; retype it, or if it is meant, write the value as %s", quote(input), r, Encode(input))
	}
	text, verbatim := Typed(input)
	if verbatim {
		return text, nil
	}
	return Encode(text), nil
}
