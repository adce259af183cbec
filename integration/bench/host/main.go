// Command host measures what the SDK costs a service for each event and each call, beside its peers.
//
// Scrub is measured through its public API, with real queries leased by a real control plane, and with
// no CPU limit and ample memory, so that no event is sampled or dropped. A case fails unless its answer is complete and counts
// every event. Contestants take turns in short rounds, and each figure is a median.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/integration/bench/rig"
	"github.com/scrub/scrub/internal/stack"
)

// loop does the work n times.
type loop func(n int)

type peer struct {
	name string
	loop loop
}

// match is Scrub against its peers on one piece of work.
type match struct {
	name string
	// target is the least ratio to the fastest peer, or 0 if there is none.
	target float64
	// queries are leased during the match.
	queries []string
	// events is the length of a round. Rows must fit the host's memory, or dropping them would be timed.
	events int
	scrub  loop
	peers  []peer
}

const rounds = 31

func main() {
	only := flag.String("run", "", "run only the cases whose names match this regular expression")
	profile := flag.String("cpuprofile", "", "write a CPU profile to this file")
	flag.Parse()
	if err := run(*only, *profile); err != nil {
		log.Fatal(err)
	}
}

func run(only, profile string) error {
	pattern, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	r, err := rig.Start(stack.Config{})
	if err != nil {
		return err
	}
	defer r.Close()
	host, err := hostsdk.Start(hostsdk.Config{Service: "bench", Addr: r.Addr, CPUShare: 1, MaxBytes: 128 << 20, GRPCServices: []string{"grpc.testing"}})
	if err != nil {
		return err
	}
	defer host.Close()
	if profile != "" {
		file, err := os.Create(profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}

	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer out.Flush()
	fmt.Fprintln(out, "Work\tScrub, ns\tAllocations\tPeer\tPeer, ns\tRatio\tTarget")
	for _, m := range slices.Concat(logMatches(host), interceptorMatches(host), otherMatches(host)) {
		if !pattern.MatchString(m.name) {
			continue
		}
		times, allocations, err := m.play(r, host)
		if err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
		m.print(out, times, allocations)
	}
	return nil
}

// play returns the nanoseconds for each event of Scrub and then of each peer, and Scrub's allocations.
func (m match) play(r *rig.Rig, host *hostsdk.Host) (medians []float64, allocations uint64, err error) {
	var ids []string
	for _, sql := range m.queries {
		id, err := r.Lease(sql+" FOR 10m", host)
		if err != nil {
			return nil, 0, err
		}
		ids = append(ids, id)
	}
	events := cmp.Or(m.events, 400_000)
	times := make([][]float64, 1+len(m.peers))
	var counts []uint64
	for range rounds {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		times[0] = append(times[0], timeOf(m.scrub, events))
		runtime.ReadMemStats(&after)
		counts = append(counts, (after.Mallocs-before.Mallocs)/uint64(events))
		// Shipping what was logged must not take a peer's time.
		if err := rig.Until(func() error { return busy(host) }); err != nil {
			return nil, 0, err
		}
		for i, p := range m.peers {
			times[i+1] = append(times[i+1], timeOf(p.loop, min(events, 50_000)))
		}
	}
	for _, id := range ids {
		counted, err := r.Finish(id)
		if err != nil {
			return nil, 0, err
		}
		if counted.GetSeen() != uint64(rounds*events) {
			return nil, 0, fmt.Errorf("%d events were logged, but the counts are %v", rounds*events, counted)
		}
	}
	for _, t := range times {
		medians = append(medians, median(t))
	}
	return medians, median(counts), nil
}

func busy(host *hostsdk.Host) error {
	if host.Status().Bytes > 2<<20 {
		return errors.New("the host's batches are not being taken")
	}
	return nil
}

func timeOf(l loop, n int) float64 {
	began := time.Now()
	l(n)
	return float64(time.Since(began)) / float64(n)
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

func (m match) print(out *tabwriter.Writer, times []float64, allocations uint64) {
	head := fmt.Sprintf("%s\t%.1f\t%d", m.name, times[0], allocations)
	for i, p := range m.peers {
		ratio, verdict := times[i+1]/times[0], ""
		if m.target > 0 && times[i+1] == slices.Min(times[1:]) {
			if verdict = fmt.Sprintf("%gx, met", m.target); ratio < m.target {
				verdict = fmt.Sprintf("%gx, MISSED", m.target)
			}
		}
		fmt.Fprintf(out, "%s\t%s\t%.1f\t%.1fx\t%s\n", head, p.name, times[i+1], ratio, verdict)
		head = "\t\t"
	}
}
