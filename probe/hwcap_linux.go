package probe

import "golang.org/x/sys/unix"

// hardwareCapabilities returns the running machine's AT_HWCAP and AT_HWCAP2.
func hardwareCapabilities() (hwcap, hwcap2 uint32) {
	vector, _ := unix.Auxv()
	for _, entry := range vector {
		switch entry[0] {
		case 16:
			hwcap = uint32(entry[1])
		case 26:
			hwcap2 = uint32(entry[1])
		}
	}
	return hwcap, hwcap2
}
