package probe

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubemeta/kubemeta/probe/internal/hostfs"
)

// cpuInfo is what proc/cpuinfo says. The format is told by the content, so that
// a capture of any architecture can be read on any other.
type cpuInfo struct {
	// arch is named as in GOARCH, with "ppc64" for both byte orders and "amd64" for
	// any x86 CPU that has 64 bits. It is empty if not recognised.
	arch      string
	vendor    string
	model     string
	microarch string
	// flags are those that every CPU has, sorted.
	flags []string
	// coreTypes counts the different Arm cores.
	coreTypes int
	// fields holds the first value of each field.
	fields map[string]string
}

func readCPUInfo(r *hostfs.Reader) cpuInfo {
	text := r.Require("proc/cpuinfo")
	info := parseCPUInfo(text)
	if len(info.fields) == 0 {
		r.Malformed("proc/cpuinfo", text, `lines of "name : value"`)
	}
	return info
}

func parseCPUInfo(text string) cpuInfo {
	info := cpuInfo{fields: map[string]string{}}
	var implementer, lastFlags string
	var parts []armPart
	for line := range strings.Lines(text) {
		key, value, ok := strings.Cut(line, ":")
		if !ok {
			continue
		}
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		switch key {
		case "CPU implementer":
			implementer = value
		case "CPU part":
			if part := (armPart{implementer, value}); len(parts) < 8 && !slices.Contains(parts, part) {
				parts = append(parts, part)
			}
		case "flags", "Features", "features":
			if value != lastFlags {
				flags := distinct(strings.Fields(value))
				if lastFlags != "" {
					flags = slices.DeleteFunc(flags, func(f string) bool { return !info.has(f) })
				}
				info.flags, lastFlags = flags, cmp.Or(value, " ")
			}
		}
		if _, seen := info.fields[key]; !seen {
			info.fields[key] = value
		}
	}

	field := info.fields
	info.model = squeeze(field["model name"])
	switch {
	case len(parts) > 0:
		info.describeArm(parts)
	case field["vendor_id"] == "IBM/S390":
		_, machine, _ := strings.Cut(field["processor 0"], "machine = ")
		machine = cmp.Or(field["machine"], machine)
		info.arch, info.vendor, info.microarch = "s390x", "IBM", lookup(ibmZMachines, machine)
		if machine != "" {
			info.model = "IBM " + cmp.Or(info.microarch, machine)
		}
	case field["vendor_id"] != "":
		info.describeX86()
	case strings.HasPrefix(field["cpu"], "POWER"):
		// Such as "POWER9 (architected), altivec supported".
		name, _, _ := strings.Cut(strings.ReplaceAll(field["cpu"], ",", " "), " ")
		info.arch, info.vendor, info.model, info.microarch = "ppc64", "IBM", name, name
	case strings.HasPrefix(field["isa"], "rv64"):
		maker, core, _ := strings.Cut(field["uarch"], ",")
		info.arch, info.vendor, info.microarch = "riscv64", maker, core
		info.model = cmp.Or(info.model, squeeze(maker+" "+core))
	default:
		info.model = cmp.Or(info.model, squeeze(field["Model Name"]), squeeze(field["cpu model"]), squeeze(field["cpu"]))
	}
	return info
}

// has reports whether every CPU has all of the flags.
func (c *cpuInfo) has(flags ...string) bool {
	for _, flag := range flags {
		if _, ok := slices.BinarySearch(c.flags, flag); !ok {
			return false
		}
	}
	return true
}

func (c *cpuInfo) describeX86() {
	c.arch = "386"
	if c.has("lm") {
		c.arch = "amd64"
	}
	c.vendor = cmp.Or(lookup(x86Vendors, c.fields["vendor_id"]), c.fields["vendor_id"])
	family, _ := strconv.Atoi(c.fields["cpu family"])
	model, err := strconv.Atoi(c.fields["model"])
	if err != nil {
		return
	}
	stepping, _ := strconv.Atoi(c.fields["stepping"])
	switch c.vendor {
	case "Intel":
		c.microarch = intelMicroarch(family, model, stepping)
	case "AMD":
		c.microarch = amdMicroarch(family, model)
	}
}

// armPart identifies a core design by the fields of its MIDR register.
type armPart struct{ implementer, part string }

// describeArm names the cores by their ids. The "model name" that some kernels
// add, "ARMv8 Processor rev 1 (v8l)", names only the architecture.
func (c *cpuInfo) describeArm(parts []armPart) {
	c.arch, c.coreTypes = "arm", len(parts)
	if c.has("asimd") || c.has("fp") {
		c.arch = "arm64"
	}
	var vendors, cores []string
	for _, p := range parts {
		vendors = append(vendors, lookup(armImplementers, p.implementer))
		cores = append(cores, lookup(armParts, p.implementer+"/"+p.part))
	}
	if !slices.Contains(vendors, "") {
		c.vendor = strings.Join(distinct(vendors), " + ")
	}
	if strings.HasPrefix(c.model, "ARMv") {
		c.model = ""
	}
	if !slices.Contains(cores, "") {
		c.microarch = strings.Join(distinct(cores), " + ")
		c.model = cmp.Or(c.model, c.microarch)
	}
}
