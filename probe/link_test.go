package probe

import (
	"io"
	"math/rand/v2"
	"net/http"
	"testing"

	"github.com/kubemeta/kubemeta/probe/internal/hostfs"
)

func bandwidthFacts(grade string) []string {
	return []string{"download-bandwidth", grade, "download-bandwidth-source", "link speed", "upload-bandwidth", grade, "upload-bandwidth-source", "link speed"}
}

func TestBandwidthFromLinkSpeed(t *testing.T) {
	p := Bandwidth(BandwidthConfig{})
	for speed, want := range map[string][]string{
		"100": bandwidthFacts("A"), "54": bandwidthFacts("B"), "10": bandwidthFacts("C"), "2": bandwidthFacts("D"),
		"-1": nil, "0": nil, "65535": nil, "4294967295": nil,
	} {
		facts := expectValues(t, p, fakeHost(t, physicalLink("eth0", speed), defaultVia("eth0")), want...)
		if speed == "54" {
			expectKept(t, facts, "upload-bandwidth", map[string]bool{"A": false, "B": true, "C": false})
		}
	}
	expectUnknown(t, p, fakeHost(t, physicalLink("eth0", "garbage"), defaultVia("eth0")))
	expectValues(t, p, fakeHost(t, physicalLink("eth0", "10"), virtualLink("veth1", ""), virtualLink("br0", "bridge", "eth0", "veth1"), defaultVia("br0")), bandwidthFacts("C")...)
}

func TestBandwidthMeasured(t *testing.T) {
	server, requests := countingServer(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/gone":
			http.NotFound(w, r)
		case r.Method == http.MethodGet:
			_, _ = w.Write(make([]byte, 16<<20))
		default:
			_, _ = io.Copy(io.Discard, r.Body)
		}
	})
	host := fakeHost(t, physicalLink("eth0", "2"), defaultVia("eth0"))
	config, running := BandwidthConfig{DownloadURL: server.URL, UploadURL: server.URL}, func(*hostfs.Reader) bool { return true }

	// This machine's traffic says nothing of a capture.
	expectValues(t, Bandwidth(config), host, bandwidthFacts("D")...)
	if n := requests.Load(); n > 0 {
		t.Errorf("a capture made %d requests", n)
	}

	p := bandwidth(config, running)
	for run := range 2 {
		expectValues(t, p, host, "download-bandwidth", "A", "download-bandwidth-source", "measured", "upload-bandwidth", "A", "upload-bandwidth-source", "measured")
		if n := requests.Swap(0); (n > 0) != (run == 0) {
			t.Errorf("run %d made %d requests", run, n)
		}
	}

	// The link's speed does not stand in for a measurement that failed.
	p = bandwidth(BandwidthConfig{DownloadURL: server.URL + "/gone"}, running)
	for range 2 {
		facts, err := p.Run(t.Context(), host)
		if got := valuesOf(facts); err == nil || len(got) != 2 || got["upload-bandwidth"] != "D" || requests.Load() != 1 {
			t.Errorf("got %v, %v after %d requests", got, err, requests.Load())
		}
	}
}

func TestLatencyOnLoopback(t *testing.T) {
	server, requests := countingServer(t, http.NotFound)
	host, p := Host{APIServer: server.Listener.Addr().String()}, Latency()
	expectValues(t, p, Host{})
	expectValues(t, p, Host{APIServer: host.APIServer, Root: fakeHost(t, defaultVia("eth0")).Root})

	facts := expectValues(t, p, host, "latency", "A", "packet-loss", "A")
	expectKept(t, facts, "latency", map[string]bool{"A": true, "C": false})
	if n := requests.Load(); n != 0 {
		t.Errorf("the server got %d requests", n)
	}

	server.Close()
	expectValues(t, p, host, "latency", "A", "packet-loss", "A") // remembered
	expectUnknown(t, Latency(), host)
}

// simulateLoss publishes as an agent would, and returns the last grade and how often it changed.
func simulateLoss(random *rand.Rand, record *lossRecord, published string, rate float64, rounds int) (grade string, writes int) {
	for range rounds {
		round := lossRecord{sent: handshakes}
		for range handshakes {
			if random.Float64() < rate {
				round.lost++
			}
		}
		record.add(round)
		if f := record.fact(); !f.Matches(published) {
			published, writes = f.Value, writes+1
		}
	}
	return published, writes
}

func TestPacketLossGradeIsSteady(t *testing.T) {
	const day = 288
	// The hardest rates are those on a threshold.
	for rate, grade := range map[float64]string{0: "A", 0.005: "A", 0.02: "B", 0.05: "C", 0.15: "D"} {
		random := rand.New(rand.NewPCG(1, 2))
		total := 0
		for range 30 { // restarted every day
			var writes int
			grade, writes = simulateLoss(random, new(lossRecord), grade, rate, day)
			total += writes
		}
		if limit := int(min(rate*200, 10)); total > limit {
			t.Errorf("a steady loss of %v caused %d writes in 30 days", rate, total)
		}
	}

	var record lossRecord
	grade, random := "A", rand.New(rand.NewPCG(1, 2))
	for _, step := range []struct {
		rate   float64
		rounds int
		want   string
	}{{0, day, "A"}, {0.4, 2, "D"}, {0, day / 4, "A"}, {0.09, day / 4, "C"}} {
		if grade, _ = simulateLoss(random, &record, grade, step.rate, step.rounds); grade != step.want {
			t.Errorf("after %d rounds at %v: got %s, want %s", step.rounds, step.rate, grade, step.want)
		}
	}
}
