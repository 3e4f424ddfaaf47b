package probe

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

const (
	// attributeLimit bounds a sysfs attribute, which fills at most one page.
	attributeLimit = 64 << 10
	// tableLimit bounds files that grow with the machine, such as proc/cpuinfo.
	tableLimit = 32 << 20
	// entryLimit bounds the entries of one folder.
	entryLimit = 1 << 17
	// linkLimit is the kernel's own bound on the symbolic links in one path.
	linkLimit = 40
)

// A reader reads the files of one host during one run of a probe. Names are
// slash-separated and relative to the root, and symbolic links are resolved
// as if the root were "/".
//
// What the host does not have reads as the zero value. So does what could not
// be read, but then err says so: check it before trusting any answer.
//
// prometheus/procfs is not used for this: it follows links out of the root, cuts
// files short in silence (at 1 MiB, which the cpuinfo of a large server exceeds),
// picks its CPU parser by build tag, and cannot tell a missing file from a
// missing mount. What it could parse for us, MemTotal and btime, is a line each.
type reader struct {
	root    string
	folders map[string]string // resolved folders, by the name asked for
	missed  []string          // kernel mounts in which something was missing
	failure error
}

func newReader(host Host) *reader {
	r := &reader{root: host.Root, folders: map[string]string{".": "."}}
	if r.root == "" {
		r.root = "/"
	}
	return r
}

// err returns the first failure. A missing file is one too if the mount that
// should hold it is gone or empty. That is checked last, so that a mount which
// vanishes halfway through a run is noticed.
func (r *reader) err() error {
	for _, mount := range r.missed {
		if err := r.checkMount(mount); err != nil {
			return err
		}
	}
	r.missed = r.missed[:0]
	return r.failure
}

func (r *reader) checkMount(mount string) error {
	if err := r.unsupported(); err != nil {
		return err
	}
	dir, _, err := r.resolve(mount, linkLimit)
	if err == nil {
		var names []string
		names, err = readNames(r.path(dir), 1)
		if len(names) > 0 {
			return nil
		}
	}
	if err != nil && !isAbsent(err) {
		return err
	}
	return fmt.Errorf("%s is missing or empty: mount the host's /%s there", r.path(mount), mount)
}

// fail records that something could not be read or understood.
func (r *reader) fail(err error) {
	if r.failure == nil {
		r.failure = err
	}
}

// malformed records that a file holds something other than what the kernel writes there.
func (r *reader) malformed(name, content, want string) {
	r.fail(fmt.Errorf("%s holds %.40q, not %s", r.path(name), content, want))
}

// found sorts the outcome of reading name into found, absent and failed.
func (r *reader) found(name string, err error) bool {
	if err == nil {
		return true
	}
	if !isAbsent(err) {
		r.fail(err)
	} else if top, _, _ := strings.Cut(name, "/"); (top == "proc" || top == "sys") && !slices.Contains(r.missed, top) {
		r.missed = append(r.missed, top)
	}
	return false
}

// isAbsent includes the ways in which a driver says that it has no such figure.
func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EINVAL) ||
		errors.Is(err, syscall.ENODATA) || errors.Is(err, syscall.EOPNOTSUPP)
}

// read returns a whole file. One of more than limit bytes is a failure.
func (r *reader) read(name string, limit int) (content string, ok bool) {
	file, mode, err := r.resolve(name, linkLimit)
	switch {
	case err != nil:
	case !mode.IsRegular():
		err = fmt.Errorf("%s is not a regular file", r.path(name))
	default:
		if content, err = readFile(r.path(file), limit); err != nil {
			err = &fs.PathError{Op: "read", Path: r.path(name), Err: err}
		}
	}
	return content, r.found(name, err)
}

// require reads a file that every Linux host has, so that its absence is a failure.
func (r *reader) require(name string) string {
	content, _ := r.read(name, tableLimit)
	if strings.TrimSpace(content) == "" {
		r.missing(name)
	}
	return content
}

// missing records the absence of a file that every Linux host has.
func (r *reader) missing(name string) {
	r.fail(cmp.Or(r.unsupported(), fmt.Errorf("%s is missing or empty", r.path(name))))
}

// unsupported returns an error if the host is this machine and that is not Linux.
func (r *reader) unsupported() error {
	if runtime.GOOS == "linux" || r.root != "/" {
		return nil
	}
	return fmt.Errorf("%w on %s: this probe reads the files of Linux", errors.ErrUnsupported, runtime.GOOS)
}

// text returns a short file without the space and NUL bytes around it.
func (r *reader) text(name string) string {
	content, _ := r.read(name, attributeLimit)
	return strings.Trim(content, " \t\r\n\x00")
}

// first returns the text of the first of the names that has any, each after prefix.
func (r *reader) first(prefix string, names ...string) string {
	for _, name := range names {
		if text := r.text(prefix + name); text != "" {
			return text
		}
	}
	return ""
}

// number returns a file that holds one integer, in decimal or with "0x".
func (r *reader) number(name string) (n int64, ok bool) {
	text := r.text(name)
	if text == "" {
		return 0, false
	}
	base := 10
	if hex, ok := strings.CutPrefix(text, "0x"); ok {
		text, base = hex, 16
	}
	n, err := strconv.ParseInt(text, base, 64)
	if err != nil {
		r.malformed(name, text, "a number")
		return 0, false
	}
	return n, true
}

// list returns the sorted names in a folder.
func (r *reader) list(name string) []string {
	dir, mode, err := r.resolve(name, linkLimit)
	if !r.found(name, err) || !mode.IsDir() {
		return nil
	}
	r.folders[name] = dir
	names, err := readNames(r.path(dir), entryLimit+1)
	if len(names) > entryLimit {
		err = fmt.Errorf("%s has more than %d entries", r.path(name), entryLimit)
	}
	if !r.found(name, err) {
		return nil
	}
	slices.Sort(names)
	return names
}

// exists reports whether name leads to anything.
func (r *reader) exists(name string) bool {
	_, _, err := r.resolve(name, linkLimit)
	return r.found(name, err)
}

// link returns the target of a symbolic link, which need not exist.
func (r *reader) link(name string) string {
	var target string
	dir, err := r.resolveFolder(path.Dir(name), linkLimit)
	if err == nil {
		target, err = os.Readlink(r.path(path.Join(dir, path.Base(name))))
	}
	r.found(name, err)
	return filepath.ToSlash(target)
}

// driver returns the name of the driver that is bound to a sysfs device.
func (r *reader) driver(device string) string {
	target := r.link(device + "/driver")
	return target[strings.LastIndexByte(target, '/')+1:]
}

// live reports whether the root shows the running machine, directly or through
// a container's mounts, and not a capture. Without a proc, err says that neither is known.
func (r *reader) live() bool {
	if r.root == "/" || isProcfs(r.path("proc")) {
		return true
	}
	r.fail(r.checkMount("proc"))
	return false
}

// path returns where name is on this machine, for system calls and messages.
func (r *reader) path(name string) string { return filepath.Join(r.root, name) }

// resolve returns the link-free form of name and the type of what is there.
// os.Root will not do: it refuses absolute links, and etc/os-release often is one.
func (r *reader) resolve(name string, links int) (string, fs.FileMode, error) {
	dir, base := path.Split(name)
	dir, err := r.resolveFolder(dir, links)
	if err != nil {
		return "", 0, err
	}
	resolved := path.Join(".", path.Join("/", dir, base)) // ".." stops at the root
	if resolved == "." {
		return resolved, fs.ModeDir, nil
	}
	info, err := os.Lstat(r.path(resolved))
	if err != nil {
		return "", 0, err
	}
	if info.Mode()&fs.ModeSymlink == 0 {
		return resolved, info.Mode(), nil
	}
	if links == 0 {
		return "", 0, &fs.PathError{Op: "open", Path: r.path(resolved), Err: syscall.ELOOP}
	}
	target, err := os.Readlink(r.path(resolved))
	if err != nil {
		return "", 0, err
	}
	target = filepath.ToSlash(target)
	if !path.IsAbs(target) {
		target = dir + "/" + target
	}
	return r.resolve(target, links-1)
}

func (r *reader) resolveFolder(name string, links int) (string, error) {
	name = strings.Trim(name, "/")
	if name == "" {
		return ".", nil
	}
	if dir, ok := r.folders[name]; ok {
		return dir, nil
	}
	dir, _, err := r.resolve(name, links)
	if err == nil {
		r.folders[name] = dir
	}
	return dir, err
}

func readNames(dir string, limit int) ([]string, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	names, err := f.Readdirnames(limit)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return names, err
}

// readFile goes round os.File, whose poller waits for ever on a sysfs file that
// answers EAGAIN, and which doubles the system calls for a small file.
func readFile(name string, limit int) (string, error) {
	fd, err := syscall.Open(name, syscall.O_RDONLY|syscall.O_CLOEXEC|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer func() { _ = syscall.Close(fd) }()
	buf := make([]byte, 0, 256)
	for len(buf) <= limit {
		if len(buf) == cap(buf) {
			buf = slices.Grow(buf, max(4096, len(buf)))
		}
		n, err := syscall.Read(fd, buf[len(buf):cap(buf)])
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return "", err
		case n == 0:
			return string(buf), nil
		default:
			buf = buf[:len(buf)+n]
		}
	}
	return "", fmt.Errorf("larger than the limit of %d bytes", limit)
}
