package apply

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubemeta/kubemeta/internal/nodes"
)

// The ledger is stored in clusters: docs/ownership.md specifies it, and every
// later release has to read it.
const (
	ledgerSuffix  = ".kubemeta-ledger"
	ledgerVersion = 1
)

var (
	errCorruptLedger = fmt.Errorf("%w: it is corrupt", ErrLedger)
	errNewerLedger   = fmt.Errorf("%w: a newer release wrote it", ErrLedger)
)

// A ledger maps each owned key to the groups that want it.
type ledger map[Key][]string

type ledgerJSON struct {
	Version int                   `json:"v"`
	Groups  map[string]*groupJSON `json:"groups"`
	Stamp   string                `json:"by,omitempty"` // has to stay last: see nodes.StampIn
}

type groupJSON struct {
	Labels      []string `json:"labels,omitempty"`
	Annotations []string `json:"annotations,omitempty"`
	Taints      []string `json:"taints,omitempty"`
}

// lists is indexed by Kind.
func (g *groupJSON) lists() [3]*[]string { return [...]*[]string{&g.Labels, &g.Annotations, &g.Taints} }

func ledgerKeyOf(owner string) Key { return Key{KindAnnotation, owner + ledgerSuffix} }

func isLedgerKey(name string) bool { return strings.HasSuffix(name, ledgerSuffix) }

// ownerDomain is left out of the keys in an owner's ledger, which then start with a slash.
func ownerDomain(owner string) string { return owner[:max(strings.IndexByte(owner, '/'), 0)] }

// readLedger returns an owner's ledger, or nil if the annotations hold none.
func readLedger(annotations map[string]string, owner string) (ledger, error) {
	text, ok := annotations[owner+ledgerSuffix]
	if !ok {
		return nil, nil
	}
	// A newer format may differ in any field but the version, which is decoded
	// even when another field has an unexpected type.
	var stored ledgerJSON
	err := json.Unmarshal([]byte(text), &stored)
	switch {
	case stored.Version > ledgerVersion:
		return nil, errNewerLedger
	case err != nil || stored.Version != ledgerVersion:
		return nil, errCorruptLedger
	}

	l, domain := ledger{}, ownerDomain(owner)
	for _, source := range slices.Sorted(maps.Keys(stored.Groups)) {
		if stored.Groups[source] == nil {
			return nil, errCorruptLedger
		}
		sources := []string{source}
		for kind, names := range stored.Groups[source].lists() {
			for _, name := range *names {
				if strings.HasPrefix(name, "/") {
					name = domain + name
				}
				// Sources come in order, so appending keeps each list sorted.
				switch key := (Key{Kind(kind), name}); {
				case key.Kind == KindAnnotation && isLedgerKey(name):
				case l[key] == nil:
					l[key] = sources
				case l[key][len(l[key])-1] != source:
					l[key] = append(l[key], source)
				}
			}
		}
	}
	return l, nil
}

// add keeps a key's groups sorted and distinct. It shares sources, and never changes them.
func (l ledger) add(key Key, sources []string) {
	if have := l[key]; len(have) > 0 {
		sources = slices.Concat(have, sources)
		slices.Sort(sources)
		sources = slices.Compact(sources)
	}
	if len(sources) > 0 {
		l[key] = sources
	}
}

// keepGroups leaves keys under the few groups that listed them before, too. Two
// copies of an owner that name a group differently then settle, and do not fight.
func (l ledger) keepGroups(before ledger) {
	for key, sources := range l {
		if old := before[key]; len(old) <= len(sources)+3 && !slices.Equal(old, sources) {
			l.add(key, old)
		}
	}
}

func (l ledger) equal(other ledger) bool { return maps.EqualFunc(l, other, slices.Equal) }

// encode returns the annotation's value, or nil for an empty ledger, which is not stored.
func (l ledger) encode(owner string, stamp nodes.Stamp) *string {
	if len(l) == 0 && !stamp.KeepEmpty {
		return nil
	}
	stored, prefix := ledgerJSON{ledgerVersion, map[string]*groupJSON{}, stamp.Text}, ownerDomain(owner)+"/"
	for _, key := range slices.SortedFunc(maps.Keys(l), compareKeys) {
		name := key.Name
		if strings.HasPrefix(name, prefix) {
			name = name[len(prefix)-1:]
		}
		for _, source := range l[key] {
			if stored.Groups[source] == nil {
				stored.Groups[source] = new(groupJSON)
			}
			names := stored.Groups[source].lists()[key.Kind]
			*names = append(*names, name)
		}
	}
	data, _ := json.Marshal(stored) // strings and maps always encode
	text := string(data)
	return &text
}

// readLedgers returns the readable ledgers of every owner but one, and the faults of the rest.
func readLedgers(annotations map[string]string, except string) (map[string]ledger, error) {
	var (
		ledgers map[string]ledger
		faults  []error
	)
	for name := range annotations {
		owner, ok := strings.CutSuffix(name, ledgerSuffix)
		if !ok || owner == except {
			continue
		}
		l, err := readLedger(annotations, owner)
		if err != nil {
			faults = append(faults, &KeyError{Key: Key{KindAnnotation, name}, Err: err})
			continue
		}
		if ledgers == nil {
			ledgers = map[string]ledger{}
		}
		ledgers[owner] = l
	}
	slices.SortFunc(faults, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return ledgers, errors.Join(faults...)
}

// Owners returns the owner of each key that a ledger on obj lists. The error
// names the ledgers that could not be read; the others are still returned.
func Owners(obj metav1.Object) (map[Key]string, error) {
	if isNil(obj) {
		return nil, errNoObject
	}
	ledgers, err := readLedgers(obj.GetAnnotations(), "")
	owners := map[Key]string{}
	for _, owner := range slices.Sorted(maps.Keys(ledgers)) {
		for key := range ledgers[owner] {
			owners[key] = owner
		}
	}
	return owners, err
}
