package probe

import (
	"fmt"
	"math"
	"strings"

	"github.com/kubemeta/kubemeta/probe/internal/grade"
	"github.com/kubemeta/kubemeta/probe/internal/hostfs"
)

// EnergyConfig overrides the power figure behind a host's energy efficiency.
type EnergyConfig struct {
	// Watts is what the host's processors draw at full load. Zero means their
	// RAPL limits or, failing those, an estimate.
	Watts float64 `yaml:"watts"`
}

func (c EnergyConfig) validate() error { return validateAmount("energy.watts", c.Watts) }

func validateAmount(field string, v float64) error {
	if v < 0 || math.IsNaN(v) || math.IsInf(v, 0) {
		return fmt.Errorf("%s: %v is not a positive number; give one, or leave the field out", field, v)
	}
	return nil
}

// efficiencyScale is in GFLOPS per watt.
func efficiencyScale() grade.Scale { return grade.Categories(2, 5, 12, 30) }

// power returns the watts of a host's processors at full load and where the
// figure came from, or zero if there is no basis for one.
func (c EnergyConfig) power(r *hostfs.Reader, cores int) (watts float64, source string) {
	if c.Watts > 0 {
		return c.Watts, "configured"
	}
	if watts := raplLimit(r); watts > 0 {
		return watts, "RAPL limit"
	}
	microarch := readCPUInfo(r).microarch
	// FLOPS are counted by core, so watts are too, whether or not SMT is on.
	return wattsPerThread(microarch) * 2 * float64(cores), "estimate for " + microarch
}

// raplLimit adds up the long-term power limits of the CPU packages. It is zero
// unless each has one. The limits, unlike the energy counters, need no privilege.
func raplLimit(r *hostfs.Reader) (watts float64) {
	const dir = "sys/class/powercap"
	for _, zone := range numbered(r.List(dir), "intel-rapl:") {
		zone = dir + "/" + zone
		if !strings.HasPrefix(r.Text(zone+"/name"), "package") { // "psys" counts the packages again
			continue
		}
		// Firmware says "no limit" with a huge one; the rated power is next best.
		plausible := func(microwatts int64) bool { return microwatts > 0 && microwatts < 1000e6 }
		limit, _ := r.Number(zone + "/constraint_0_power_limit_uw")
		if !plausible(limit) {
			limit, _ = r.Number(zone + "/constraint_0_max_power_uw")
		}
		if !plausible(limit) {
			return 0
		}
		watts += float64(limit) / 1e6
	}
	return watts
}

// wattsPerThread is the full-load power of servers with two threads a core,
// rounded from Cloud Carbon Footprint's ccf-coefficients (Apache-2.0). Its
// Graviton figures are copies of an AMD one, and so are no basis for Arm.
func wattsPerThread(microarch string) float64 {
	switch microarch {
	case "Sandy Bridge":
		return 8.6
	case "Ivy Bridge", "Haswell":
		return 5.6
	case "Broadwell":
		return 3.7
	case "Skylake", "Cascade Lake":
		return 4.1
	case "Coffee Lake":
		return 5.4
	case "Ice Lake":
		return 3.8
	case "Sapphire Rapids":
		return 4.2
	case "Emerald Rapids":
		return 4.5
	case "Granite Rapids":
		return 2.5
	case "Zen":
		return 2.6
	case "Zen 2":
		return 1.7
	case "Zen 3":
		return 2.0
	case "Zen 4", "Zen 5": // Zen 5's own figure, 9.0, is four times what its large parts are rated for
		return 2.3
	}
	return 0
}
