package probe

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// fakeHost writes files, by path, into a new host root. Content that starts
// with "-> " makes a symbolic link, and a path that ends in "/" an empty folder.
// Later maps override earlier ones.
func fakeHost(t testing.TB, layers ...map[string]string) Host {
	t.Helper()
	host := Host{Root: t.TempDir()}
	for _, files := range layers {
		addFiles(t, host, files)
	}
	return host
}

func addFiles(t testing.TB, host Host, files map[string]string) {
	t.Helper()
	for name, content := range files {
		file := filepath.Join(host.Root, name)
		err := os.MkdirAll(filepath.Dir(file), 0o755)
		target, isLink := strings.CutPrefix(content, "-> ")
		switch {
		case err != nil:
		case strings.HasSuffix(name, "/"):
			err = os.MkdirAll(file, 0o755)
		case isLink:
			_ = os.Remove(file)
			err = os.Symlink(target, file)
		default:
			err = os.WriteFile(file, []byte(content), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// valuesOf returns the values of facts by name.
func valuesOf(facts []Fact) map[string]string {
	values := map[string]string{}
	for _, f := range facts {
		values[f.Name] = f.Value
	}
	return values
}

// wantError checks that err contains want, or is nil if want is empty.
func wantError(t *testing.T, what string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%s: the error is %v, want %q", what, err, want)
	}
}
