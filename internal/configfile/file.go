// Package configfile reads the YAML files that people write for the programs:
// strictly, with a line for each fault, and with text kept as it was typed.
package configfile

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/kubemeta/kubemeta/internal/backoff"
)

// MaxBytes is the most that a ConfigMap can hold.
const MaxBytes = 1 << 20

// Read returns a file's content, unless it is over the limit.
func Read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, MaxBytes+1))
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("%s: the file is over the limit of 1 MiB; check that it is the right one", path)
	}
	return data, err
}

// A File holds the last good configuration of a program, compiled to a T.
type File[T any] struct {
	Current T

	path    string
	parse   func([]byte) (T, error)
	content []byte // as it was last parsed, well or not
}

// Open reads and parses a file. With no path, there is only what fixed returns.
// Beside an error from parse, it still returns the File.
func Open[T any](path string, parse func([]byte) (T, error), fixed func() (T, error)) (f *File[T], err error) {
	f = &File[T]{path: path, parse: parse}
	if path == "" {
		f.Current, err = fixed()
		return f, err
	}
	f.content, err = Read(path)
	if err == nil {
		f.Current, err = parse(f.content)
	}
	return f, err
}

// Watch calls activate with the current configuration, and with each later one until
// ctx ends. A file that cannot be read or parsed is logged once, and changes nothing.
//
// It polls, which sees through the symlink swap of a ConfigMap volume and
// needs none of the host's scarce inotify instances.
func (f *File[T]) Watch(ctx context.Context, log *slog.Logger, activate func(T)) {
	activate(f.Current)
	if info, err := os.Stat(f.path); f.path == "" || (err == nil && !info.Mode().IsRegular()) {
		return // A pipe can be read only once.
	}
	candidate, fault := f.content, ""
	for backoff.Sleep(ctx, 200*time.Millisecond); ctx.Err() == nil; backoff.Sleep(ctx, 200*time.Millisecond) {
		data, err := Read(f.path)
		switch {
		case err != nil:
		case !bytes.Equal(data, candidate):
			// An editor may be halfway through writing. Believe it when it is read twice.
			candidate = data
			continue
		case bytes.Equal(data, f.content):
			fault = ""
			continue
		default:
			var next T
			f.content = data
			if next, err = f.parse(data); err == nil {
				f.Current = next
				activate(next)
				log.Info("configuration reloaded", "file", f.path)
				continue
			}
		}
		if err.Error() != fault {
			fault = err.Error()
			log.Error("keeping the last good configuration", "error", err)
		}
	}
}
