package probe

import (
	"github.com/kubemeta/kubemeta/probe/internal/hostfs"
)

// NIC reports the host's network adapters: their drivers, the fastest link,
// SR-IOV and RDMA. Virtual interfaces, such as those of pods, play no part.
func NIC() Probe {
	return fileProbe("nic", func(r *report) {
		var drivers []string
		var fastest int64
		adapters := physicalAdapters(r.Reader)
		for _, name := range adapters {
			drivers = append(drivers, r.Driver(netFolder+"/"+name+"/device"))
			fastest = max(fastest, linkSpeed(r.Reader, name))
		}
		for _, driver := range distinct(drivers) {
			r.label("nic-driver-"+namePart(driver), "true")
		}
		r.label("nic-speed-mbps", positive(fastest))
		capable, configured := sriov(r.Reader, adapters)
		r.label("nic-sriov", present(capable))
		r.label("nic-sriov-configured", present(configured))
		r.label("nic-rdma", present(len(r.List("sys/class/infiniband")) > 0))
	})
}

// physicalAdapters returns the interfaces that have a device.
// Virtual functions are left out, because they move into pods and back.
func physicalAdapters(r *hostfs.Reader) []string {
	var names []string
	for _, name := range r.List(netFolder) {
		if dir := netFolder + "/" + name; r.Exists(dir+"/device") && r.Link(dir+"/device/physfn") == "" {
			names = append(names, name)
		}
	}
	return names
}

func sriov(r *hostfs.Reader, adapters []string) (capable, configured bool) {
	for _, name := range adapters {
		dir := netFolder + "/" + name
		total, _ := r.Number(dir + "/device/sriov_totalvfs")
		inUse, _ := r.Number(dir + "/device/sriov_numvfs")
		capable, configured = capable || total > 0, configured || inUse > 0
	}
	return capable, configured
}
