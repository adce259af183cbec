package serve_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/scrub/scrub/internal/serve"
)

func TestAPortIsSharedOnlyByThoseWhoAsk(t *testing.T) {
	first, err := serve.Listen(serve.Config{HTTP: "127.0.0.1:0", SharePort: true})
	if runtime.GOOS != "linux" {
		if err == nil || !strings.Contains(err.Error(), "needs Linux") {
			t.Fatalf("got %v", err)
		}
		return
	}
	if err != nil {
		t.Fatal(err)
	}
	defer first.Close()
	for _, share := range []bool{true, false} {
		second, err := serve.Listen(serve.Config{Listen: first.Addr(), HTTP: first.HTTPAddr(), SharePort: share})
		if err == nil {
			second.Close()
		}
		if (err == nil) != share {
			t.Errorf("with SharePort %v: %v", share, err)
		}
	}
}
