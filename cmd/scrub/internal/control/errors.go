package control

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// A callError is a gRPC status in plain words.
type callError struct {
	status *status.Status
	text   string
}

func (e *callError) Error() string              { return e.text }
func (e *callError) GRPCStatus() *status.Status { return e.status }

// Is lets a call that Ctrl-C cut short count as a cancelled context.
func (e *callError) Is(target error) bool {
	return target == context.Canceled && e.status.Code() == codes.Canceled
}

// explain rewords the error of a call.
func (c *Client) explain(err error) error {
	if errors.Is(err, io.EOF) { // Every stream has a last message, at which its reader stops.
		err = status.Error(codes.Unavailable, "the server ended the stream early")
	}
	s, ok := status.FromError(err)
	if err == nil || !ok {
		return err
	}
	text := s.Message()
	switch s.Code() {
	case codes.Unimplemented:
		text = fmt.Sprintf("the server at %s is not a Scrub control plane, or is an older one: %s", c.addr, text)
	case codes.Unauthenticated, codes.PermissionDenied:
		text += "; check --token"
	case codes.DeadlineExceeded:
		text = "the server did not answer in time"
	case codes.Unavailable:
		text = connectionCause(text)
	}
	return &callError{s, text}
}

// connectionCause takes gRPC's wrapping off the reason that a connection failed.
func connectionCause(text string) string {
	switch {
	case strings.Contains(text, "connection refused"):
		return "connection refused"
	case strings.Contains(text, "server preface"):
		return "what listens there does not speak gRPC, or wants TLS (--ca)"
	case strings.Contains(text, "does not look like a TLS handshake"):
		return "what listens there does not speak TLS, which --ca asks for"
	}
	if _, cause, ok := strings.Cut(text, `connection error: desc = "transport: `); ok {
		return strings.TrimSuffix(cause, `"`)
	}
	return text
}
