package blob

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

type disk struct{}

// checkPath keeps a location such as gs://bucket from being taken for a path.
func checkPath(loc string) error {
	if scheme, _, ok := strings.Cut(loc, "://"); ok && !strings.ContainsAny(scheme, `/\`) {
		return fmt.Errorf("%s:// locations are not supported: give a path, s3:// or https://", scheme)
	}
	return nil
}

func (d disk) open(ctx context.Context, loc string) (*File, error) {
	e, err := d.stat(ctx, loc)
	if err != nil {
		return nil, err
	}
	f, err := os.Open(loc)
	if err != nil {
		return nil, err
	}
	return &File{ReadCloser: f, Size: e.Size}, nil
}

func (disk) stat(_ context.Context, loc string) (Entry, error) {
	if err := checkPath(loc); err != nil {
		return Entry{}, err
	}
	info, err := os.Stat(loc)
	if err != nil {
		return Entry{}, fmt.Errorf("%s: %w", loc, errors.Unwrap(err))
	}
	e := Entry{Location: loc, Size: -1, Dir: info.IsDir()}
	if info.Mode().IsRegular() {
		e.Size = info.Size()
	}
	return e, nil
}

func (d disk) list(ctx context.Context, dir, prefix string, yield func(Entry) bool) error {
	children, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, child := range children {
		if !strings.HasPrefix(child.Name(), prefix) {
			continue
		}
		e, err := d.stat(ctx, filepath.Join(dir, child.Name()))
		e.Link = child.Type()&fs.ModeSymlink != 0
		switch {
		case errors.Is(err, fs.ErrNotExist): // renamed meanwhile, or a dangling link
		case err != nil:
			return err
		case !yield(e):
			return nil
		}
	}
	return ctx.Err()
}

func (disk) put(_ context.Context, loc string, data []byte) error {
	if err := checkPath(loc); err != nil {
		return err
	}
	return WriteFile(loc, data)
}

// WriteFile is [Client.Put] for a path on disk. The file is closed to users
// outside its owner's group.
func WriteFile(path string, data []byte) error {
	dir := filepath.Dir(path)
	if err := MakeDir(dir); err != nil {
		return err
	}
	f, err := os.CreateTemp(dir, ".*.tmp")
	if err != nil {
		return err
	}
	_ = f.Chmod(0o640) // where modes are not supported, the stricter default stands
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return SyncDir(dir)
}

// MakeDir creates dir and its missing parents so that they survive a loss of power.
func MakeDir(dir string) error {
	dir = filepath.Clean(dir)
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := MakeDir(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o750); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return SyncDir(parent)
}

// SyncDir makes the names in dir survive a loss of power.
func SyncDir(dir string) error {
	if runtime.GOOS == "windows" { // which cannot sync a folder
		return nil
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
