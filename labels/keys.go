package labels

import (
	"errors"
	"fmt"
	"strings"
)

// Key returns a legal key for arbitrary text, such as the name of a cloud tag.
// A legal key is unchanged, a legal prefix is kept, and the rest becomes a
// [Slug]. It is lossy: use [SanitizeKeys] to learn of clashes within a set.
func Key(text string) string {
	if prefix, name, ok := strings.Cut(text, "/"); ok && name != "" && isPrefix(prefix) {
		return prefix + "/" + Slug(name)
	}
	if text == "" {
		return "x"
	}
	return Slug(text)
}

// SanitizeKeys returns the set with legal keys and its values unchanged.
//
// With a prefix such as "tags.example.com", every key becomes a name under it,
// so whoever names the tags cannot reach other keys. With none, each goes
// through [Key].
//
// When several texts give one key, a text that needed no change keeps it. The
// others are left out and named in the error, as is an empty text; the rest of
// the set is still returned.
func SanitizeKeys(prefix string, set map[string]string) (map[string]string, error) {
	convert := Key
	if prefix != "" {
		prefix = strings.TrimSuffix(prefix, "/") + "/"
		if err := ValidateKey(prefix + "name"); err != nil {
			return nil, err
		}
		convert = func(text string) string { return prefix + Slug(text) }
	}
	texts := sortedKeys(set)
	keys := make([]string, len(texts))
	sources := make(map[string][]string, len(set))
	for i, text := range texts {
		keys[i] = convert(text)
		if text != "" {
			sources[keys[i]] = append(sources[keys[i]], text)
		}
	}
	out := make(map[string]string, len(set))
	var errs []error
	for i, text := range texts {
		switch key, rivals := keys[i], sources[keys[i]]; {
		case text == "":
			errs = append(errs, ValidateKey(text))
		case len(rivals) == 1 || key == prefix+text:
			out[key] = set[text]
		default:
			rival := rivals[0]
			if rival == text {
				rival = rivals[1]
			}
			errs = append(errs, &Error{
				Key:     text,
				Problem: fmt.Sprintf("becomes %s, and so does %s", quote(key), quote(rival)),
				Fix:     "rename one of them",
			})
		}
	}
	return out, errors.Join(errs...)
}
