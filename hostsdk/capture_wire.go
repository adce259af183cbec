package hostsdk

import (
	"math"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
)

// A call is encoded as it goes by, field by field, with no message built in between. These are the
// numbers of the fields in capture.proto, which never change.
const (
	callSide, callDuration, callRequestID, callUnanswered, callOmissions, callGRPC, callHTTP = 1, 2, 3, 5, 6, 7, 8
	headerName, headerValue, headerBinaryValue                                               = 1, 2, 3
	omissionPart, omissionPath, omissionReason                                               = 1, 2, 3

	grpcMethod, grpcAuthority, grpcNoSideEffects, grpcClientStreaming, grpcServerStreaming = 1, 2, 3, 4, 5
	grpcDescriptorsID, grpcMetadata, grpcRequests, grpcResponses, grpcCode, grpcError      = 6, 7, 8, 9, 10, 11
	messageData, messageOffset                                                             = 1, 2

	httpMethod, httpScheme, httpHost, httpTarget, httpBinaryTarget, httpRoute              = 1, 2, 3, 4, 5, 6
	httpRequestHeaders, httpRequestBody, httpStatus, httpResponseHeaders, httpResponseBody = 7, 8, 9, 10, 11
	bodyText, bodyBinary                                                                   = 1, 2
)

// appendOpening appends what comes before size bytes of text or of a message.
func appendOpening(b []byte, field protowire.Number, size int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(b, field, protowire.BytesType), uint64(size))
}

func appendText(b []byte, field protowire.Number, text string) []byte {
	if text = validText(text); text == "" {
		return b
	}
	return append(appendOpening(b, field, len(text)), text...)
}

func validText(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

func appendNumber(b []byte, field protowire.Number, n uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(b, field, protowire.VarintType), n)
}

func appendFlag(b []byte, field protowire.Number, set bool) []byte {
	if !set {
		return b
	}
	return appendNumber(b, field, 1)
}

func appendDouble(b []byte, field protowire.Number, f float64) []byte {
	if f == 0 {
		return b
	}
	return protowire.AppendFixed64(protowire.AppendTag(b, field, protowire.Fixed64Type), math.Float64bits(f))
}
