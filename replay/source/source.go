// Package source reads request logs: the access logs of balancers and web
// servers, HAR and GoReplay recordings, and gRPC binary logs. Each format has a
// file here, and all give a [request.Record].
//
// A file's format is told from its content. Files are read in parallel, and so
// are the chunks of one file of lines. A bad entry is counted and passed over,
// and a damaged file is used as far as it goes.
package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"

	"github.com/scrub/scrub/internal/blob"
	"github.com/scrub/scrub/replay/request"
)

// Config says which logs to read.
type Config struct {
	// Locations are files, folders, s3:// prefixes, or "-" for standard input.
	Locations []string
	// Format is one of [Formats], or empty to tell each file's from its content.
	Format string
	// From and To spare reading the files and folders whose names put them
	// outside the range. They do not filter the records of the other files.
	From, To time.Time
	// Stdin is read for "-". If nil, os.Stdin is.
	Stdin io.Reader
	// Reflection is asked for the descriptors that gRPC binary logs lack. It is
	// used only if there is such a log, and may be nil.
	Reflection grpc.ClientConnInterface
}

// Logs is a [request.Source] of log files.
type Logs struct {
	config    Config
	format    *format // nil to detect
	client    *blob.Client
	describer *describer
}

// New checks config. It opens nothing.
func New(config Config) (*Logs, error) {
	l := &Logs{config: config, client: &blob.Client{Stdin: config.Stdin}, describer: newDescriber(config.Reflection)}
	if config.Format != "" {
		if l.format = formatNamed(config.Format); l.format == nil {
			return nil, fmt.Errorf("--log-format %q: want one of %s", config.Format, strings.Join(Formats(), ", "))
		}
	}
	return l, nil
}

// remoteReaders is how many remote files are open at once. They spend most of
// their time waiting, so it is more than the number of sinks.
const remoteReaders = 32

// Read implements [request.Source]. It fails if a location cannot be listed or
// no file can be read at all. Trouble with only some files goes to the sinks.
func (l *Logs) Read(ctx context.Context, sinks []request.Sink, progress *request.Progress) error {
	files, err := l.list(ctx, progress)
	if err != nil {
		return err
	}
	readers := len(sinks)
	if slices.ContainsFunc(l.config.Locations, blob.IsS3) {
		readers = max(readers, min(len(files), remoteReaders))
	}
	return newPool(l, files, sinks, progress).run(ctx, readers)
}

// list returns the files that may hold requests in the time range, each once.
func (l *Logs) list(ctx context.Context, progress *request.Progress) ([]blob.Entry, error) {
	var files []blob.Entry
	listed, names := map[string]bool{}, identities{}
	prune := pruner{from: l.config.From, to: l.config.To}
	for _, root := range l.config.Locations {
		for entry, err := range l.walk(ctx, root, prune.keep) {
			if err != nil {
				return nil, err
			}
			if id := names.of(entry, entry.Location != root); !listed[id] {
				listed[id] = true
				files = append(files, entry)
				progress.Files.Add(1)
				progress.Bytes.Add(max(entry.Size, 0))
			}
		}
	}
	if len(files) > 0 {
		return files, nil
	}
	where := make([]string, len(l.config.Locations))
	for i, root := range l.config.Locations {
		where[i] = blob.Display(root)
	}
	message := "no request logs in " + strings.Join(where, ", ")
	if prune.outOfRange > 0 {
		message += fmt.Sprintf(" for this time range: %d files and folders are named for other times, such as %s",
			prune.outOfRange, prune.example)
	}
	return nil, errors.New(message)
}

// walk yields the files at root. In S3, a root that is neither an object nor a
// folder stands for every name that starts with it, such as a month of
// CloudFront's logs in a bucket that holds years.
func (l *Logs) walk(ctx context.Context, root string, keep func(blob.Entry) bool) iter.Seq2[blob.Entry, error] {
	slash := strings.LastIndexByte(root, '/')
	if !blob.IsS3(root) || slash < len("s3://") || slash == len(root)-1 {
		return l.client.Walk(ctx, root, keep)
	}
	if _, err := l.client.Stat(ctx, root); !errors.Is(err, fs.ErrNotExist) {
		return l.client.Walk(ctx, root, keep)
	}
	return func(yield func(blob.Entry, error) bool) {
		for entry, err := range l.client.List(ctx, root[:slash], root[slash+1:]) {
			switch {
			case err == nil && !keep(entry):
			case err == nil && entry.Dir:
				for file, err := range l.client.Walk(ctx, entry.Location, keep) {
					if !yield(file, err) {
						return
					}
				}
			case !yield(entry, err):
				return
			}
		}
	}
}

// identities knows the ways of naming one file. It holds the real path of each folder met.
type identities map[string]string

// of returns the same for all names of a file. Resolving a path takes a system
// call for each step, so a plain file in a listing goes by its folder's.
func (folders identities) of(e blob.Entry, listed bool) string {
	switch {
	case e.Location == blob.Stdin || blob.IsS3(e.Location) || blob.IsURL(e.Location):
		return e.Location
	case !listed || e.Link:
		return realPath(e.Location)
	}
	folder, name := filepath.Split(e.Location)
	if folders[folder] == "" {
		folders[folder] = realPath(folder)
	}
	return filepath.Join(folders[folder], name)
}

func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	return path
}
