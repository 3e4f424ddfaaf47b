package probe

import "strings"

// FactNames returns the names that the built-in probes can give, without those
// that are whole keys. A star at the end stands for any text.
func FactNames() []string { return strings.Fields(factNames) }

const factNames = `
accelerator-count accelerator-count-* accelerator-driver accelerator-driver-version accelerator-inventory
accelerator-model accelerator-pci-id accelerator-vendor available-interfaces boot-time cgroup-version cpu-cores
cpu-hybrid cpu-hypervisor cpu-isa-* cpu-microarchitecture cpu-model cpu-smt cpu-sockets cpu-threads cpu-vendor
cpu-virtualization cpu-x86-64-level download-bandwidth download-bandwidth-source energy-efficiency
energy-efficiency-source flops-per-sec geolocation-city geolocation-country geolocation-region gpu-count gpu-count-*
gpu-driver gpu-driver-version gpu-integrated gpu-inventory gpu-memory-gib gpu-model gpu-pci-id gpu-vendor interface
kernel-major kernel-minor kernel-realtime kernel-selinux kernel-version latency machine-board machine-firmware-version
machine-product machine-vendor memory-gib memory-hugepages-* memory-numa-nodes memory-nvdimm memory-swap monetary-cost
monetary-cost-category monetary-cost-source network-type nic-driver-* nic-rdma nic-speed-mbps nic-sriov
nic-sriov-configured os-id os-name os-variant os-version packet-loss pci-* storage-nvme storage-rotational storage-ssd
upload-bandwidth upload-bandwidth-source usb-*
`
