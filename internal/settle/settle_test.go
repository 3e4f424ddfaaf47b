package settle

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

func TestWhole(t *testing.T) {
	type read struct {
		after         time.Duration
		file, content string        // another file is a swap, and "" is none
		age           time.Duration // by the file's own time
		want          string
	}
	const pause, ahead = 3 * time.Second, -time.Hour
	for name, reads := range map[string][]read{
		"in place":               {{0, "a", "ne", 0, "old"}, {pause, "a", "new", 0, "old"}, {pause, "a", "new", pause, "old"}, {time.Second, "a", "new", Quiet, "new"}},
		"written long ago":       {{time.Minute, "a", "new", Quiet, "new"}},
		"a clock that is ahead":  {{0, "a", "new", ahead, "old"}, {pause, "a", "new", ahead, "old"}, {time.Second, "a", "new", ahead, "new"}},
		"swapped":                {{0, "b", "new", 0, "new"}},
		"swapped for an empty":   {{0, "b", "", 0, "old"}, {pause, "b", "ne", 0, "old"}},
		"emptied for good":       {{0, "a", "", 0, "old"}, {Quiet, "a", "", Quiet, ""}},
		"removed, then written":  {{0, "", "", 0, ""}, {0, "b", "ne", 0, "old"}, {Quiet, "b", "ne", Quiet, "ne"}},
		"a swap after a removal": {{0, "", "", 0, ""}, {0, "b", "old", 0, "old"}, {0, "c", "new", 0, "new"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var f File
			dir := t.TempDir()
			for i, r := range append([]read{{0, "a", "old", 0, "old"}}, reads...) {
				time.Sleep(r.after)
				if r.file == "" {
					f.Miss()
					continue
				}
				path, written := filepath.Join(dir, r.file), time.Now().Add(-r.age)
				err := errors.Join(os.WriteFile(path, []byte(r.content), 0o600), os.Chtimes(path, written, written))
				info, statErr := os.Stat(path)
				if err != nil || statErr != nil {
					t.Fatal(err, statErr)
				}
				if got := f.Whole(info, r.content); got != r.want {
					t.Errorf("%s, read %d: got %q, want %q", name, i, got, r.want)
				}
			}
		})
	}
}
