// Package blob opens, lists and writes files wherever they are kept.
//
// A location is a path on disk, s3://bucket/key, an http or https URL, or "-"
// for standard input. S3 is configured by the AWS SDK's usual environment
// variables and files. Something that is not there gives an error that wraps
// [fs.ErrNotExist].
package blob

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Stdin is the location of standard input.
const Stdin = "-"

// A Client reaches every kind of location. The zero value is ready, touches AWS
// settings only when S3 is first used, and is safe for concurrent use.
type Client struct {
	// Stdin is read for "-". If nil, os.Stdin is.
	Stdin io.Reader

	s3 s3Store
}

// An Entry is a file or a folder.
type Entry struct {
	Location string
	Size     int64 // as stored, or -1 if unknown
	Dir      bool
	// Link says that a listing found a symbolic link. The rest describes its target.
	Link bool
}

// Name returns the last element of the entry's location.
func (e Entry) Name() string { return path.Base(filepath.ToSlash(e.Location)) }

// A File is the stored bytes of an open location.
type File struct {
	// ReadCloser is an *os.File for a location on disk.
	io.ReadCloser
	Size   int64       // -1 if unknown
	Header http.Header // of the response, for a URL
}

type store interface {
	open(ctx context.Context, loc string) (*File, error)
	stat(ctx context.Context, loc string) (Entry, error)
	list(ctx context.Context, dir, prefix string, yield func(Entry) bool) error
	put(ctx context.Context, loc string, data []byte) error
}

// IsS3 reports whether loc is an s3:// location.
func IsS3(loc string) bool { return hasScheme(loc, "s3") }

// IsURL reports whether loc is an http or https URL.
func IsURL(loc string) bool { return hasScheme(loc, "http") || hasScheme(loc, "https") }

func hasScheme(loc, scheme string) bool {
	s, _, ok := strings.Cut(loc, "://")
	return ok && strings.EqualFold(s, scheme)
}

func (c *Client) storeFor(loc string) store {
	switch {
	case IsS3(loc):
		return &c.s3
	case IsURL(loc):
		return stream{openURL}
	case loc == Stdin:
		return stream{c.openStdin}
	}
	return disk{}
}

func (c *Client) openStdin(context.Context, string) (*File, error) {
	if c.Stdin != nil {
		return &File{ReadCloser: io.NopCloser(c.Stdin), Size: -1}, nil
	}
	return &File{ReadCloser: io.NopCloser(os.Stdin), Size: -1}, nil
}

// Join returns the location of elems inside the folder dir.
func Join(dir string, elems ...string) string {
	if IsS3(dir) {
		return strings.TrimSuffix(dir, "/") + "/" + strings.Join(elems, "/")
	}
	return filepath.Join(dir, filepath.Join(elems...))
}

// Display returns loc as messages should show it: a URL loses its credentials
// and its query, which may hold a signature.
func Display(loc string) string {
	if loc == Stdin {
		return "stdin"
	}
	if !IsURL(loc) {
		return loc
	}
	u, err := url.Parse(loc)
	if err != nil {
		return "a malformed URL"
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

// Open returns the bytes at loc as they are stored; see [Decompress]. A remote
// read that breaks or stalls resumes where it stopped, unless the file changed.
func (c *Client) Open(ctx context.Context, loc string) (*File, error) {
	return c.storeFor(loc).open(ctx, loc)
}

// Stat describes loc. In S3, a prefix with objects under it is a folder.
func (c *Client) Stat(ctx context.Context, loc string) (Entry, error) {
	return c.storeFor(loc).stat(ctx, loc)
}

// List yields the files and folders directly inside dir whose names start with
// prefix, a page at a time. An error ends the sequence.
func (c *Client) List(ctx context.Context, dir, prefix string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		if err := c.storeFor(dir).list(ctx, dir, prefix, func(e Entry) bool { return yield(e, nil) }); err != nil {
			yield(Entry{}, err)
		}
	}
}

// maxDepth stops a walk through a loop of symbolic links.
const maxDepth = 32

// Walk yields root if it is a file, and otherwise every file under it. Files and
// folders below root that keep rejects are passed over, the folders unlisted; a
// nil keep takes all. An error ends the sequence.
func (c *Client) Walk(ctx context.Context, root string, keep func(Entry) bool) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		var visit func(e Entry, err error, depth int) bool
		visit = func(e Entry, err error, depth int) bool {
			if depth > maxDepth {
				err = fmt.Errorf("%s is more than %d folders deep: is there a loop of links?", e.Location, maxDepth)
			}
			if err != nil || !e.Dir {
				return yield(e, err) && err == nil
			}
			for child, err := range c.List(ctx, e.Location, "") {
				if (err != nil || keep == nil || keep(child)) && !visit(child, err, depth+1) {
					return false
				}
			}
			return true
		}
		e, err := c.Stat(ctx, root)
		visit(e, err, 0)
	}
}

// Put stores data at loc, on disk or in S3, making folders as needed. Readers
// see all of it or none, and once Put returns it survives a loss of power.
func (c *Client) Put(ctx context.Context, loc string, data []byte) error {
	return c.storeFor(loc).put(ctx, loc, data)
}

// A stream is a store that can only be read.
type stream struct {
	opener func(context.Context, string) (*File, error)
}

func (s stream) open(ctx context.Context, loc string) (*File, error) { return s.opener(ctx, loc) }

func (stream) stat(_ context.Context, loc string) (Entry, error) {
	return Entry{Location: loc, Size: -1}, nil
}

func (stream) list(_ context.Context, dir, _ string, _ func(Entry) bool) error {
	return fmt.Errorf("%s is not a folder: %w", Display(dir), fs.ErrInvalid)
}

func (stream) put(_ context.Context, loc string, _ []byte) error {
	return fmt.Errorf("cannot write to %s: give a path or an s3:// location", Display(loc))
}
