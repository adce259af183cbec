// Package importer reads the JSON records that `scrub publish` sends. It reads only when its caller has
// taken the last record, so a slow caller slows the source and nothing piles up.
package importer

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/scrub/scrub/internal/blob"
)

// Read calls handle with each record of each source in turn: a file, a folder, an s3:// object or prefix,
// a URL with the pages after it, or "-". A record is valid only during the call. Read stops at the first
// error, which names the file and the line.
func Read(ctx context.Context, stdin io.Reader, sources []string, handle func(record []byte) error) error {
	r := reader{blobs: &blob.Client{Stdin: stdin}, handle: handle}
	// A mistyped name is found before anything is sent, so that the command can simply be run again.
	for _, source := range sources {
		if source != blob.Stdin && !blob.IsURL(source) {
			if _, err := r.blobs.Stat(ctx, source); err != nil {
				return err
			}
		}
	}
	for _, source := range sources {
		read := r.files
		if source == blob.Stdin || blob.IsURL(source) {
			read = r.pages
		}
		if err := read(ctx, source); err != nil {
			return err
		}
	}
	return nil
}

type reader struct {
	blobs  *blob.Client
	handle func(record []byte) error
}

func (r reader) files(ctx context.Context, root string) error {
	// Names such as .DS_Store and _SUCCESS are not data.
	isData := func(e blob.Entry) bool { return !strings.HasPrefix(e.Name(), ".") && !strings.HasPrefix(e.Name(), "_") }
	for entry, err := range r.blobs.Walk(ctx, root, isData) {
		if err == nil {
			_, err = r.file(ctx, entry.Location, blob.Display(entry.Location))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r reader) pages(ctx context.Context, location string) error {
	var visited trail
	for page := 1; location != ""; page++ {
		name := blob.Display(location)
		if page > 1 {
			name += fmt.Sprintf(" (page %d)", page)
		}
		if !visited.add(location) {
			return fmt.Errorf("%s: the pages go round in a circle", name)
		}
		header, err := r.file(ctx, location, name)
		if err != nil {
			return err
		}
		if location, err = nextPage(location, header); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// file reads one file, and returns the header of its response if it has one.
func (r reader) file(ctx context.Context, location, name string) (http.Header, error) {
	file, err := r.blobs.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := blob.Decompress(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	defer content.Close()
	in := records{in: transform.NewReader(content, unicode.BOMOverride(transform.Nop))}
	if err := in.each(r.handle); err != nil {
		return nil, fmt.Errorf("%s, line %d: %w", name, in.line, err)
	}
	return file.Header, nil
}
