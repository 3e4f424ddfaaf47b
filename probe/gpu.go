package probe

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kubemeta/kubemeta/probe/internal/hostfs"
)

// An accelerator is a GPU or another device that computes. Fields that the host does not show are empty.
type accelerator struct {
	gpu bool
	// integrated marks a device that is known to be part of the processor or chipset.
	integrated bool
	vendor     string
	// id is the PCI vendor and device, such as "10de:20b0".
	id            string
	model         string
	memoryGiB     string
	driver        string
	driverVersion string
}

// GPU reports GPUs and other accelerators. A label is true of every card it
// counts: where cards differ, it says "mixed" or is absent.
func GPU() Probe {
	return fileProbe("gpu", func(r *report) {
		var gpus, others []accelerator
		discrete := false
		for _, a := range accelerators(r.Reader) {
			if a.gpu {
				gpus, discrete = append(gpus, a), discrete || !a.integrated
			} else {
				others = append(others, a)
			}
		}
		reportAccelerators(r, "gpu", gpus)
		reportAccelerators(r, "accelerator", others)
		r.label("gpu-integrated", present(len(gpus) > 0 && !discrete))
	})
}

func reportAccelerators(r *report, kind string, all []accelerator) {
	if len(all) == 0 {
		return
	}
	// common returns what all agree on, "mixed" if any two differ, and nothing if it cannot be told.
	common := func(field func(accelerator) string) string {
		var values []string
		for _, a := range all {
			values = append(values, field(a))
		}
		switch {
		case len(distinct(values)) > 1:
			return "mixed"
		case slices.Contains(values, ""):
			return ""
		}
		return values[0]
	}
	r.label(kind+"-count", positive(len(all)))
	r.label(kind+"-vendor", common(func(a accelerator) string { return a.vendor }))
	r.label(kind+"-driver", common(func(a accelerator) string { return a.driver }))
	r.label(kind+"-driver-version", common(func(a accelerator) string { return a.driverVersion }))
	id, model := common(func(a accelerator) string { return a.id }), common(func(a accelerator) string { return a.model })
	if model == "" && id == "mixed" {
		model = id
	}
	r.label(kind+"-model", model)
	r.optional(kind+"-pci-id", strings.ReplaceAll(id, ":", "-"))
	if memory := common(func(a accelerator) string { return a.memoryGiB }); memory != "mixed" {
		r.label(kind+"-memory-gib", memory)
	}

	byVendor, byProduct := map[string]int{}, map[string]int{}
	for _, a := range all {
		if a.vendor != "" {
			byVendor[namePart(a.vendor)]++
		}
		product := cmp.Or(a.model, squeeze(a.vendor+" "+strings.TrimPrefix(a.id, a.vendor+":")), "unidentified")
		if a.memoryGiB != "" {
			product += " (" + a.memoryGiB + " GiB)"
		}
		byProduct[product]++
	}
	for _, vendor := range slices.Sorted(maps.Keys(byVendor)) {
		r.label(kind+"-count-"+vendor, positive(byVendor[vendor]))
	}
	var inventory []string
	for _, product := range slices.Sorted(maps.Keys(byProduct)) {
		inventory = append(inventory, fmt.Sprintf("%d x %s", byProduct[product], product))
	}
	r.detail(kind+"-inventory", strings.Join(inventory, ", "))
}

// accelerators lists the host's GPUs and accelerators.
func accelerators(r *hostfs.Reader) []accelerator {
	var all []accelerator
	for _, d := range pciDevices(r, "03", "0b40", "12", "0880") {
		if a, ok := readAccelerator(r, d); ok {
			all = append(all, a)
		}
	}
	for _, node := range numbered(r.List("sys/class/drm"), "renderD") {
		driver := r.Driver("sys/class/drm/" + node + "/device")
		if vendor := lookup(socGPUDrivers, driver); vendor != "" {
			all = append(all, accelerator{gpu: true, integrated: true, vendor: vendor, driver: driver})
		}
	}
	return all
}

func readAccelerator(r *hostfs.Reader, d pciDevice) (a accelerator, ok bool) {
	if device := hexID(r, d.dir()+"/device"); device != "" && d.vendor != "" {
		a.id = d.vendor + ":" + device
	}
	a.vendor, a.model = cmp.Or(lookup(acceleratorVendors, d.vendor), d.vendor), lookup(acceleratorModels, a.id)
	display := strings.HasPrefix(d.class, "03")
	switch {
	case d.class == "0880" && a.model == "": // a catch-all class, which AWS uses for its chips
		return a, false
	case display && isConsole(d, a.id):
		return a, false
	case r.Link(d.dir()+"/physfn") != "": // a slice of a card that is already counted
		return a, false
	}
	// AMD's Instinct cards have no display, and so call themselves processing accelerators.
	a.gpu = display || d.vendor == "1002"
	a.integrated = a.model == "" && isIntegrated(d, a.id)
	a.driver = r.Driver(d.dir())
	if a.driver != "" {
		a.driverVersion = r.Text("sys/module/" + strings.ReplaceAll(a.driver, "-", "_") + "/version")
	}
	if dir := "proc/driver/nvidia/gpus/" + d.address; r.Exists(dir) {
		a.readNVIDIA(r, dir)
	}
	if d.vendor == "1002" {
		if a.model == "" {
			a.model = squeeze(r.Text(d.dir() + "/product_name"))
		}
		bytes, _ := r.Number(d.dir() + "/mem_info_vram_total")
		a.setMemory(bytes)
	}
	return a, true
}

// readNVIDIA reads what NVIDIA's driver says of one card. It shows the card's memory only
// where that is a NUMA node, or as part of a name such as "Tesla V100-SXM2-32GB".
func (a *accelerator) readNVIDIA(r *hostfs.Reader, dir string) {
	a.vendor, a.driver = "NVIDIA", cmp.Or(a.driver, "nvidia")
	if a.driverVersion == "" {
		words := strings.Fields(lookup("\n"+r.Text("proc/driver/nvidia/version"), "NVRM"))
		if i := slices.IndexFunc(words, func(w string) bool { return strings.Contains(w, ".") && allDigits(strings.Split(w, ".")) }); i >= 0 {
			a.driverVersion = words[i]
		}
	}
	// The name is "Unknown" until the card is first opened.
	if name := squeeze(lookup("\n"+r.Text(dir+"/information"), "Model:")); name != "" && name != "Unknown" {
		a.model = name
		for word := range strings.SplitSeq(strings.ReplaceAll(name, "-", " "), " ") {
			// The figure in a GH200's name is the memory of its CPU.
			if size, ok := strings.CutSuffix(word, "GB"); ok && isDigits(size) && !strings.Contains(name, "GH200") {
				a.memoryGiB = size
			}
		}
	}
	if a.memoryGiB == "" {
		bytes, _ := strconv.ParseInt(strings.TrimSpace(lookup("\n"+r.Text(dir+"/numa_status"), "Size:")), 16, 64)
		a.setMemory(bytes)
	}
}

func (a *accelerator) setMemory(bytes int64) {
	if bytes > 0 && bytes < 1<<50 {
		a.memoryGiB = roundMemory(bytes)
	}
}

// isIntegrated recognises the devices that are part of a processor or chipset.
func isIntegrated(d pciDevice, id string) bool {
	if d.vendor == "8086" {
		// Intel's graphics are always at this address. Its NPU and QuickAssist are built in too.
		return !strings.HasPrefix(d.class, "03") || strings.HasSuffix(d.address, ":00:02.0")
	}
	// AMD numbers its built-in graphics in these ranges, and no card.
	return hasAnyPrefix(id, "1002:1", "1002:96", "1002:97", "1002:98", "1002:99")
}

// isConsole recognises the display chips of BMCs and hypervisors, which cannot compute.
func isConsole(d pciDevice, id string) bool {
	return lookup(consoles, d.vendor) != "" || lookup(consoles, id) != ""
}
