//go:build linux || darwin

package shm

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// folder returns the user's folder, which it makes if need be. Its name can be foreseen, so it refuses
// one that somebody else has made or could write to.
func folder() (string, error) {
	parent := "/dev/shm"
	if _, err := os.Stat(parent); err != nil {
		parent = os.TempDir()
	}
	dir := filepath.Join(cmp.Or(os.Getenv(DirVariable), parent), "scrub-"+strconv.Itoa(os.Geteuid()))
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, os.ErrExist) {
		return "", fmt.Errorf("%w; %s chooses another place", err, DirVariable)
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return "", err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || int(stat.Uid) != os.Geteuid() || !info.IsDir() || info.Mode().Perm()&0o077 != 0 {
		return "", fmt.Errorf("%s is not a folder that only this user can use: remove it, or set %s", dir, DirVariable)
	}
	return dir, nil
}

// attach maps at least size bytes of a file in the folder, which it makes if need be, and marks the
// file as in use.
func attach(name string, size int) (*region, error) {
	dir, err := folder()
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, name)
	for range 100 {
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
		if err != nil {
			return nil, err
		}
		if !lock(file, unix.LOCK_SH) { // Another process is sweeping it away.
			_ = file.Close()
			time.Sleep(10 * time.Millisecond)
			continue
		}
		// A write to each page makes a full disk an error now, and not a signal later. The last byte
		// of a page holds nothing that another process may have written.
		page := os.Getpagesize()
		for end := page; end < size+page && err == nil; end += page {
			_, err = file.WriteAt([]byte{0}, int64(end-1))
		}
		if err != nil {
			_ = file.Close()
			return nil, err
		}
		return mapFile(file, unix.PROT_READ|unix.PROT_WRITE)
	}
	return nil, fmt.Errorf("cannot lock %s", path)
}

// peek maps a file to be read, without marking it as in use.
func peek(path string) (*region, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return mapFile(file, unix.PROT_READ)
}

func mapFile(file *os.File, protection int) (*region, error) {
	r := &region{file: file}
	info, err := file.Stat()
	if err == nil {
		r.memory, err = unix.Mmap(int(file.Fd()), 0, int(info.Size()), protection, unix.MAP_SHARED)
	}
	if err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("map %s: %w", file.Name(), err)
	}
	return r, nil
}

// lock reports whether it got the lock at once, on a file that still has its name.
func lock(file *os.File, how int) bool {
	if unix.Flock(int(file.Fd()), how|unix.LOCK_NB) != nil {
		return false
	}
	open, err1 := file.Stat()
	named, err2 := os.Lstat(file.Name())
	return err1 == nil && err2 == nil && os.SameFile(open, named)
}

// sweep removes a file if no process has it in use, and reports whether it did.
func sweep(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return lock(file, unix.LOCK_EX) && os.Remove(path) == nil
}

// close unmaps the region, and removes its file if no other process has it in use.
func (r *region) close() {
	_ = unix.Munmap(r.memory) // It fails only for memory that was never mapped.
	_ = r.file.Close()
	sweep(r.file.Name())
}
