package probe

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestWaitingDevices(t *testing.T) {
	host := fakeHost(t, mounted(), physicalLink("eth0", "-1"), physicalLink("eth1", "1000"),
		pciFiles("0000:01:00.0", "030200", "10de", "20b0", ""), pciFiles("0000:02:00.0", "030200", "10de", "20b0", "nvidia"),
		pciFiles("0000:03:00.0", "020700", "15b3", "101b", ""), pciFiles("0000:04:00.0", "010802", "144d", "a808", ""),
		pciFiles("0000:05:00.0", "030000", "1a03", "2000", ""), pciFiles("0000:06:00.0", "060400", "8086", "2030", ""))
	want := map[string]string{"nic eth0": "link", "gpu 0000:01:00.0": "driver", "nic 0000:03:00.0": "driver", "storage 0000:04:00.0": "driver"}
	if diff := cmp.Diff(want, mustRun(t, WaitingDevices(), host)); diff != "" {
		t.Error(diff)
	}
}
