//go:build !linux

package probe

func hardwareCapabilities() (hwcap, hwcap2 uint32) { return 0, 0 }
