package e2e

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/kubemeta/kubemeta/apply"
	"github.com/kubemeta/kubemeta/apply/monitor"
	"github.com/kubemeta/kubemeta/internal/e2e/harness"
)

// The monitor writes the format itself, so Prometheus's own parser checks it.
func TestPrometheusReadsTheMetrics(t *testing.T) {
	status, reply := monitor.New(), httptest.NewRecorder()
	status.Observe(apply.Report{Holds: []apply.Hold{{Key: apply.Key{Name: "a\"\\\n"}, Nodes: 1}}})
	status.Handler().ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if reply.Body.Len() == 0 {
		t.Fatal("there are no metrics")
	}
	problems, err := promlint.New(reply.Body).Lint()
	harness.Must(t, err)
	if len(problems) > 0 {
		t.Errorf("%+v", problems)
	}
}
