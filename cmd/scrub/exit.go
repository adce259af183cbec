package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/scrub/scrub/internal/textout"
)

// Exit statuses. Where several fit, the first of error, failed and incomplete is used.
const (
	exitOK         = 0
	exitFailed     = 1
	exitError      = 2
	exitIncomplete = 3
)

// An outcome is the result of a command that ran to its end and has bad news.
// Any other error is exit status 2.
type outcome struct {
	status  int
	message string
}

func (o *outcome) Error() string { return o.message }

// checkFailed is exit status 1. An empty message prints nothing.
func checkFailed(format string, args ...any) error {
	return &outcome{exitFailed, fmt.Sprintf(format, args...)}
}

// incomplete is exit status 3. An empty message prints nothing.
func incomplete(format string, args ...any) error {
	return &outcome{exitIncomplete, fmt.Sprintf(format, args...)}
}

// errClosedPipe is what writes to standard output return once its reader has
// left, as head does. It is not a failure.
var errClosedPipe = errors.New("standard output was closed")

// report prints what a command returned and gives the exit status.
func report(stderr io.Writer, err error) int {
	var o *outcome
	switch {
	case err == nil:
		return exitOK
	case errors.As(err, &o):
	case errors.Is(err, errClosedPipe):
		return exitOK
	case errors.Is(err, context.Canceled):
		o = &outcome{exitError, "interrupted"}
	default:
		o = &outcome{exitError, err.Error()}
	}
	if o.message != "" {
		fmt.Fprintln(stderr, "scrub:", textout.SafeLines(o.message))
	}
	return o.status
}
