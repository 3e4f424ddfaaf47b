package probe

import (
	"strings"

	"github.com/kubemeta/kubemeta/probe/internal/hostfs"
)

// USB reports the vendor and product of each USB device but hubs. All its facts are optional.
func USB() Probe {
	return fileProbe("usb", func(r *report) {
		var names []string
		for _, d := range usbDevices(r.Reader) {
			if d.class != "09" {
				names = append(names, "usb-"+d.vendor+"-"+d.product)
			}
		}
		for _, name := range distinct(names) {
			r.optional(name, "true")
		}
	})
}

type usbDevice struct{ class, vendor, product string }

// usbDevices lists a device that leaves its class to its interfaces once for each of them.
func usbDevices(r *hostfs.Reader) []usbDevice {
	const folder = "sys/bus/usb/devices"
	var devices []usbDevice
	for _, name := range r.List(folder) {
		if strings.Contains(name, ":") { // an interface
			continue
		}
		dir := folder + "/" + name
		d := usbDevice{hexID(r, dir+"/bDeviceClass"), hexID(r, dir+"/idVendor"), hexID(r, dir+"/idProduct")}
		if d.vendor == "" || d.product == "" {
			continue
		}
		devices = append(devices, d)
		if d.class != "00" {
			continue
		}
		for _, entry := range r.List(dir) {
			if strings.Contains(entry, ":") {
				devices = append(devices, usbDevice{hexID(r, dir+"/"+entry+"/bInterfaceClass"), d.vendor, d.product})
			}
		}
	}
	return devices
}
