package main

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/scrub/scrub/cmd/scrub/internal/render"
	"github.com/scrub/scrub/internal/textout"
	"github.com/scrub/scrub/replay"
)

// startReplayBar keeps a line of progress on out, if that is a terminal. The
// function returned erases it for good, and may be called again.
func startReplayBar(out *output, progress *replay.Progress) (stop func()) {
	if out.width() == 0 {
		return func() {}
	}
	const (
		eraseRest = "\x1b[K"
		period    = 100 * time.Millisecond
	)
	done := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		bar := replayBar{progress: progress, since: time.Now()}
		ticker := time.NewTicker(period)
		defer ticker.Stop()
		for {
			select {
			case <-done:
				fmt.Fprint(out, "\r"+eraseRest)
				return
			case now := <-ticker.C:
				fmt.Fprint(out, "\r"+textout.Truncate(bar.line(now), out.width()-1)+eraseRest)
			}
		}
	})
	return sync.OnceFunc(func() {
		close(done)
		drawing.Wait()
	})
}

// replayBar words the progress of reading, and then of sending.
type replayBar struct {
	progress *replay.Progress
	sending  bool
	// The stage began, or was first seen, at since, with this many requests sent.
	since time.Time
	sent  int64
}

func (b *replayBar) line(now time.Time) string {
	p := b.progress
	planned, sent := p.Planned.Load(), p.Sent.Load()
	if planned > 0 && !b.sending {
		b.sending, b.since, b.sent = true, now, sent
	}
	elapsed := now.Sub(b.since)
	if !b.sending {
		records, done, total := p.Reading.Records.Load(), p.Reading.BytesDone.Load(), p.Reading.Bytes.Load()
		return fmt.Sprintf("Reading %s%s records%s%s", gauge(done, total), humanize.Comma(records),
			perSecond(records, elapsed), timeLeft(done, total-done, elapsed))
	}
	return fmt.Sprintf("Sending %s%s of %s · %s failed%s%s", gauge(sent, planned), humanize.Comma(sent), humanize.Comma(planned),
		humanize.Comma(p.Failed.Load()), perSecond(sent-b.sent, elapsed), timeLeft(sent-b.sent, planned-sent, elapsed))
}

// gauge is empty if the total is unknown, as that of standard input is.
func gauge(done, total int64) string {
	const cells = 16
	if total <= 0 {
		return ""
	}
	full := int(min(done, total) * cells / total)
	return strings.Repeat("█", full) + strings.Repeat("░", cells-full) + " "
}

func perSecond(n int64, elapsed time.Duration) string {
	if n == 0 || elapsed <= 0 {
		return ""
	}
	return " · " + humanize.Comma(int64(float64(n)/elapsed.Seconds()+0.5)) + "/s"
}

func timeLeft(done, rest int64, elapsed time.Duration) string {
	if done == 0 || rest <= 0 {
		return ""
	}
	return " · " + render.Span(time.Duration(float64(elapsed)*float64(rest)/float64(done))) + " left"
}
