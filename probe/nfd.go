package probe

import (
	"slices"
	"strings"

	"github.com/kubemeta/kubemeta/probe/internal/hostfs"
)

// nfdDomain is the domain of Node Feature Discovery's labels.
const nfdDomain = "feature.node.kubernetes.io"

// NFD reports the labels that Node Feature Discovery publishes by default, under
// its keys and with its values, oddities included: selectors depend on them.
// [NFDKernelConfig] and [Features] give the rest.
func NFD() Probe {
	return fileProbe("nfd", nfdCPUIdentity, nfdCPUTopology, nfdCPUPower, nfdCPUSecurity,
		nfdKernel, nfdMemory, nfdNetwork, nfdPCI, nfdRDMA, nfdStorage, nfdSystem, nfdUSB)
}

func (r *report) nfd(name, value string) { r.label(nfdDomain+"/"+name, value) }

// nfdAll records each name once, as "true".
func (r *report) nfdAll(names []string) {
	for _, name := range distinct(names) {
		r.nfd(name, "true")
	}
}

// isLabelRune reports whether NFD leaves c in a value that it cleans.
func isLabelRune(c rune) bool {
	return ('a' <= c && c <= 'z') || ('A' <= c && c <= 'Z') || ('0' <= c && c <= '9') || c == '-' || c == '_' || c == '.'
}

func nfdKernel(r *report) {
	full := strings.Trim(strings.Map(func(c rune) rune {
		if isLabelRune(c) {
			return c
		}
		return '_'
	}, kernelRelease(r.Reader)), "-_.")
	r.nfd("kernel-version.full", full)

	// The parts are given only for up to three plain numbers, and those left out are empty.
	version, _, _ := strings.Cut(full, "-")
	if numbers := strings.Split(version, "."); len(numbers) <= 3 && allDigits(numbers) {
		numbers = append(numbers, "", "")
		for i, part := range []string{"major", "minor", "revision"} {
			r.facts = append(r.facts, Fact{Name: nfdDomain + "/kernel-version." + part, Value: numbers[i]})
		}
	}
	r.nfd("kernel-selinux.enabled", present(selinuxEnforcing(r.Reader)))
}

func allDigits(words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !isDigits(word) })
}

func nfdMemory(r *report) {
	r.nfd("memory-numa", present(countNUMANodes(r.Reader) > 1))
	r.nfd("memory-swap", present(strings.Contains(r.Text("proc/swaps"), "\n")))
	devices := r.List(nvdimmFolder)
	r.nfd("memory-nv.present", present(len(devices) > 0))
	r.nfd("memory-nv.dax", present(slices.ContainsFunc(devices, func(name string) bool {
		return r.Text(nvdimmFolder+"/"+name+"/devtype") == "nd_dax"
	})))
}

func nfdNetwork(r *report) {
	capable, configured := sriov(r.Reader, physicalAdapters(r.Reader))
	r.nfd("network-sriov.capable", present(capable))
	r.nfd("network-sriov.configured", present(configured))
}

func nfdPCI(r *report) {
	var names []string
	for _, d := range pciDevices(r.Reader) {
		if d.vendor == "15b3" { // Mellanox
			names = append(names, "rdma.capable")
		}
		if d.vendor != "" && hasAnyPrefix(d.class, "03", "0b40", "12") {
			name := "pci-" + d.class + "_" + d.vendor
			names = append(names, name+".present")
			if r.Exists(d.dir() + "/sriov_totalvfs") {
				names = append(names, name+".sriov.capable")
			}
		}
	}
	r.nfdAll(names)
}

func nfdRDMA(r *report) {
	modules, _ := r.Read("proc/modules", hostfs.TableLimit)
	modules = "\n" + modules
	r.nfd("rdma.available", present(lookup(modules, "ib_uverbs") != "" && lookup(modules, "rdma_ucm") != ""))
}

// nfdStorage counts loop and RAM devices too, as NFD does.
func nfdStorage(r *report) {
	r.nfd("storage-nonrotationaldisk", present(slices.ContainsFunc(r.List("sys/block"), func(name string) bool {
		return r.Text("sys/block/"+name+"/queue/rotational") == "0"
	})))
}

func nfdSystem(r *report) {
	release := readOSRelease(r.Reader)
	r.nfd("system-os_release.ID", release["ID"])
	r.nfd("system-os_release.VERSION_ID", release["VERSION_ID"])
	if parts := strings.Split(release["VERSION_ID"], "."); isDigits(parts[0]) {
		r.nfd("system-os_release.VERSION_ID.major", parts[0])
		if len(parts) > 1 && isDigits(parts[1]) {
			r.nfd("system-os_release.VERSION_ID.minor", parts[1])
		}
	}
}

func nfdUSB(r *report) {
	var names []string
	for _, d := range usbDevices(r.Reader) {
		if hasAnyPrefix(d.class, "0e", "ef", "fe", "ff") {
			names = append(names, "usb-"+d.class+"_"+d.vendor+"_"+d.product+".present")
		}
	}
	r.nfdAll(names)
}
