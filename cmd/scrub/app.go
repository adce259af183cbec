package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/term"

	"github.com/scrub/scrub/cmd/scrub/internal/render"
)

// An app is what commands share: the standard streams and the common flags.
type app struct {
	stdin io.Reader
	// Data goes to stdout; progress and accounting go to stderr. Neither is buffered.
	stdout, stderr *output

	server serverFlags
}

func newApp(stdin io.Reader, stdout, stderr io.Writer) *app {
	return &app{stdin: stdin, stdout: &output{stdout}, stderr: &output{stderr}}
}

// notef prints a line for the person at the keyboard.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintf(a.stderr, format+"\n", args...)
}

// An output is a standard stream, which may be a terminal.
type output struct{ w io.Writer }

// Write returns errClosedPipe once the reader has left.
func (o *output) Write(p []byte) (int, error) {
	const windowsBrokenPipe, windowsNoData = syscall.Errno(109), syscall.Errno(232)
	n, err := o.w.Write(p)
	if errors.Is(err, syscall.EPIPE) ||
		runtime.GOOS == "windows" && (errors.Is(err, windowsBrokenPipe) || errors.Is(err, windowsNoData)) {
		err = errClosedPipe
	}
	return n, err
}

// Size returns the terminal's present size, or zeros if the stream is not a
// terminal that can be redrawn.
func (o *output) Size() (width, height int) {
	if f, ok := o.w.(*os.File); ok && os.Getenv("TERM") != "dumb" {
		if width, height, err := term.GetSize(int(f.Fd())); err == nil {
			return width, height
		}
	}
	return 0, 0
}

// width returns the terminal's width, or 0 if the stream is not a terminal.
func (o *output) width() int {
	width, _ := o.Size()
	return width
}

// list prints a listing, and the note none if it is empty.
func (a *app) list(listing *render.Listing, format format, none string) error {
	if listing.Len() == 0 {
		a.notef("%s", none)
	}
	return listing.Write(a.stdout, format)
}
