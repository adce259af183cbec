package window

import (
	"testing"
	"time"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func TestWindowsStopWaitingForAHostThatHasVanished(t *testing.T) {
	s := newStory(t, "a", "gone")
	s.query.Deadline = at(60_000)
	s.batch("gone", 520, 1000)
	s.batch("a", 520, 1000)
	s.step(1001, "final 500-1000 ok/2")
	for ms := 1000; ms < 11_000; ms += 1000 {
		s.batch("a", ms, ms+1000)
	}
	const lacks = "lacks gone: stopped reporting"
	s.step(10_999, lacks, lacks, lacks, lacks)
	s.step(11_000, lacks, lacks, lacks, lacks, lacks, "final 10000-11000 "+lacks)

	// Those who do report are still waited for.
	s.step(12_001)
	s.batch("a", 11_000, 12_000)
	s.step(12_002, "final 11000-12000 "+lacks)

	// So is everyone, when the silence may be the servers' doing.
	s.batch("a", 12_000, 13_000)
	s.merger.Hold(time.Unix(0, at(13_000)))
	s.step(13_001)

	s.batch("gone", 1000, 2000)
	s.step(13_002, "revised 1000-2000 ok/2", "final 12000-13000 "+lacks)
}

func TestAHostThatHearsLateOfACancellationCompletesTheAnswer(t *testing.T) {
	s := newStory(t, "a")
	s.query.State, s.query.Stopped = scrubv1.QueryState_QUERY_STATE_CANCELLED, at(600)
	s.step(5600, "final 500-600 lacks a", "end lacks a")
	s.batch("a", 520, 700)
	s.batch("a", 700, 800, last)
	s.step(5700, "revised 500-800 ok/1", "end ok/1")
}
