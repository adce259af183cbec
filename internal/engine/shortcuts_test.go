package engine_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/scrub/scrub/internal/bind/raw"
	"github.com/scrub/scrub/internal/engine"
)

func randomText(random *rand.Rand, pieces []string, most int) string {
	var text strings.Builder
	for range random.IntN(most + 1) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

// Keys are packed up to 16 bytes, so these differ by length, by a trailing zero, and on both sides of that.
func TestGroupsAgreeWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	events, counts := make([]event, 20_000), map[string]int{}
	for i := range events {
		e := event{S: strings.Repeat("a", random.IntN(19)) + randomText(random, []string{"a", "b", "\x00"}, 3), U: uint64(random.Int64N(3) - 1)}
		events[i] = e
		counts[fmt.Sprint(e.S, " | ", e.U)]++
	}
	var want []string
	for key, n := range counts {
		want = append(want, fmt.Sprint(key, " | ", n))
	}
	slices.Sort(want)
	for _, key := range []string{"s", "s || ''"} {
		got := compile(t, `SELECT `+key+`, u, count(*) FROM e GROUP BY 1, 2`).answer(t, engine.Limits{}, events)
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("by %s there are %d groups, want %d, or their counts differ", key, len(got), len(want))
		}
	}
}

// A screen may rule an event out by a pattern's literal text. That must never change the filter's outcome.
func TestPatternsAgreeWithRegexp(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	check := func(condition string, oracle *regexp.Regexp) {
		q := compile(t, `SELECT i FROM e WHERE `+condition)
		for range 30 {
			e := event{S: randomText(random, []string{"a", "b", "ab", "A", "é", "\xff"}, 5)}
			if got, err := q.Passes(&engine.Frame{Event: raw.To(&e)}); err != nil || got != oracle.MatchString(e.S) {
				t.Errorf("%s is %v, %v for %q", condition, got, err, e.S)
			}
		}
	}
	for range 400 {
		pattern := randomText(random, []string{"a", "b", "é", "(ab)", "(?i)", "*", "+", "?", "|", "{0,2}", "^", "$", ".", `\x{FFFD}`}, 5)
		if oracle, err := regexp.Compile(pattern); err == nil {
			check(`s ~ '`+pattern+`'`, oracle)
		}
		pattern = randomText(random, []string{"a", "b", "é", "%", "_"}, 5)
		check(`s LIKE '`+pattern+`'`, regexp.MustCompile("^"+strings.NewReplacer("%", ".*", "_", ".").Replace(pattern)+"$"))
	}
}

// A table counts its room when it grows, so it may be over its limit with that room still empty.
func TestATableFillsTheRoomThatItHasPaidFor(t *testing.T) {
	q, events := compile(t, `SELECT i, count(*) FROM e GROUP BY 1`), make([]event, 1024)
	for i := range events {
		events[i].I = int64(i)
	}
	half, _ := engine.NewTable(q.plan, engine.Limits{})
	if err := half.Merge(q.gather(engine.Stratum{}, events[:513])[0].Data); err != nil {
		t.Fatal(err)
	}
	if got := q.answer(t, engine.Limits{Bytes: half.Bytes()}, events); len(got) != len(events) {
		t.Errorf("%d groups make %d rows in the memory that 513 took", len(events), len(got))
	}
}
