package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kubemeta/kubemeta/apply"
	"github.com/kubemeta/kubemeta/apply/nodesync"
	"github.com/kubemeta/kubemeta/internal/e2e/harness"
	"github.com/kubemeta/kubemeta/probe"
)

const (
	speedFile  = "sys/class/net/eth0/speed"
	rdmaFolder = "sys/class/infiniband/mlx5_0"
	gpuFolder  = "sys/bus/pci/devices/0000:3b:00.0"
	gpuModule  = "sys/module/nvidia/version"
)

// A fixture is the root of a host with a link, RDMA and a GPU.
type fixture struct {
	t    *testing.T
	root string
}

func newFixture(t *testing.T) fixture {
	f := fixture{t, newHost(t)}
	for name, content := range map[string]string{
		speedFile: "25000", "sys/class/net/eth0/device/vendor": "0x15b3", rdmaFolder + "/node_type": "1",
		gpuFolder + "/class": "0x030200", gpuFolder + "/vendor": "0x10de", gpuFolder + "/device": "0x20b0",
	} {
		f.write(name, content)
	}
	f.loadDriver("550.54")
	return f
}

// write swaps the file in, since the kernel never shows half of one.
func (f fixture) write(name, content string) {
	path, prepared := filepath.Join(f.root, name), filepath.Join(f.root, ".prepared")
	harness.Must(f.t, os.MkdirAll(filepath.Dir(path), 0o700))
	harness.Must(f.t, os.WriteFile(prepared, []byte(content+"\n"), 0o600))
	harness.Must(f.t, os.Rename(prepared, path))
}

func (f fixture) remove(name string) { harness.Must(f.t, os.RemoveAll(filepath.Join(f.root, name))) }

func (f fixture) loadDriver(version string) {
	f.write(gpuModule, version)
	harness.Must(f.t, os.Symlink("../../drivers/nvidia", filepath.Join(f.root, gpuFolder, "driver")))
}

func (f fixture) options() nodesync.Options {
	return nodesync.Options{HostRoot: f.root, Config: nodesync.Config{Builtin: &probe.Config{}}}
}

// The scene's watcher fails each of these tests if a probed label is ever lost.
func TestLinkFlapCostsNothing(t *testing.T) {
	t.Parallel()
	s, host := newScene(t, harness.Newest(t)), newFixture(t)
	loop := s.embed(host.options())
	rule := map[string]any{"match": s.selector() + ",kubemeta.io/node-nic-speed-mbps>10000", "labels": labels{row: "fast"}}
	controller.start(s, nil, "--config", harness.File(t, "rules.yaml", toJSON(map[string]any{"rules": []any{rule}})), "--owner", domain+"/flap")
	s.converge(standard.with(row, "fast"))
	s.want(standard.with(row, "fast"))

	host.write(speedFile, "-1")
	loop.await(t, "the link to be held", func(r apply.Report) bool {
		return len(r.Holds) == 1 && strings.Contains(r.Holds[0].Reason, "eth0 has no link")
	})
	time.Sleep(10 * time.Second) // past the second look
	host.write(speedFile, "25000")
	loop.await(t, "the hold to end", func(r apply.Report) bool { return len(r.Holds) == 0 })
}

func TestDriverReloadIsHeldAcrossARestart(t *testing.T) {
	t.Parallel()
	const version, record = "kubemeta.io/node-gpu-driver-version", "kubemeta.io/node-held-since"
	s, host := newScene(t, harness.Newest(t)), newFixture(t)
	agentOnce.start(s, standard, "--host-root", host.root).succeeds()
	s.AwaitLabel(t, s.node, version, "550.54")

	host.remove(gpuFolder + "/driver")
	host.remove(gpuModule)
	agentOnce.start(s, standard, "--host-root", host.root).succeeds()
	since := s.get().Annotations[record]
	if !strings.HasPrefix(since, "gpu=") {
		t.Fatalf("%s is %q", record, since)
	}

	s.edit(edit{taints: append(s.get().Spec.Taints, gate)})
	s.gated = true
	agent.start(s, standard, "--host-root", host.root)
	s.converge(standard)
	time.Sleep(10 * time.Second)
	if now := s.get().Annotations[record]; now != since {
		t.Errorf("the restart moved the hold from %q to %q", since, now)
	}

	s.want(nil) // The version is about to change.
	host.loadDriver("570.86")
	start := time.Now()
	s.AwaitLabel(t, s.node, version, "570.86")
	t.Logf("the new version showed after %v", time.Since(start))
	await(t, "the record to go", func() bool { return s.get().Annotations[record] == "" })
}

func TestDeviceIsLateAfterBoot(t *testing.T) {
	t.Parallel()
	const key = "kubemeta.io/node-nic-rdma"
	s, host := newScene(t, harness.Newest(t)), newFixture(t)
	agentOnce.start(s, standard, "--host-root", host.root).succeeds()

	host.remove(rdmaFolder)
	host.write("proc/stat", fmt.Sprint("btime ", time.Now().Add(-time.Minute).Unix()))
	agent.start(s, standard, "--host-root", host.root)
	time.Sleep(14 * time.Second)
	s.AwaitLabel(t, s.node, key, "true")

	// Once the boot is long past, the device has really gone.
	s.want(nil)
	host.write("proc/stat", "btime 1700000000")
	await(t, "the label to go", func() bool { return s.get().Labels[key] == "" })
}

func TestDeviceThatHasGoneLosesItsLabels(t *testing.T) {
	t.Parallel()
	const key = "kubemeta.io/node-gpu-count"
	s, host := newScene(t, harness.Newest(t)), newFixture(t)
	agentOnce.start(s, standard, "--host-root", host.root).succeeds()
	s.AwaitLabel(t, s.node, key, "1")

	s.want(nil)
	host.remove(gpuFolder)
	start := time.Now()
	agent.start(s, standard, "--host-root", host.root)
	await(t, "the label to go", func() bool { return s.get().Labels[key] == "" })
	took := time.Since(start)
	t.Logf("the label went after %v", took)
	if took < 8*time.Second {
		t.Errorf("the label went after %v, with no second look", took)
	}
}

func TestFeatureFileIsFollowed(t *testing.T) {
	t.Parallel()
	const file, key = "etc/kubernetes/node-feature-discovery/features.d/site", "feature.node.kubernetes.io/"
	s, host := newScene(t, harness.Newest(t)), newFixture(t)
	name := s.node + "-nfd" // Not the watcher's, to which these keys are foreign.
	s.CreateNode(t, harness.Node(name))
	s.server = s.Config // The proxy shows only the scene's Nodes.
	host.write(file, "rack=b12\nrow=4")
	agent.start(s, nil, "--host-root", host.root, "--node-name", name, "--nfd-labels")
	s.AwaitLabel(t, name, key+"row", "4")

	harness.Must(t, os.WriteFile(filepath.Join(host.root, file), []byte("rack=b1"), 0o600))
	for end := time.Now().Add(2500 * time.Millisecond); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		if got := s.GetNode(t, name).Labels; got[key+"rack"] != "b12" || got[key+"row"] != "4" {
			t.Fatalf("a half-written file was obeyed: %v", got)
		}
	}
	host.write(file, "rack=b13\nmemory-numa=false")
	start := time.Now()
	s.AwaitLabel(t, name, key+"rack", "b13")
	t.Logf("the swap showed after %v", time.Since(start))
	if got := s.GetNode(t, name).Labels; got[key+"row"] != "" || got[key+"memory-numa"] != "false" {
		t.Errorf("after the swap: %v", got)
	}
}
