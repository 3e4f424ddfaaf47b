package probe

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/utils/cpuset"

	"github.com/kubemeta/kubemeta/probe/internal/hostfs"
)

const cpuFolder = "sys/devices/system/cpu"

// cpuCounts counts the online CPUs of a host.
type cpuCounts struct{ threads, cores, sockets int }

// countCPUs tells cores and sockets apart by their sibling masks. Their ids are
// the last resort: they repeat across dies and books, and are -1 on POWER and IBM Z.
// Cores and sockets are zero if the host does not show them.
func countCPUs(r *hostfs.Reader) cpuCounts {
	online := onlineCPUs(r)
	cores, sockets := map[string]bool{}, map[string]bool{}
	for _, cpu := range online {
		dir := cpuFolder + "/" + cpu + "/topology/"
		socket := r.First(dir, "core_siblings", "core_siblings_list", "package_cpus_list", "physical_package_id")
		core := r.First(dir, "thread_siblings", "thread_siblings_list", "core_cpus_list", "core_id")
		if socket == "" || socket == "-1" || core == "" {
			return cpuCounts{threads: len(online)}
		}
		sockets[socket], cores[socket+" "+core] = true, true
	}
	return cpuCounts{len(online), len(cores), len(sockets)}
}

// onlineCPUs returns folder names such as "cpu0".
func onlineCPUs(r *hostfs.Reader) []string {
	var names []string
	if list := r.Text(cpuFolder + "/online"); list != "" {
		set, err := parseCPUList(list)
		if err != nil {
			r.Fail(fmt.Errorf("%s: %w", r.Path(cpuFolder+"/online"), err))
		}
		for _, n := range set.List() {
			names = append(names, "cpu"+strconv.Itoa(n))
		}
		return names
	}
	for _, name := range numbered(r.List(cpuFolder), "cpu") {
		if r.Text(cpuFolder+"/"+name+"/online") != "0" {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		r.Fail(fmt.Errorf("%s shows no online CPU", r.Path(cpuFolder)))
	}
	return names
}

// maxCPUs is twice the most that Linux can be built for.
const maxCPUs = 16384

// parseCPUList reads a list such as "0-3,8". It checks the size first, because
// cpuset.Parse would spell out "0-9999999999".
func parseCPUList(list string) (cpuset.CPUSet, error) {
	size := 0
	for span := range strings.SplitSeq(list, ",") {
		from, to, _ := strings.Cut(span, "-")
		first, _ := strconv.Atoi(from)
		last, _ := strconv.Atoi(cmp.Or(to, from))
		size += max(last-first, 0) + 1
		if last >= maxCPUs || size > maxCPUs {
			return cpuset.New(), fmt.Errorf("%.40q goes beyond the limit of %d CPUs", list, maxCPUs)
		}
	}
	set, err := cpuset.Parse(list)
	if err != nil {
		return set, fmt.Errorf("%.40q is not a list of CPUs", list)
	}
	return set, nil
}
