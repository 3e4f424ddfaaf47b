package probe

import (
	"cmp"
	"strings"

	"github.com/kubemeta/kubemeta/probe/internal/hostfs"
)

// Machine reports who made the machine and what it is called, from DMI or the device tree.
func Machine() Probe {
	return fileProbe("machine", func(r *report) {
		board := dmi(r.Reader, "board_name")
		vendor := cmp.Or(dmi(r.Reader, "sys_vendor"), dmi(r.Reader, "board_vendor"))
		product := cmp.Or(dmi(r.Reader, "product_name"), board)
		if vendor == "" && product == "" {
			vendor, product = deviceTreeMachine(r.Reader)
		}
		r.label("machine-vendor", vendor)
		r.label("machine-product", product)
		r.optional("machine-board", board)
		r.optional("machine-firmware-version", dmi(r.Reader, "bios_version"))
	})
}

// dmi returns a field of the firmware's tables, unless it is a placeholder.
func dmi(r *hostfs.Reader, field string) string {
	text := squeeze(r.First("sys/", "class/dmi/id/"+field, "devices/virtual/dmi/id/"+field))
	if isPlaceholder(text) {
		return ""
	}
	return text
}

// isPlaceholder recognises what firmware says when its maker has filled nothing in.
func isPlaceholder(text string) bool {
	const placeholders = " other unknown undefined invalid none null empty n-a na oem o-e-m default default-string" +
		" not-specified not-applicable not-available not-defined no-enclosure all-series" +
		" manufacturer product product-name system-manufacturer system-product-name system-name system-version" +
		" base-board-manufacturer base-board-product-name type1productconfigid type2-board-product-name1 type2-board-vendor-name1" +
		" 123456789 0123456789 1234567890 "
	if strings.Trim(text, "0xX.-_ ") == "" {
		return true
	}
	if strings.ContainsFunc(text, func(c rune) bool { return c > '~' }) {
		return strings.Count(text, "\xff") == len(text) // erased flash
	}
	word := namePart(text)
	return strings.Contains(placeholders, " "+word+" ") || strings.HasPrefix(word, "to-be-filled")
}

func deviceTreeMachine(r *hostfs.Reader) (vendor, product string) {
	for _, dir := range []string{"sys/firmware/devicetree/base/", "proc/device-tree/"} {
		product = squeeze(r.Text(dir + "model"))
		if product != "" {
			// The first entry is the most exact, such as "raspberrypi,4-model-b".
			first, _, _ := strings.Cut(r.Text(dir+"compatible"), "\x00")
			if maker, _, ok := strings.Cut(first, ","); ok && maker != "linux" {
				vendor = maker
			}
			return vendor, product
		}
	}
	return "", ""
}
