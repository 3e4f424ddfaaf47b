package engine

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestParseStamp(t *testing.T) {
	for text, want := range map[string]stamp{
		"1767225600000-9f86d081":       {1767225600000, "9f86d081", ""},
		"1767225600000-9f86d081 ask 3": {1767225600000, "9f86d081", "ask 3"},
		"":                             {}, "1-9f86": {}, "1-notahash": {}, "-1-9f86d081": {},
		"9223372036854775807-9f86d081": {}, // No stamp could come after it.
	} {
		if got := parseStamp(text); got != want || (want != stamp{} && got.String() != text) {
			t.Errorf("%q: got %+v", text, got)
		}
	}
}

func TestOlderCopyAsksAndTakesOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		older := newRollout("older")
		time.Sleep(time.Minute)
		newer := newRollout("newer")
		after := func(d time.Duration, want string) {
			t.Helper()
			time.Sleep(d)
			got := "leads"
			switch {
			case older.shouldTakeOver():
				got = "takes over"
			case older.shouldAsk():
				got = "asks"
			case older.isFollowing():
				got = "follows"
			}
			if got != want {
				t.Fatalf("the older copy %s, want that it %s", got, want)
			}
		}
		noted := func(note string) stamp { return stamp{newer.own.loaded, newer.own.config, note} }

		after(time.Hour, "leads")
		if newer.observe(older.own, true) || newer.isFollowing() || !older.observe(newer.own, true) {
			t.Fatal("the wrong copy gives way")
		}
		after(askAfter-1, "follows")
		after(1, "asks")
		older.asked = time.Now()
		after(answerWithin-1, "follows")
		older.observe(noted("answer 1"), true)
		after(askAfter-1, "follows")
		after(1, "asks")
		older.asked = time.Now()
		older.observe(noted("ask 2"), true) // Neither a question nor a listed stamp is a sign of life.
		older.observe(noted("answer 1"), false)
		after(answerWithin, "takes over")
		older.takeOver()
		after(time.Hour, "leads")
		if older.observe(newer.own, false) || !newer.observe(older.own, true) {
			t.Error("the stamp after a takeover is not the newest")
		}
	})
	if askAfter+answerWithin >= 30*time.Second {
		t.Error("the survivor's configuration has to hold within 30 s")
	}
}

func TestCopiesWithClocksApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRollout("ours")
		ahead := stamp{loaded: time.Now().Add(time.Hour).UnixMilli(), config: "9f86d081"}
		if !r.observe(ahead, false) || !r.shouldAsk() {
			t.Error("a newer stamp in a list is not asked after at once")
		}
		r.takeOver()
		if !r.own.isAfter(ahead) {
			t.Error("a clock that is ahead wins for ever")
		}
	})
}

func TestCopiesThatAgreeActAsOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := newRollout("same")
		time.Sleep(time.Minute)
		between := newRollout("other")
		time.Sleep(time.Minute)
		if first.observe(newRollout("same").own, true) || first.observe(between.own, true) || first.isFollowing() {
			t.Error("a copy gives way though its own configuration is the newest")
		}
		a, b := newRollout("a"), newRollout("b")
		if a.observe(b.own, true) == b.observe(a.own, true) {
			t.Error("of two copies that load at the same moment, both or neither give way")
		}
	})
}
