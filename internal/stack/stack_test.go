package stack_test

import (
	"strings"
	"testing"

	"github.com/scrub/scrub/internal/dial"
	"github.com/scrub/scrub/internal/stack"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func TestADataDirectoryServesOneStackAtATime(t *testing.T) {
	cfg := stack.Config{DataDir: t.TempDir(), Version: "v-test"}
	for range 2 {
		s, err := stack.Start(t.Context(), cfg)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := stack.Start(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), "another Scrub is using") {
			t.Errorf("a second stack on the directory gave %v", err)
		}
		conn, err := dial.New(dial.Config{Addr: s.Addr()})
		if err != nil {
			t.Fatal(err)
		}
		for ; ; t.Log("waiting for the collector to be listed") {
			list, err := scrubv1.NewControlServiceClient(conn).ListCollectors(t.Context(), &scrubv1.ListCollectorsRequest{})
			if got := list.GetCollectors(); len(got) == 1 && got[0].GetAddress() == s.Addr() && got[0].GetVersion() == "v-test" {
				break
			} else if err != nil || len(got) > 0 {
				t.Fatalf("collectors = %v, %v", got, err)
			}
		}
		_ = conn.Close()
		if err := s.Close(); err != nil {
			t.Fatal(err)
		}
	}
}
