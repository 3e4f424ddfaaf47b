package backoff

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOutageIsFullyJittered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var o Outage
		spread := func(from, to time.Duration) {
			t.Helper()
			least, most := time.Hour, time.Duration(0)
			for range 5000 {
				pause := o.Pause()
				least, most = min(least, pause), max(most, pause)
			}
			if margin := (to - from) / 20; least < from || least > from+margin || most > to || most < to-margin {
				t.Errorf("pauses from %s to %s, want %s to %s", least, most, from, to)
			}
		}
		spread(0, 400*time.Millisecond)
		time.Sleep(time.Hour)
		spread(0, 7*time.Second)
		o.End()
		spread(0, 400*time.Millisecond)
	})
}
