package probe

import (
	"strings"

	"github.com/kubemeta/kubemeta/probe/internal/hostfs"
)

// Storage reports the kinds of disk that the host has. It gives no counts or
// sizes, which would change with every volume that a pod attaches.
func Storage() Probe {
	return fileProbe("storage", func(r *report) {
		var nvme, ssd, rotational bool
		for name, dir := range blockDevices(r.Reader) {
			if !isLocalDisk(r.Reader, name, dir) {
				continue
			}
			nvme = nvme || strings.HasPrefix(name, "nvme")
			switch r.Text(dir + "/queue/rotational") {
			case "0":
				ssd = true
			case "1":
				rotational = rotational || !isEmulatedDisk(r.Reader, name, dir)
			}
		}
		r.label("storage-nvme", present(nvme))
		r.label("storage-ssd", present(ssd))
		r.label("storage-rotational", present(rotational))
	})
}

// blockDevices returns folders by device name. Captures may hold either of the kernel's two lists.
func blockDevices(r *hostfs.Reader) map[string]string {
	dirs := map[string]string{}
	for _, folder := range []string{"sys/class/block", "sys/block"} {
		for _, name := range r.List(folder) {
			dirs[name] = folder + "/" + name
		}
	}
	return dirs
}

// isLocalDisk leaves out partitions, loop, RAM and mapped devices, removable media, and iSCSI and NVMe-oF volumes.
func isLocalDisk(r *hostfs.Reader, name, dir string) bool {
	if !hasAnyPrefix(name, "nvme", "sd", "vd", "xvd", "hd", "mmcblk", "dasd", "cciss") {
		return false
	}
	place := r.Link(dir)
	if strings.Contains(place, "/nvme-subsystem/") {
		// A multipath namespace is local if one of its paths is.
		for _, path := range r.List(dir + "/multipath") {
			place = r.Link(dir + "/multipath/" + path)
			if !strings.Contains(place, "/nvme-fabrics/") {
				break
			}
		}
	}
	return !strings.Contains(place, "/session") && !strings.Contains(place, "/nvme-fabrics/") &&
		!r.Exists(dir+"/partition") && r.Text(dir+"/removable") != "1" && r.Text(dir+"/size") != "0"
}

// isEmulatedDisk recognises a hypervisor's disks, which say that they rotate whatever lies behind them.
func isEmulatedDisk(r *hostfs.Reader, name, dir string) bool {
	return strings.HasPrefix(name, "vd") || strings.Contains(r.Link(dir), "/virtio") ||
		hasAnyPrefix(r.Text(dir+"/device/model"), "QEMU", "VBOX", "VMware", "Virtual")
}
