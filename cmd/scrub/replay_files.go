package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	replayreport "github.com/scrub/scrub/replay/report"
)

// replayFiles is the files that a replay writes when it ends.
type replayFiles []replayFile

type replayFile struct {
	flag, path string
	render     func(*replayreport.Report, io.Writer) error
}

// checkReplayFiles makes sure, before a long run, that its files can be written.
// It changes none of them.
func checkReplayFiles(summary, report string, sources []string) (files replayFiles, err error) {
	if summary != "" {
		files = append(files, replayFile{"--summary", summary, (*replayreport.Report).WriteSummary})
	}
	switch ext := strings.ToLower(filepath.Ext(report)); {
	case report == "":
	case report == summary:
		return nil, errors.New("--summary and --report name the same file")
	case ext == ".html" || ext == ".htm":
		files = append(files, replayFile{"--report", report, (*replayreport.Report).WriteHTML})
	case ext == ".xml":
		files = append(files, replayFile{"--report", report, (*replayreport.Report).WriteJUnit})
	default:
		return nil, fmt.Errorf("--report %s: the name must end in .html, or in .xml for JUnit", report)
	}
	for _, f := range files {
		if err := checkWritable(f.path, sources); err != nil {
			return nil, fmt.Errorf("%s: %w", f.flag, err)
		}
	}
	return files, nil
}

func checkWritable(path string, sources []string) error {
	info, statErr := os.Stat(path)
	for _, source := range sources {
		if other, err := os.Stat(source); statErr == nil && err == nil && os.SameFile(info, other) {
			return fmt.Errorf("%s is one of the logs to read", path)
		}
	}
	if statErr == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return nil // opening and closing a pipe would end it
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	if err := file.Close(); err != nil || !errors.Is(statErr, fs.ErrNotExist) {
		return err
	}
	return os.Remove(path)
}

func (files replayFiles) write(r *replayreport.Report) error {
	var errs []error
	for _, f := range files {
		var content bytes.Buffer
		err := f.render(r, &content)
		if err == nil {
			err = os.WriteFile(f.path, content.Bytes(), 0o666)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", f.flag, err))
		}
	}
	return errors.Join(errs...)
}
