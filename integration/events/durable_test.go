package events

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/integration/testenv"
)

// The CLI, the SDK and an HTTP sender all count up while their collector is killed again and again, for
// part of the time with S3 down.
func TestAcknowledgedEventsSurviveKillsAndAnS3Outage(t *testing.T) {
	s3 := testenv.MinIO(t)
	s := newFleet(t, 1, s3.Bucket+"/events")[0]
	host := s.host(t, hostsdk.Config{})
	cmd := scrub(t, "publish", "cli", "--addr", s.control)
	pipe, err := cmd.StdinPipe()
	check(t, err)
	importing := start(t, cmd)
	// It refuses to begin if there is no collector, and reads only after that. This is more than a pipe holds.
	if _, err := pipe.Write([]byte(strings.Repeat("\n", 256<<10))); err != nil {
		importing.finish(t, 0)
	}

	var (
		senders        errgroup.Group
		done           atomic.Bool
		cli, sdk, http atomic.Int64
	)
	send := func(sent *atomic.Int64, next func(n int64) (bool, error)) {
		senders.Go(func() error {
			for !done.Load() && t.Context().Err() == nil {
				ok, err := next(sent.Load())
				if err != nil {
					return err
				}
				if !ok || sent.Add(1)%20 == 0 {
					time.Sleep(time.Millisecond)
				}
			}
			return nil
		})
	}
	send(&cli, func(n int64) (bool, error) {
		if _, err := fmt.Fprintln(pipe, n); err != nil {
			return false, fmt.Errorf("%w; scrub publish said: %s", err, &importing.stderr)
		}
		return true, nil
	})
	send(&sdk, func(n int64) (bool, error) {
		if err := host.Publish(t.Context(), "sdk", n); !errors.Is(err, hostsdk.ErrFull) {
			return true, err
		}
		return false, nil
	})
	send(&http, func(n int64) (bool, error) { return accepted(s.post(fmt.Sprintf(`{"key":"http","data":%d}`, n))), nil })
	for round := range 4 {
		awaitRise(t, &http, 40)
		check(t, host.Flush(t.Context()))
		awaitRise(t, &http, 5)
		if s.Kill(); round == 1 {
			s3.Kill()
		}
		s.start(t)
	}
	s3.Restart(t)
	done.Store(true)
	check(t, errors.Join(senders.Wait(), pipe.Close(), host.Flush(t.Context())))
	importing.finish(t, 0, fmt.Sprint("published ", cli.Load()), "waiting for", "resumed")
	s.stop(t)

	got := tally(s.cat(t))
	for key, sent := range map[string]int64{"cli": cli.Load(), "sdk": sdk.Load(), "http": http.Load()} {
		for n := range sent {
			if times := got[fmt.Sprint(key, " ", n)]; times == 0 || times > 1 && key != "http" {
				t.Fatalf("event %d of %d from %s was acknowledged, and comes out %d times", n, sent, key, times)
			}
		}
	}
}

func accepted(status int, _ string) bool { return status == http.StatusOK }

func awaitRise(t *testing.T, n *atomic.Int64, by int64) {
	goal := n.Load() + by
	testenv.Eventually(t, "senders to get on", func() error {
		if n.Load() < goal {
			return fmt.Errorf("%d of %d", n.Load(), goal)
		}
		return nil
	})
}

func TestAFullSpoolRefusesAndQueriesGoOn(t *testing.T) {
	t.Parallel()
	// The spool cannot drain, since nothing listens where the broker should be.
	s := newServer(t, "dev", "", "--amqp", "amqp://"+testenv.FreeAddr(t), "--max-spool-bytes", "1MiB")
	large := fmt.Sprintf(`{"key":"large","data":%q}`, strings.Repeat("x", 900<<10))
	s.mustPost(t, large)
	if status, answer := s.post(large); status != http.StatusServiceUnavailable || !strings.Contains(answer, "full") {
		t.Fatal(status, answer)
	}
	importing := start(t, s.client(t, large, "publish", "cli"))
	importing.stderr.await(t, "the spool is full")

	host := s.host(t, hostsdk.Config{MaxBytes: 1 << 20})
	type sale struct{ Item string }
	sales := hostsdk.NewStream[sale](host, "sale")
	testenv.Eventually(t, "the host's queue to fill", func() error {
		if err := host.Publish(t.Context(), "sdk", strings.Repeat("x", 20<<10)); !errors.Is(err, hostsdk.ErrFull) {
			return fmt.Errorf("Publish gave %w", err)
		}
		return nil
	})
	query := start(t, s.client(t, "", "query", "SELECT item FROM sale LIMIT 1"))
	testenv.Eventually(t, "a row", func() error {
		if sales.Log(t.Context(), &sale{"kettle"}); !strings.Contains(query.stdout.String(), "kettle") {
			return errors.New(query.stderr.String())
		}
		return nil
	})
	query.finish(t, 0)
	if err := host.Close(); err == nil || !strings.Contains(err.Error(), "no collector had acknowledged") {
		t.Errorf("Close gave %v", err)
	}
}
