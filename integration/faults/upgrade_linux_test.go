package faults

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scrub/scrub/integration/testenv"
)

func TestReplacingEveryServerLeavesEveryWindowComplete(t *testing.T) {
	t.Parallel()
	w, shared := newWorld(t, *seed, false), testenv.FreeAddr(t)
	// With this many hosts, chance will not leave a collector without any.
	w.hostProcesses = 8
	w.populate(w.newCollector(shared))
	w.addCollector(shared)

	for _, next := range []string{shared, ""} {
		old := w.collectors[0]
		w.collectors = w.collectors[1:]
		w.terminate(old.name, old.Process)
		w.awaitRecovery()
		w.addCollector(next)
	}
	for i, plane := range w.planes {
		w.balancer.SetTargets(w.planes[1-i].front.Addr)
		w.terminate(plane.name, plane.Process)
		// The hosts are on the move, and this query must not go without them.
		w.askers.ask(t.Context(), w.askers.planes[1-i], lanes[0], 2*time.Second)
		plane.start()
		w.awaitRecovery()
	}

	e := w.finish()
	e.verify(t, 6)
	busy := overloaded(t)
	for _, r := range e.results {
		answers := r.latest()
		if !r.query.GetAggregated() {
			answers = []answer{r.rowsAsAnswer()}
		}
		for _, a := range answers {
			switch listed := int(a.verdict.GetHosts()) == len(e.ledger); {
			case listed && a.verdict.GetComplete(), e.excuses(a):
			case listed && busy:
				t.Logf("the machine is too busy to judge query %s, %v: %v", r.query.GetId(), a.period, a.verdict.GetReasons())
			default:
				t.Errorf("query %s, %v: %v", r.query.GetId(), a.period, a.verdict)
			}
		}
	}
}

var hostsGauge = regexp.MustCompile(`(?m)^scrub_collector_hosts [1-9]`)

// addCollector starts a collector, and waits until hosts have spread onto it without leaving the others.
func (w *world) addCollector(shared string) {
	w.collectors = append(w.collectors, w.newCollector(shared).start())
	for _, c := range w.collectors {
		testenv.Eventually(w.t, c.name+" to have hosts", func() error {
			metrics, err := c.get("/metrics")
			if err == nil && !hostsGauge.MatchString(metrics) {
				return fmt.Errorf("its metrics are\n%s", metrics)
			}
			return err
		})
	}
	w.awaitRecovery()
}

// overloaded reports whether processes have lately queued so long for a core that hosts may take over a
// second to start a query. Its answer is then rightly incomplete, whatever is done to the servers.
func overloaded(t *testing.T) bool {
	var load float64
	text, err := os.ReadFile("/proc/loadavg")
	if err == nil {
		_, err = fmt.Sscan(string(text), &load)
	}
	if err != nil {
		t.Fatal(err)
	}
	return load > 5*float64(runtime.NumCPU())
}

// excuses reports whether an answer fell short because the machine starved the processes.
func (e *evidence) excuses(a answer) bool {
	return strings.Contains(a.verdict.String(), "stalled across") || slices.ContainsFunc(e.stalls, func(stall period) bool {
		return stall.overlaps(a.widen(5*time.Second)) && stall.to-stall.from > int64(200*time.Millisecond)
	})
}
