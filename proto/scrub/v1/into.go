package scrubv1

// CaptureKey is what a query is sent INTO to record whole calls. The query's id takes the star's place.
const CaptureKey = "capture.*"

// CaptureStreams returns the streams whose calls can be captured.
func CaptureStreams() []string {
	return []string{"grpc.server", "http.server", "grpc.client", "http.client"}
}

// ReadsWholeCalls reports whether the plan is a capture, or reads a gRPC message as a whole rather than
// by fields that it names.
func (p *Plan) ReadsWholeCalls() bool { return p.GetCapture() || p.GetWhole() }
