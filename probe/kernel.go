package probe

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubemeta/kubemeta/probe/internal/hostfs"
)

// Kernel reports the kernel's version and the version of cgroups in use.
func Kernel() Probe { return fileProbe("kernel", reportKernelVersion, reportCgroups) }

func reportKernelVersion(r *report) {
	release := kernelRelease(r.Reader)
	r.label("kernel-version", release)
	major, rest := leadingDigits(release)
	minor, _ := leadingDigits(strings.TrimPrefix(rest, "."))
	r.label("kernel-major", major)
	r.label("kernel-minor", minor)
	r.label("kernel-realtime", present(r.Text("sys/kernel/realtime") == "1"))
	r.optional("kernel-selinux", present(selinuxEnforcing(r.Reader)))
}

// kernelRelease returns what "uname -r" prints.
func kernelRelease(r *hostfs.Reader) string {
	release := r.Text("proc/sys/kernel/osrelease")
	if release == "" {
		release, _, _ = strings.Cut(lookup("\n"+strings.TrimPrefix(r.Text("proc/version"), "Linux "), "version"), " ")
	}
	if release == "" {
		r.Missing("proc/sys/kernel/osrelease")
	}
	return release
}

func selinuxEnforcing(r *hostfs.Reader) bool { return r.Text("sys/fs/selinux/enforce") == "1" }

func leadingDigits(text string) (digits, rest string) {
	rest = strings.TrimLeft(text, "0123456789")
	return text[:len(text)-len(rest)], rest
}

func reportCgroups(r *report) {
	const dir = "sys/fs/cgroup"
	switch names := r.List(dir); {
	case slices.Contains(names, "cgroup.controllers"):
		r.label("cgroup-version", "2")
	case slices.Contains(names, "memory"), slices.Contains(names, "cpuset"):
		r.label("cgroup-version", "1")
	case len(names) == 0 && r.Exists(dir):
		r.Fail(fmt.Errorf("%s is empty: mount the host's /sys with the mounts beneath it", r.Path(dir)))
	}
}
