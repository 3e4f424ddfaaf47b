package probe

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"runtime"
	"testing"

	"github.com/kubemeta/kubemeta/probe/internal/hostfs"
)

// x86Server has two threads on each core, and an Intel CPU of the given model number.
func x86Server(model, cores, gibs int) map[string]string {
	files := map[string]string{
		"proc/cpuinfo":        fmt.Sprintf("processor\t: 0\nvendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: %d\nflags\t\t: fpu lm\n", model),
		"proc/meminfo":        fmt.Sprintf("MemTotal: %d kB\n", gibs<<20),
		cpuFolder + "/online": fmt.Sprintf("0-%d\n", 2*cores-1),
	}
	for cpu := range 2 * cores {
		dir := fmt.Sprintf("%s/cpu%d/topology/", cpuFolder, cpu)
		files[dir+"thread_siblings"], files[dir+"core_siblings"] = fmt.Sprintf("%x", 3<<(cpu&^1)), "ffff"
	}
	return files
}

const iceLake = 0x6a

// fixedSpeed is Performance on a running host whose cores do 50 GFLOPS.
func fixedSpeed(config EnergyConfig, measured *int) Probe {
	return performance(config, func(context.Context) (float64, error) { *measured++; return 50e9, nil }, func(*hostfs.Reader) bool { return true })
}

func TestFLOPSAreMeasuredOnceAndScaledToCores(t *testing.T) {
	var measured int
	p := fixedSpeed(EnergyConfig{}, &measured)
	expectValues(t, p, fakeHost(t, x86Server(1, 2, 8)), "flops-per-sec", "100000000002.00")
	facts := expectValues(t, p, fakeHost(t, x86Server(1, 4, 8)), "flops-per-sec", "200000000004.00")
	if measured != 1 {
		t.Errorf("measured %d times", measured)
	}
	expectKept(t, facts, "flops-per-sec", map[string]bool{
		"170000000004.00": true, "300000000004.00": true, // noise
		"100000000004.00": false, "400000000004.00": false, // cores of half or twice the speed
		"NaN": false, "fast": false, "": false,
	})
}

func TestFLOPSFollowEveryChangeOfCores(t *testing.T) {
	for _, cores := range []int{2, 4, 64, maxCPUs - 1} {
		expectKept(t, []Fact{flopsFact(51234567890.12, cores)}, "flops-per-sec", map[string]bool{
			flopsFact(47987654321.98, cores).Value:   true,
			flopsFact(51234567890.12, cores-1).Value: false,
			flopsFact(51234567890.12, cores+1).Value: false,
		})
	}
}

func TestEnergySources(t *testing.T) {
	rapl := func(limit0, limit1 string) map[string]string {
		const zone = "sys/class/powercap/intel-rapl"
		files := map[string]string{zone + ":0/constraint_0_max_power_uw": "25000000"}
		for suffix, z := range map[string][2]string{
			":0": {"package-0", limit0}, ":1": {"package-1", limit1},
			":2": {"psys", "900000000"}, ":0:0": {"dram", "900000000"}, "-mmio:0": {"package-0", "900000000"},
		} {
			maps.Copy(files, map[string]string{zone + suffix + "/name": z[0], zone + suffix + "/constraint_0_power_limit_uw": z[1]})
		}
		return files
	}
	for name, c := range map[string]struct {
		config           EnergyConfig
		files            map[string]string
		category, source string
	}{
		"configured":           {EnergyConfig{Watts: 500}, rapl("10000000", "10000000"), "very low", "configured"},
		"two packages":         {EnergyConfig{}, rapl("30000000", "30000000"), "low", "RAPL limit"},
		"no limit is set":      {EnergyConfig{}, rapl("4095875000", "5000000"), "medium", "RAPL limit"},
		"a package shows none": {EnergyConfig{}, rapl("1000000", ""), "medium", "estimate for Ice Lake"},
		"no RAPL":              {EnergyConfig{}, nil, "medium", "estimate for Ice Lake"},
		"frugal":               {EnergyConfig{Watts: 5}, nil, "very high", "configured"},
	} {
		t.Run(name, func(t *testing.T) {
			expectValues(t, fixedSpeed(c.config, new(int)), fakeHost(t, x86Server(iceLake, 4, 8), c.files),
				"flops-per-sec", "200000000004.00", "energy-efficiency", c.category, "energy-efficiency-source", c.source)
		})
	}

	facts, err := fixedSpeed(EnergyConfig{}, new(int)).Run(t.Context(), fakeHost(t, x86Server(iceLake, 4, 8), rapl("1000000", "garbage")))
	if err == nil || len(facts) != 1 {
		t.Errorf("with an unreadable limit: got %v, %v; want FLOPS and an error", valuesOf(facts), err)
	}
	facts, _ = fixedSpeed(EnergyConfig{Watts: 42}, new(int)).Run(t.Context(), fakeHost(t, x86Server(iceLake, 4, 8)))
	expectKept(t, facts, "energy-efficiency", map[string]bool{"very low": false, "low": true, "medium": true, "high": false})
}

func TestPerformanceOfThisMachineOnly(t *testing.T) {
	p := Performance(EnergyConfig{Watts: 100})
	expectValues(t, p, fakeHost(t, x86Server(iceLake, 4, 8)))
	expectUnknown(t, p, fakeHost(t))
	if runtime.GOOS != "linux" {
		expectUnknown(t, p, Host{})
		return
	}
	facts, err := p.Run(t.Context(), Host{})
	if got := valuesOf(facts)["flops-per-sec"]; err != nil || !regexp.MustCompile(`^[1-9]\d{6,14}\.\d\d$`).MatchString(got) {
		t.Errorf("got %q, %v", got, err)
	}
}
