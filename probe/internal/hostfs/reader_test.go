package hostfs

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestReaderKeepsLinksInsideTheRoot(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(outside, []byte("outside"), 0o644); err != nil {
		t.Fatal(err)
	}
	root := newRoot(t, map[string]string{
		"usr/lib/release": "inside\n",
		"etc/absolute":    "-> /usr/lib/release",
		"etc/relative":    "-> ../usr/lib/release",
		"etc/climbing":    "-> ../../../../../../usr/lib/release",
		"lib":             "-> /usr/lib",
		"etc/through":     "-> /lib/../lib/release", // ".." applies to where the link leads
		"etc/out":         "-> " + outside,
		"etc/out2":        "-> ../../../../../../../.." + outside,
	})
	for name, want := range map[string]string{
		"etc/absolute": "inside", "etc/relative": "inside", "etc/climbing": "inside", "lib/release": "inside",
		"etc/through": "inside", "etc/out": "", "etc/out2": "", "usr/lib/release/below": "",
	} {
		r := New(root)
		if got := r.Text(name); got != want || r.Err() != nil {
			t.Errorf("%s = %q, %v; want %q", name, got, r.Err(), want)
		}
	}
}

func TestReaderTellsAbsentFromUnreadable(t *testing.T) {
	root := newRoot(t, map[string]string{
		"sys/loop":    "-> loop",
		"sys/folder/": "",
		"sys/full":    strings.Repeat("1", attributeLimit),
		"sys/over":    strings.Repeat("1", attributeLimit+1),
		"proc/":       "",
	})
	for name, want := range map[string]string{
		"sys/missing":  "",
		"sys/full":     "",
		"sys/over":     "larger than the limit",
		"sys/loop":     syscall.ELOOP.Error(),
		"sys/folder":   "not a regular file",
		"proc/missing": "mount the host's /proc",
	} {
		r := New(root)
		r.Text(name)
		wantError(t, name, r.Err(), want)
	}
}

func TestReaderNoticesAMountThatVanishesDuringARun(t *testing.T) {
	root := newRoot(t, map[string]string{"sys/a": "1", "sys/b": "2"})
	r := New(root)
	r.Text("sys/missing")
	wantError(t, "before", r.Err(), "")
	if err := errors.Join(os.Remove(r.Path("sys/a")), os.Remove(r.Path("sys/b"))); err != nil {
		t.Fatal(err)
	}
	r.Text("sys/b")
	wantError(t, "after", r.Err(), "mount the host's /sys")
}

// wantError checks that err contains want, or is nil if want is empty.
func wantError(t *testing.T, what string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%s: the error is %v, want %q", what, err, want)
	}
}

// newRoot writes files. Content that starts with "-> " makes a link, and a name that ends in "/" a folder.
func newRoot(t *testing.T, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	for name, content := range files {
		path := root + "/" + name
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			err = errors.Join(err, os.Symlink(target, path))
		} else if !strings.HasSuffix(name, "/") {
			err = errors.Join(err, os.WriteFile(path, []byte(content), 0o644))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return root
}
