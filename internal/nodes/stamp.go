package nodes

import "strings"

// A Stamp is a note in a ledger, by which copies of one owner tell whose patch came last.
type Stamp struct {
	// Text goes into the ledger with any patch. It is empty for no stamp.
	Text string
	// Force sends it even if nothing else changes.
	Force bool
	// KeepEmpty stores the ledger even if its last key goes.
	KeepEmpty bool
}

// A Stamper is a client whose patches carry a stamp.
type Stamper interface{ LedgerStamp() Stamp }

// StampIn returns the text of a ledger's stamp. That is its last field, and so can
// be read on every event without decoding the rest.
func StampIn(ledger string) string {
	const field = `,"by":"`
	rest, isLast := strings.CutSuffix(ledger, `"}`)
	i := strings.LastIndex(rest, field)
	if !isLast || i < 0 {
		return ""
	}
	return rest[i+len(field):]
}
