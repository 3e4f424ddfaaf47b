package faults

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kubemeta/kubemeta/internal/e2e/harness"
)

func TestOverlappingReplicasSettle(t *testing.T) {
	t.Parallel()
	// One label stays, one changes, one goes and one comes.
	older := labels{rack: "b12", hall: "north", domain + "/old": "yes"}
	newer := labels{rack: "b12", hall: "south", domain + "/new": "yes"}
	for _, survivor := range []string{"newer", "older"} {
		parallel(t, survivor+"-survives", func(t *testing.T) {
			s := newScene(t, harness.Newest(t))
			s.grow(40)
			s.want(newer)
			user := s.NodeUser(t)
			s.actAs(user.Config)
			leaving := s.replica(controller, rules(giving("racks", blue, older)))
			s.converge(older)

			start := time.Now()
			mostWrites := func() (most int) {
				writes := s.Audit(t, user).Writes().Where(func(r harness.Request) bool { return r.Code == http.StatusOK && r.Time.After(start) })
				for _, name := range s.nodes {
					most = max(most, len(writes.Named(name)))
				}
				t.Logf("%d writes to %d Nodes, at most %d to one", len(writes), len(s.nodes), most)
				return most
			}
			staying, wanted := s.replica(controller, rules(giving("racks", blue, newer))+confirming(domain+"/old")), newer
			s.converge(newer)
			// This is long enough for the older one to take over, if the newer did not answer it.
			for end := start.Add(shortOrLong(32*time.Second, 3*time.Minute)); time.Now().Before(end); time.Sleep(time.Second) {
				harness.Must(t, s.holds(newer))
			}
			if mostWrites() > 2 || strings.Contains(leaving.Stderr(), "taking over") {
				t.Error("the replicas have not settled")
			}

			if survivor == "older" {
				leaving, staying, wanted = staying, leaving, older
				s.want(labels{rack: "b12"})
			}
			leaving.Kill()
			s.setLabel(rack, nil) // Someone has to be at work.
			took := s.converge(wanted)
			t.Logf("the survivor's config held after %v", took)
			if took > 30*time.Second || !staying.Running() {
				t.Error("that must take at most 30 s")
			}
			mostWrites()
			for _, r := range s.Audit(t, user) {
				if r.Resource != "nodes" || r.Code == http.StatusForbidden {
					t.Errorf("%s %s needs more rights", r.Verb, r.URI)
				}
			}
		})
	}
}
