package serve

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// reloadInterval is how often files are read. Polling their content also sees a swap of symbolic links,
// which is how Kubernetes updates a Secret.
const reloadInterval = 500 * time.Millisecond

// watchedFiles are files that take effect together.
type watchedFiles struct {
	what  string
	paths []string
	// apply puts the files' content to use, or else changes nothing.
	apply func(content [][]byte) error

	tried, last reading
	stale       atomic.Bool // what is in use is not what is on disk
}

type reading struct {
	content [][]byte
	err     error
}

func (r reading) equal(other reading) bool {
	return slices.EqualFunc(r.content, other.content, bytes.Equal) && (r.err == nil) == (other.err == nil)
}

func (f *watchedFiles) read() (r reading) {
	for _, path := range f.paths {
		content, err := os.ReadFile(path)
		if err != nil {
			return reading{err: err}
		}
		r.content = append(r.content, content)
	}
	return r
}

func (f *watchedFiles) load(r reading) error {
	f.tried, f.last = r, r
	err := r.err
	if err == nil {
		if err = f.apply(r.content); err != nil {
			err = fmt.Errorf("%s: %w", strings.Join(f.paths, ", "), err)
		}
	}
	if f.stale.Store(err != nil); err != nil {
		return fmt.Errorf("%s: %w", f.what, err)
	}
	return nil
}

// poll loads a change once it has read the same twice running, so as not to take a half-written file.
func (f *watchedFiles) poll() (changed bool, err error) {
	now := f.read()
	if settled := now.equal(f.last); !settled || now.equal(f.tried) {
		f.last = now
		return false, nil
	}
	return true, f.load(now)
}

func (s *Server) reloadFiles(ctx context.Context) {
	for len(s.files) > 0 && Sleep(ctx, reloadInterval) {
		for _, f := range s.files {
			if changed, err := f.poll(); err != nil {
				s.log.Error("cannot reload, so the last good version stays in use", "error", err)
			} else if changed {
				s.log.Info("reloaded " + f.what)
			}
		}
	}
}
