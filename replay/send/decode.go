package send

import (
	"fmt"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"
)

// Decode undoes a Content-Encoding, or a gRPC message's compression: gzip,
// deflate, br, zstd or a list of them. The result is at most [MaxBody] bytes.
func Decode(codings string, body []byte) ([]byte, error) {
	if len(body) == 0 {
		return body, nil
	}
	for _, coding := range slices.Backward(strings.Split(strings.ToLower(codings), ",")) {
		coding = strings.TrimPrefix(strings.TrimSpace(coding), "x-")
		if coding == "" || coding == "identity" {
			continue
		}
		var coded fasthttp.Response
		coded.Header.SetContentEncoding(coding)
		coded.SetBodyRaw(body)
		plain, err := coded.BodyUncompressedWithLimit(MaxBody)
		if err != nil {
			return nil, fmt.Errorf("the body is not valid %.20q within %d MiB: %w", coding, MaxBody>>20, err)
		}
		body = plain
	}
	return body, nil
}
