package events

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/scrub/scrub/integration/testenv"
)

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func scrubBinary(b *testing.B) string {
	if path := os.Getenv("SCRUB_BIN"); path != "" {
		return path
	}
	b.Chdir("../../..") // Only the root module has all that the command needs.
	return testenv.Scrub(b)
}

// pageMark occurs once in each record, in any encoding.
const pageMark = "/products/"

var countries = []string{"DE", "FR", "US"}

func record(i int) map[string]any {
	return map[string]any{"page": fmt.Sprint(pageMark, i*7919%5000), "user": i * 104729 % 1_000_000,
		"ms": float64(i%900) / 4, "country": countries[i%3], "ok": i%11 > 0}
}

// appendRecord appends record(i) as JSON.
func appendRecord(dst []byte, i int) []byte {
	return fmt.Appendf(dst, `{"country":%q,"ms":%v,"ok":%t,"page":"%s%d","user":%d}`,
		countries[i%3], float64(i%900)/4, i%11 > 0, pageMark, i*7919%5000, i*104729%1_000_000)
}

// timed runs cmd, and returns what it printed unless that goes elsewhere.
func timed(b *testing.B, cmd *exec.Cmd) (time.Duration, string) {
	var stdout, stderr bytes.Buffer
	if cmd.Stderr = &stderr; cmd.Stdout == nil {
		cmd.Stdout = &stdout
	}
	start := time.Now()
	if err := cmd.Run(); err != nil {
		b.Fatalf("%s: %v\n%s", cmd.Path, err, &stderr)
	}
	return time.Since(start), stdout.String()
}
