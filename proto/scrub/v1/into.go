package scrubv1

import (
	"slices"
	"strings"
)

// CaptureKey is what a query is sent INTO to record whole calls. The query's id takes the star's place.
const CaptureKey = "capture.*"

// CaptureStreams returns the streams whose calls can be captured.
func CaptureStreams() []string {
	return []string{"grpc.server", "http.server", "grpc.client", "http.client"}
}

// ReadsWholeCalls reports whether the plan is a capture, or reads a gRPC request or response as a whole
// rather than by its fields.
func (p *Plan) ReadsWholeCalls() bool {
	whole := func(in *Input) bool {
		path := in.GetPath()
		return len(path) == 1 && (strings.EqualFold(path[0], "request") || strings.EqualFold(path[0], "response"))
	}
	return p.GetCapture() || strings.HasPrefix(p.GetStream(), "grpc.") && slices.ContainsFunc(p.GetInputs(), whole) ||
		slices.ContainsFunc(p.GetSides(), func(side *JoinSide) bool { return side.GetPlan().ReadsWholeCalls() })
}
