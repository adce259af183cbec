package spool

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scrub/scrub/internal/archive"
	"github.com/scrub/scrub/internal/blob/blobtest"
	"github.com/scrub/scrub/internal/event"
)

var ids = event.NewSequence()

func line(data string) []byte {
	e := event.Event{ID: ids.Next().String(), Key: "a", Time: time.Now(), Data: event.AppendString(nil, data)}
	b, _ := e.AppendLine(nil)
	return b
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, cfg Config) *Spool {
	t.Helper()
	cfg.Logger = slog.New(slog.DiscardHandler)
	s, err := Open(cfg)
	check(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func readAll(t *testing.T, c *Consumer) (all []byte) {
	t.Helper()
	for {
		lines, err := c.Next()
		if check(t, err); lines == nil {
			return all
		}
		all = append(all, lines...)
	}
}

// upload runs an uploader until the function returned is called, or the test ends.
func upload(t *testing.T, s *Spool, a *archive.Archive, interval time.Duration) (*Uploader, func() error) {
	u := NewUploader(s, a, interval)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- u.Run(ctx) }()
	stop := sync.OnceValue(func() error { cancel(); return <-done })
	t.Cleanup(func() { _ = stop() })
	return u, stop
}

// archived counts each event's data.
func archived(t *testing.T, a *archive.Archive) (map[string]int, archive.Summary) {
	t.Helper()
	counts := map[string]int{}
	sum, err := a.Scan(t.Context(), archive.Query{Workers: 1}, func(_ int, r *archive.Record) error {
		counts[string(bytes.Trim(r.Data, `"`))]++
		return nil
	})
	if check(t, err); sum.Damaged != nil {
		t.Fatal(sum.Damaged)
	}
	return counts, sum
}

func TestConsumersKeepTheirOwnPlaces(t *testing.T) {
	cfg := Config{Dir: t.TempDir(), MaxBytes: 4000, Consumers: []string{"slow"}}
	s := open(t, cfg)
	var want []byte
	var err error
	for err == nil {
		l := line("x")
		if err = s.Append(t.Context(), l); err == nil {
			want = append(want, l...)
		}
	}
	fast := s.consumers["archive"]
	if got := readAll(t, fast); !errors.Is(err, ErrFull) || !bytes.Equal(got, want) || len(want) > 4000 {
		t.Fatalf("read %d of %d bytes, and then appending gave %v", len(got), len(want), err)
	}
	check(t, fast.Commit(fast.Position()))
	if err := s.Append(t.Context(), line("x")); !errors.Is(err, ErrFull) || !strings.Contains(err.Error(), "slow") {
		t.Errorf("with one consumer behind: %v", err)
	}
	check(t, s.Close())

	s = open(t, cfg)
	slow := s.consumers["slow"]
	if got := readAll(t, slow); !bytes.Equal(got, want) || readAll(t, s.consumers["archive"]) != nil {
		t.Errorf("after a restart the slow consumer read %d of %d bytes", len(got), len(want))
	}
	check(t, slow.Commit(slow.Position()))
	if left, _ := filepath.Glob(filepath.Join(cfg.Dir, "*"+segmentExt)); left != nil {
		t.Errorf("spent files remain: %v", left)
	}
	check(t, s.Close())

	s = open(t, cfg)
	large := bytes.Repeat(line(strings.Repeat("y", 400_000)), 5)
	check(t, s.Append(t.Context(), large))
	if got := readAll(t, s.consumers["slow"]); !bytes.Equal(got, large) {
		t.Errorf("an emptied spool gave %d of %d bytes", len(got), len(large))
	}
}

// filled returns the file of a spool that holds each of lines as a record.
func filled(t testing.TB, lines ...[]byte) []byte {
	s := open(t, Config{Dir: t.TempDir()})
	for _, l := range lines {
		check(t, s.Append(t.Context(), l))
	}
	content, err := os.ReadFile(segmentPath(s.cfg.Dir, 0))
	check(t, err)
	return content
}

func dirWith(t *testing.T, content []byte) Config {
	dir := t.TempDir()
	check(t, os.WriteFile(segmentPath(dir, 0), content, 0o600))
	return Config{Dir: dir}
}

func TestTornWritesLoseNothingEarlier(t *testing.T) {
	a, b, c := line("a"), line("b"), line("c")
	whole := filled(t, a, b)
	endOfA := len(fileHeader) + recordHeader + len(a)
	for _, size := range []int{0, 5, len(fileHeader), len(fileHeader) + 3, endOfA - 1, endOfA, endOfA + 4, endOfA + 40, len(whole) - 1} {
		for _, zeros := range []int{0, 4096} {
			if zeros > 0 && size < len(fileHeader) {
				size = 0
			}
			s := open(t, dirWith(t, slices.Concat(whole[:size], make([]byte, zeros))))
			check(t, s.Append(t.Context(), c))
			want := c
			if size >= endOfA {
				want = slices.Concat(a, c)
			}
			if got := readAll(t, s.consumers["archive"]); !bytes.Equal(got, want) || s.Stats().Damaged != 0 {
				t.Errorf("cut at %d, then %d zeros: got %s", size, zeros, got)
			}
		}
	}
}

func TestDamageCostsOneRecordAndIsCounted(t *testing.T) {
	a, b, c := line("a"), line("b"), line("c")
	for _, offset := range []int{0, 2, 6, 50} {
		content := filled(t, a, b, c)
		content[len(fileHeader)+recordHeader+len(a)+offset] ^= 1
		s := open(t, dirWith(t, content))
		if got := readAll(t, s.consumers["archive"]); !bytes.Equal(got, slices.Concat(a, c)) || s.Stats().Damaged != int64(recordHeader+len(b)) {
			t.Errorf("byte %d: got %s and %+v", offset, got, s.Stats())
		}
	}
}

func FuzzRecovery(f *testing.F) {
	f.Add(filled(f, line("a"), line("b"))[len(fileHeader):])
	f.Fuzz(func(t *testing.T, records []byte) {
		s, last := open(t, dirWith(t, append([]byte(fileHeader), records...))), line("z")
		check(t, s.Append(t.Context(), last))
		if got := readAll(t, s.consumers["archive"]); !bytes.HasSuffix(got, last) {
			t.Errorf("got %q", got)
		}
	})
}

func TestOpenRefusals(t *testing.T) {
	if _, err := Open(open(t, Config{Dir: t.TempDir()}).cfg); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("a second opening: %v", err)
	}
	if _, err := Open(dirWith(t, []byte("scrub spool 002\n"))); err == nil || !strings.Contains(err.Error(), "format") {
		t.Errorf("a later format: %v", err)
	}
}

func TestAFullDiskIsRetryable(t *testing.T) {
	s := open(t, Config{Dir: t.TempDir()})
	path := segmentPath(s.cfg.Dir, 0)
	if _, err := os.Stat("/dev/full"); err != nil || os.Symlink("/dev/full", path) != nil {
		t.Skip("needs /dev/full")
	}
	l := line("a")
	if err := s.Append(t.Context(), l); !errors.Is(err, ErrFull) {
		t.Fatalf("got %v", err)
	}
	check(t, os.Remove(path))
	check(t, s.Append(t.Context(), l))
	if got := readAll(t, s.consumers["archive"]); !bytes.Equal(got, l) {
		t.Errorf("got %s", got)
	}
}

func TestUploadsHappenOnFlushAgeAndStop(t *testing.T) {
	s, a := open(t, Config{Dir: t.TempDir()}), archive.New(t.TempDir())
	u, stop := upload(t, s, a, time.Hour)
	check(t, u.Flush(t.Context()))
	for i := range 20 {
		check(t, s.Append(t.Context(), line(fmt.Sprint(i))))
	}
	check(t, u.Flush(t.Context()))
	if got, sum := archived(t, a); len(got) != 20 || sum.Files > 2 { // 2 at midnight
		t.Errorf("after Flush: %+v", sum)
	}
	check(t, s.Append(t.Context(), line("at stop")))
	check(t, stop())
	if got, _ := archived(t, a); got["at stop"] != 1 {
		t.Error("stopping left an event behind")
	}
	u, _ = upload(t, s, a, time.Millisecond)
	check(t, s.Append(t.Context(), line("aged")))
	check(t, u.from.await(t.Context(), s.position()))
	if got, _ := archived(t, a); got["aged"] != 1 {
		t.Error("an old batch was not stored")
	}
}

func TestUploaderCatchesUpAfterAnOutage(t *testing.T) {
	var up atomic.Bool
	a := archive.New(blobtest.FakeS3(t, func(s3 http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if up.Load() {
				s3.ServeHTTP(w, r)
			} else {
				w.WriteHeader(http.StatusForbidden)
			}
		})
	}))
	s := open(t, Config{Dir: t.TempDir(), MaxBytes: 5000})
	u, _ := upload(t, s, a, time.Hour)
	n := 0
	for s.Append(t.Context(), line(fmt.Sprint(n))) == nil {
		n++
	}
	for u.Err() == nil {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		if u.Flush(ctx) == nil {
			t.Fatal("Flush succeeded during the outage")
		}
		cancel()
	}
	up.Store(true)
	check(t, u.Flush(t.Context()))
	check(t, s.Append(t.Context(), line("room again")))
	if got, sum := archived(t, a); len(got) != n || sum.Repeats != 0 {
		t.Errorf("%d of %d events: %+v", len(got), n, sum)
	}
}

const victimEnv = "SPOOL_TEST_VICTIM"

// victim appends and uploads until it is killed, printing what was acknowledged.
func victim(t *testing.T, dir string) {
	s := open(t, Config{Dir: filepath.Join(dir, "spool"), MaxBytes: 256 << 10})
	upload(t, s, archive.New(filepath.Join(dir, "archive")), 5*time.Millisecond)
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for range 1_000_000 {
				if name := ids.Next().String(); s.Append(t.Context(), line(name)) == nil {
					fmt.Println("acked", name)
				}
			}
		})
	}
	wg.Wait()
}

func TestAcknowledgedEventsSurviveKill(t *testing.T) {
	if dir := os.Getenv(victimEnv); dir != "" {
		victim(t, dir)
		return
	}
	dir := t.TempDir()
	var acked []string
	for round := range 8 {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), victimEnv+"="+dir)
		out, err := cmd.StdoutPipe()
		check(t, err)
		check(t, cmd.Start())
		enough := len(acked) + 1 + round*round*17
		for lines := bufio.NewScanner(out); lines.Scan(); {
			name, ok := strings.CutPrefix(lines.Text(), "acked ")
			if !ok {
				t.Fatal(lines.Text())
			}
			if acked = append(acked, name); len(acked) == enough {
				check(t, cmd.Process.Kill())
			}
		}
		if err := cmd.Wait(); err == nil || len(acked) < enough {
			t.Fatalf("round %d ended by itself: %v", round, err)
		}
	}
	s, a := open(t, Config{Dir: filepath.Join(dir, "spool")}), archive.New(filepath.Join(dir, "archive"))
	u, _ := upload(t, s, a, 0)
	check(t, u.Flush(t.Context()))
	got, sum := archived(t, a)
	for _, name := range acked {
		if got[name] != 1 {
			t.Fatalf("%s was acknowledged, and comes out %d times", name, got[name])
		}
	}
	t.Logf("%d acknowledged; %+v", len(acked), sum)
}
