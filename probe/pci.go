package probe

import (
	"strings"

	"github.com/kubemeta/kubemeta/probe/internal/hostfs"
)

const pciFolder = "sys/bus/pci/devices"

// A pciDevice is one PCI function. Ids are four hexadecimal digits.
type pciDevice struct {
	address string
	class   string
	vendor  string
}

func (d pciDevice) dir() string { return pciFolder + "/" + d.address }

// pciDevices returns the devices whose class starts with one of classes, or all of them.
func pciDevices(r *hostfs.Reader, classes ...string) []pciDevice {
	var devices []pciDevice
	for _, address := range r.List(pciFolder) {
		d := pciDevice{address: address}
		d.class = hexID(r, d.dir()+"/class")
		if d.class != "" && (len(classes) == 0 || hasAnyPrefix(d.class, classes...)) {
			d.vendor = hexID(r, d.dir()+"/vendor")
			devices = append(devices, d)
		}
	}
	return devices
}

// PCI reports each class of PCI device with its vendor. All its facts are optional.
func PCI() Probe {
	return fileProbe("pci", func(r *report) {
		var names []string
		for _, d := range pciDevices(r.Reader) {
			// Bridges and the chipset's own peripherals are nothing to schedule on.
			if d.vendor != "" && !hasAnyPrefix(d.class, "06", "08") {
				names = append(names, "pci-"+d.class+"-"+d.vendor)
			}
		}
		for _, name := range distinct(names) {
			r.optional(name, "true")
		}
	})
}

// hexID returns up to four leading digits of a hexadecimal attribute.
func hexID(r *hostfs.Reader, name string) string {
	id := strings.TrimPrefix(r.Text(name), "0x")
	if strings.Trim(id, "0123456789abcdef") != "" {
		r.Malformed(name, id, "a hexadecimal id")
		return ""
	}
	return id[:min(len(id), 4)]
}
