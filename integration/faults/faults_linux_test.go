package faults

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scrub/scrub/integration/testenv"
)

var (
	faultCount = flag.Int("faults", 0, "inject this many faults, drawn at random, in place of one of each kind")
	seed       = flag.Uint64("seed", 1, "decides the faults, their order, their victims and their lengths")
)

// hostsCommand, as the first argument, makes the test binary a process of hosts.
const hostsCommand = "hosts"

func TestMain(m *testing.M) {
	var err error
	if len(os.Args) == 4 && os.Args[1] == hostsCommand {
		err = runHosts(os.Args[2], os.Args[3])
	} else if buildDir, err = os.MkdirTemp("", "scrub-faults-"); err == nil {
		defer os.RemoveAll(buildDir)
		_ = flag.Set("test.parallel", "4") // The deployments mostly wait. The command line can still override this.
		m.Run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// TestWorkResumesAfterAFault is the suite. After each fault it waits for work to resume, and at the end
// it checks the other guarantees over the whole run.
func TestWorkResumesAfterAFault(t *testing.T) {
	t.Parallel()
	for i, name := range []string{"single", "cluster"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := name == "cluster"
			w := newWorld(t, *seed*2+uint64(i), cluster)
			w.populate(w.newCollector(""), w.newCollector(""))
			rounds := w.shortRun(cluster)
			if *faultCount > 0 {
				rounds = w.longRun(cluster, (*faultCount+i)/2)
			}
			for _, r := range rounds {
				w.suffer(r)
			}
			w.finish().verify(t, len(rounds))
		})
	}
}

// round is one fault, or two at once.
type round struct {
	faults []fault
	length time.Duration
}

// suffer heals in the reverse order, so that a server is restarted only once its stores are back.
func (w *world) suffer(r round) {
	began := time.Now()
	var heals []func()
	for _, f := range r.faults {
		w.t.Logf("%s %s, for %v", clockTime(time.Now().UnixNano()), f.name, r.length)
		heals = append(heals, f.inject(w))
	}
	time.Sleep(r.length)
	for _, heal := range slices.Backward(heals) {
		heal()
	}
	w.awaitRecovery()
	w.t.Logf("    work had resumed %v after that began", time.Since(began).Round(100*time.Millisecond))
}

func (w *world) shuffled(faults []fault) []fault {
	faults = slices.Clone(faults)
	w.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	return faults
}

func (w *world) between(least, most time.Duration) time.Duration {
	return (least + time.Duration(w.random.Int64N(int64(most-least)))).Round(time.Millisecond)
}

// shortRun shares every kind of fault between the two worlds, two at a time where it can.
func (w *world) shortRun(cluster bool) (rounds []round) {
	ours, others := processFaults[:len(processFaults)/2], slices.Concat(etcdFaults, redisFaults)
	if cluster {
		ours, others = processFaults[len(ours):], slices.Concat(linkFaults, clusterFaults)
	}
	ours = w.shuffled(ours)
	for i, other := range w.shuffled(others) {
		rounds = append(rounds, round{slices.Concat(ours[min(i, len(ours)):min(i+1, len(ours))], []fault{other}), w.between(time.Second, 2500*time.Millisecond)})
	}
	return rounds
}

// longRun draws n faults. Some outlast the grace of a window and a server's lease in etcd.
func (w *world) longRun(cluster bool, n int) (rounds []round) {
	others := slices.Concat(linkFaults, etcdFaults, redisFaults)
	if cluster {
		others = slices.Concat(others, clusterFaults, clusterFaults)
	}
	for n > 0 {
		r := round{[]fault{pick(w, processFaults), pick(w, others)}, w.between(200*time.Millisecond, 4*time.Second)}
		if w.random.IntN(2) == 0 || n == 1 {
			r.faults = []fault{pick(w, slices.Concat(processFaults, others))}
		}
		if w.random.IntN(6) == 0 {
			r.length = w.between(6*time.Second, 14*time.Second)
		}
		rounds, n = append(rounds, r), n-len(r.faults)
	}
	return rounds
}

// verify fails the test on any breach, and on a run too thin to have shown one.
func (e *evidence) verify(t *testing.T, rounds int) {
	for guarantee, breaches := range e.breaches() {
		t.Errorf("guarantee %s: %d breaches, such as\n%s", guarantee, len(breaches), strings.Join(breaches[:min(len(breaches), 10)], "\n"))
	}
	var complete, incomplete, ticks int
	for _, r := range e.results {
		for _, a := range r.latest() {
			if !a.verdict.GetComplete() {
				incomplete++
				continue
			}
			complete++
			for _, tally := range a.tallies {
				ticks += int(tally.n)
			}
		}
	}
	t.Logf("%d queries, and %d refused; %d incomplete answers, and %d complete that hold %d events; %d events archived",
		len(e.results), len(e.refusals), incomplete, complete, ticks, len(e.archived))
	if complete <= rounds || ticks < 100*rounds || len(e.archived) < 10*rounds || !e.heardPublic.Load() {
		t.Errorf("too little got through in %d rounds to prove anything (events were seen on the wire: %v)", rounds, e.heardPublic.Load())
	}
}

func TestTheCheckersFailWithoutDeduplication(t *testing.T) {
	t.Parallel()
	w := newWorld(t, *seed, false)
	w.env = []string{"SABOTAGE=dedup"}
	w.populate(w.newCollector(""))
	// On a busy machine a round may pass in which nothing is stored, and so nothing is repeated.
	testenv.Eventually(t, "the checkers to object", func() error {
		w.suffer(round{[]fault{{"lose acknowledgements", loseAcknowledgements}}, 2 * time.Second})
		breaches := w.evidence().breaches()
		for _, guarantee := range []string{exactness, deduplication} {
			if len(breaches[guarantee]) == 0 {
				return fmt.Errorf("that of guarantee %s sees nothing wrong", guarantee)
			}
			t.Logf("guarantee %s: %d breaches, such as: %s", guarantee, len(breaches[guarantee]), breaches[guarantee][0])
		}
		return nil
	})
}
