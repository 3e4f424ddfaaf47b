package labels

import (
	"strings"
	"sync"
)

// The tables in this file are part of the format. Changing, adding or
// reordering an entry changes values that are stored in clusters.

// commonGaps are the runs between words that an edit can name by number.
// Number 0 says that the characters of the run follow.
var commonGaps = [...]string{
	"", "-", "/", " (", ")", " [", "]", ", ", ":", "’", "'", "+", ". ", "@",
	" - ", ") ", "] ", " #", " / ", ",", ".", " ", "(", "#", ": ", " & ", "=", "://", " ‘", "_",
}

const longestCommonGap = 4 // in bytes

type alphabet uint8

const (
	latin alphabet = iota
	greek
	cyrillic
)

// A letter is a character that shows in the stem.
type letter struct {
	fold     string // its spelling there
	alphabet alphabet
	variant  uint8 // its place among the alphabet's letters whose fold starts alike
}

// A letterID is what a decoder knows of a letter.
type letterID struct {
	initial  byte
	alphabet alphabet
	variant  int
}

type letterTable struct {
	folds []letter
	index [0x600]uint16 // into folds, by slot
	runes map[letterID]rune
}

// slot packs U+0000 to U+04FF and U+1E00 to U+1EFF, which hold every letter,
// into one small range. Any other rune gets the empty slot 0.
func slot(r rune) rune {
	switch {
	case r < 0x500:
		return r
	case r>>8 == 0x1e:
		return 0x500 + r&0xff
	}
	return 0
}

// letter returns the entry for r; its fold is empty if r is not a letter.
func (t *letterTable) letter(r rune) *letter { return &t.folds[t.index[slot(r)]] }

// letters is built on first use, so programs that meet only ASCII never pay for it.
var letters = sync.OnceValue(func() *letterTable {
	t := &letterTable{folds: make([]letter, 1), runes: map[letterID]rune{}}
	for a, rows := range [...]string{latin: latinLetters, greek: greekLetters, cyrillic: cyrillicLetters} {
		var next [128]uint8
		for row := range strings.Lines(rows[1:]) {
			lower, pairs, _ := strings.Cut(strings.TrimSpace(row), " ")
			folds := [2]string{lower, strings.ToUpper(lower[:1]) + lower[1:]}
			for i, r := range []rune(pairs) {
				l := letter{fold: folds[i%2], alphabet: alphabet(a)}
				l.variant = next[l.fold[0]]
				next[l.fold[0]]++
				if r != '-' {
					t.index[slot(r)] = uint16(len(t.folds))
					t.folds = append(t.folds, l)
					t.runes[letterID{l.fold[0], l.alphabet, int(l.variant)}] = r
				}
			}
		}
	}
	return t
})

// isSilent reports whether r, after a letter, is left out of the stem without
// breaking the word: a combining accent, or a Cyrillic hard or soft sign.
func isSilent(r rune) bool {
	return (0x300 <= r && r <= 0x36f) || r == 'ь' || r == 'ъ' || r == 'Ь' || r == 'Ъ'
}

// Each row is a fold, then its letters as pairs of lower and upper case. A
// hyphen stands in for an upper case that has no entry. Frequent letters come
// first, since small variants take fewer bits.

const latinLetters = `
a aAáÁāĀãÃăĂâÂäÄàÀåÅảẢậẬầẦạẠấẤąĄắẮằẰặẶǎǍǟǞǡǠǻǺȁȀȃȂȧȦḁḀẩẨẫẪẳẲẵẴ
ae æÆǽǼǣǢ
b bBɓƁḃḂḅḄḇḆ
c cCçÇčČćĆĉĈċĊḉḈ
d dDđĐḑḐðÐďĎɖƉɗƊḋḊḍḌḏḎḓḒ
e eEéÉệỆèÈêÊëËēĒęĘěĚếẾėĖẽẼềỀểỂĕĔǝƎȅȄȇȆȩȨəƏɛƐḕḔḗḖḙḘḛḚḝḜẹẸẻẺễỄ
f fFƒƑḟḞ
g gGğĞġĠĝĜģĢǧǦǵǴḡḠ
h hHḩḨħĦḥḤĥĤȟȞḣḢḧḦḫḪẖ-
i iIíÍıİīĪïÏịỊìÌĩĨîÎĭĬỉỈįĮǐǏȉȈȋȊḭḬḯḮ
ij ĳĲ
j jJĵĴǰ-
k kKķĶƙƘǩǨḱḰḳḲḵḴ
l lLłŁľĽļĻĺĹŀĿḷḶḹḸḻḺḽḼ
m mMḿḾṁṀṃṂ
n nNñÑńŃņŅňŇŋŊǹǸɲƝṅṄṇṆṉṈṋṊ
o oOóÓöÖōŌôÔøØơƠŏŎòÒốỐộỘõÕőŐồỒớỚổỔọỌờỜợỢǒǑǫǪǭǬǿǾȍȌȏȎȫȪȭȬȯȮȱȰɔƆṍṌṏṎṑṐṓṒỏỎỗỖởỞỡỠ
oe œŒ
p pPṕṔṗṖ
q qQ
r rRřŘṟṞŕŔŗŖȑȐȓȒṙṘṛṚṝṜ
s sSşŞšŠșȘśŚŝŜṡṠṣṢṥṤṧṦṩṨ
ss ßẞ
t tTţŢțȚṭṬťŤŧŦṫṪṯṮṱṰẗ-
th þÞ
u uUūŪüÜúÚưƯŭŬùÙụỤủỦûÛứỨừỪửỬũŨůŮűŰųŲǔǓǖǕǘǗǚǙǜǛȕȔȗȖṳṲṵṴṷṶṹṸṻṺữỮựỰ
v vVṽṼṿṾ
w wWŵŴẁẀẃẂẅẄẇẆẉẈẘ-
x xXẋẊẍẌ
y yYýÝỹỸỳỲÿŸŷŶƴƳȳȲẏẎẙ-ỵỴỷỶ
z zZžŽżŻẕẔźŹẑẐẓẒ
`

const greekLetters = `
a αΑάΆ
ch χΧ
d δΔ
e εΕέΈ
f φΦ
g γΓ
i ιΙίΊηΗήΉϊΪΐ-
k κΚ
l λΛ
m μΜ
n νΝ
o οΟόΌωΩώΏ
p πΠ
ps ψΨ
r ρΡ
s σΣς-
t τΤ
th θΘ
u υΥύΎϋΫΰ-
v βΒ
x ξΞ
z ζΖ
`

const cyrillicLetters = `
a аАәӘ
b бБ
ch чЧћЋҷҶ
d дД
dj ђЂ
dz џЏѕЅ
e еЕэЭёЁ
f фФ
g гГґҐѓЃғҒ
h һҺҳҲ
i иИіІӣӢ
j јЈ
k кК
kh хХ
k ќЌ
l лЛ
lj љЉ
m мМ
n нН
nj њЊ
ng ңҢ
o оОөӨ
p пП
q қҚ
r рР
s сС
sh шШ
shch щЩ
t тТ
ts цЦ
u уУўЎүҮұҰӯӮ
v вВ
ya яЯ
y йЙыЫ
yu юЮ
ye єЄ
yi їЇ
z зЗ
zh жЖ
`
