// Package archive keeps events for good, as ROOT/YYYY/MM/DD/*.gz on disk or in
// S3: gzipped JSON lines, filed by each event's own time in UTC.
//
// Writers never coordinate, because a file is named after its content and is
// written whole. Readers take any such file, whoever wrote it, and drop the
// repeats that delivering at least once leaves behind.
package archive

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/scrub/scrub/internal/blob"
	"github.com/scrub/scrub/internal/timerange"
)

const dayLayout = "2006/01/02"

// An Archive is safe for concurrent use.
type Archive struct {
	root  string
	blobs blob.Client
}

// New returns the archive at root, a folder or s3://bucket/prefix. It does no I/O.
func New(root string) *Archive { return &Archive{root: root} }

// Root returns the location that New was given.
func (a *Archive) Root() string { return a.root }

// A File is one object of an archive.
type File struct {
	Location string
	Size     int64
	Day      time.Time
}

// Files returns the files of the days that times touches, by day and then name.
// It lists no folder outside times.
func (a *Archive) Files(ctx context.Context, times timerange.Set) ([]File, error) {
	if !blob.IsS3(a.root) { // where an empty prefix cannot be told from a missing one
		if _, err := a.blobs.Stat(ctx, a.root); errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("there is no archive at %w", err)
		}
	}
	files, err := a.filesUnder(ctx, a.root, "", times)
	if err != nil {
		return nil, fmt.Errorf("reading the archive: %w", err)
	}
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Location, b.Location) })
	return files, nil
}

// filesUnder searches dir, whose path from the root is date: "", 2026, 2026/11 or 2026/11/26.
func (a *Archive) filesUnder(ctx context.Context, dir, date string, times timerange.Set) (files []File, err error) {
	day, dayErr := time.Parse(dayLayout, date)
	for e, err := range a.blobs.List(ctx, dir, "") {
		if err != nil {
			return nil, err
		}
		name := e.Name()
		if !e.Dir {
			if dayErr == nil && strings.EqualFold(path.Ext(name), ".gz") && name[0] != '.' {
				files = append(files, File{e.Location, e.Size, day})
			}
			continue
		}
		sub := path.Join(date, name)
		if period, ok := folderPeriod(sub); ok && times.Overlaps(period) {
			more, err := a.filesUnder(ctx, e.Location, sub, times)
			if err != nil {
				return nil, err
			}
			files = append(files, more...)
		}
	}
	return files, nil
}

// folderPeriod returns the year, month or day that a path from the root names.
func folderPeriod(date string) (timerange.Range, bool) {
	if t, err := time.Parse(dayLayout, date); err == nil {
		return timerange.Range{From: t, To: t.AddDate(0, 0, 1)}, true
	}
	if t, err := time.Parse("2006/01", date); err == nil {
		return timerange.Range{From: t, To: t.AddDate(0, 1, 0)}, true
	}
	t, err := time.Parse("2006", date)
	return timerange.Range{From: t, To: t.AddDate(1, 0, 0)}, err == nil
}
