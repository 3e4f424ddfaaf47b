package probe

import "strings"

// WaitingDevices reports the devices that are on their bus but not in service, so
// that facts about them are absent for now. It is not among [Builtin]: its facts
// are for deciding whether to keep others, and not for publishing.
//
// Each is named by a kind ("gpu", "nic" or "storage"), a space and the device. Its
// value is what the device lacks: "driver" or "link".
func WaitingDevices() Probe { return fileProbe("waiting devices", reportUnbound, reportUnlinked) }

func reportUnbound(r *report) {
	for _, d := range pciDevices(r.Reader, "01", "02", "0c06", "03", "0b40", "12", "0880") {
		// A virtual function is unbound whenever it is lent to a pod.
		if r.Driver(d.dir()) != "" || r.Link(d.dir()+"/physfn") != "" {
			continue
		}
		switch {
		case strings.HasPrefix(d.class, "01"):
			r.detail("storage "+d.address, "driver")
		case hasAnyPrefix(d.class, "02", "0c06"): // The second is InfiniBand.
			r.detail("nic "+d.address, "driver")
		default:
			if a, ok := readAccelerator(r.Reader, d); ok && a.driver == "" {
				r.detail("gpu "+d.address, "driver")
			}
		}
	}
}

func reportUnlinked(r *report) {
	for _, name := range physicalAdapters(r.Reader) {
		if linkSpeed(r.Reader, name) == 0 {
			r.detail("nic "+name, "link")
		}
	}
}
