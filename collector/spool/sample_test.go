package spool

import (
	"log/slog"
	"os"
	"strings"
	"testing"
)

// testdata/v1 is as the first release left it. Never write it again: add a folder for a new format.
func TestFirstFormatStillOpens(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/v1")); err != nil {
		t.Fatal(err)
	}
	var log strings.Builder
	without, err := Open(Config{Dir: dir, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	if err != nil || without.Close() != nil || !strings.Contains(log.String(), "outlet=amqp") {
		t.Errorf("without the outlet that is behind: %v, and the log has %q", err, &log)
	}
	s, err := Open(Config{Dir: dir, Consumers: []string{"amqp"}})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	const (
		first  = `{"id":"a","key":"order.paid","time":"2026-11-26T10:30:00Z","service":"shop","host":"web-3","data":1}` + "\n"
		second = `{"id":"b","key":"ui.click","time":"2026-11-26T10:30:00.123Z","service":"","host":"","data":"é"}` + "\n"
	)
	for name, want := range map[string]string{archiveConsumer: second, "amqp": first + second} {
		var got []byte
		for c := s.consumers[name]; c.Position() < s.position(); {
			lines, err := c.Next()
			if got = append(got, lines...); err != nil {
				t.Fatal(err)
			}
		}
		if string(got) != want {
			t.Errorf("%s has yet to take %q, want %q", name, got, want)
		}
	}
}
