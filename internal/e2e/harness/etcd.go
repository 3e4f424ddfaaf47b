package harness

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Compact drops etcd's history, so that every resourceVersion seen so far is too
// old. The API server's watch cache hides that until it restarts, or unless the
// cluster has the flag watch-cache=false.
func (c *Cluster) Compact(t TB) {
	t.Helper()
	// A watch resumes at the revision after its own, so it takes two to pass it.
	var revision string
	for range 2 {
		marker := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: Name(t)}}
		marker, err := c.Client.CoreV1().ConfigMaps("kube-system").Create(background, marker, metav1.CreateOptions{})
		Must(t, err)
		revision = marker.ResourceVersion
	}
	url := c.env.ControlPlane.Etcd.URL.JoinPath("v3/kv/compaction")
	request := fmt.Sprintf(`{"revision": %q, "physical": true}`, revision)
	reply, err := http.Post(url.String(), "application/json", strings.NewReader(request))
	Must(t, err)
	defer reply.Body.Close()
	if body, _ := io.ReadAll(reply.Body); reply.StatusCode != http.StatusOK {
		t.Fatalf("compacting etcd: %s: %s", reply.Status, body)
	}
}

// Snapshot copies the data of a [Private] cluster's etcd. The function that it returns
// kills etcd and the API server, and starts both again from that copy, on the same ports.
func (c *Cluster) Snapshot(t TB) (restore func()) {
	t.Helper()
	etcd, snapshot := c.env.ControlPlane.Etcd, scratch(t, "snapshot")
	pid, isRunning := c.etcd.pid(t)
	if !isRunning {
		t.Fatalf("etcd is not running")
	}
	Must(t, syscall.Kill(pid, syscall.SIGSTOP)) // so that its files agree with each other
	err := os.CopyFS(snapshot, os.DirFS(etcd.DataDir))
	Must(t, syscall.Kill(pid, syscall.SIGCONT))
	Must(t, err)
	return func() {
		t.Helper()
		c.KillAPIServer(t)
		c.etcd.kill(t)
		Must(t, os.RemoveAll(etcd.DataDir))
		Must(t, os.Rename(snapshot, etcd.DataDir))
		Must(t, etcd.Start())
		c.StartAPIServer(t)
	}
}
