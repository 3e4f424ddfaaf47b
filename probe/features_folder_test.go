package probe

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestFeatureFileIsNotReadWhileItIsWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host, p := fakeHost(t, hostFiles{"labels/a": "x=1\ny=1", "labels/b": "z"}), Features("/labels")
		file := filepath.Join(host.Root, "labels/a")
		write := func(content string) func() error {
			return func() error { return os.WriteFile(file, []byte(content), 0o600) }
		}
		writeNow := func(content string) func() error { // by the test's clock
			return func() error { return errors.Join(write(content)(), os.Chtimes(file, time.Time{}, time.Now())) }
		}
		swap := func() error {
			addFiles(t, host, hostFiles{"labels/.new": "x=3"})
			return os.Rename(filepath.Join(host.Root, "labels/.new"), file)
		}
		remove, rest := func() error { return os.Remove(file) }, func() error { return nil }
		for i, step := range []struct {
			after time.Duration
			do    func() error
			want  string
		}{
			{0, rest, "x=1; y=1; z"},
			{0, write("x=2"), "x=1; y=1; z"},
			{3 * time.Second, rest, "x=1; y=1; z"},
			{0, write("x=2\ny=2"), "x=1; y=1; z"},
			{4 * time.Second, rest, "x=2; y=2; z"},
			{0, swap, "x=3; z"},
			{0, remove, "x=3; z"},
			{3 * time.Second, write("x=4"), "x=3; z"},
			{4 * time.Second, rest, "x=4; z"},
			{0, remove, "x=4; z"},
			{4 * time.Second, rest, "z"},
			{0, writeNow("x=5"), "z"},
			{0, writeNow("x=56\n"), "x=56; z"},
		} {
			time.Sleep(step.after)
			if err := step.do(); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(pairs(step.want), short(mustRun(t, p, host))); diff != "" {
				t.Fatalf("step %d: %s", i, diff)
			}
		}
	})
}
