package faults

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubemeta/kubemeta/internal/e2e/harness"
)

func TestHangingPatchesDelayNoOtherNode(t *testing.T) {
	t.Parallel()
	const hanging = 48
	s := newScene(t, harness.Newest(t))
	s.grow(hanging)
	var hung atomic.Int64
	s.proxy.inject(always, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.Contains(r.URL.Path, "-healthy-") {
			server.ServeHTTP(w, r)
			return
		}
		hung.Add(1)
		<-r.Context().Done()
	}, patch)
	controller.start(s, standard)

	join := func(when string) {
		name := s.node + "-healthy-" + when
		s.create(name)
		start := time.Now()
		s.AwaitLabel(t, name, rack, standard[rack])
		took := time.Since(start).Round(time.Millisecond)
		t.Logf("%s was labelled after %v", name, took)
		if took > 10*time.Second { // A patch is given up after 30 s.
			t.Error("it waited for the patches that hang")
		}
	}
	await(t, "a patch to hang", func() bool { return hung.Load() > 0 })
	join("first")
	await(t, "every patch to hang", func() bool { return hung.Load() >= hanging })
	join("meanwhile")
	await(t, "a patch to be tried again", func() bool { return hung.Load() > hanging })
	join("retried")
}
