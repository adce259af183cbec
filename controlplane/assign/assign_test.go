package assign_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/scrub/scrub/controlplane/assign"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func query(id, stream string, deadline int64) *scrubv1.QueryRecord {
	return &scrubv1.QueryRecord{Id: id, Plan: &scrubv1.Plan{Stream: stream}, Deadline: deadline}
}

func record(streams ...string) *scrubv1.HostRecord {
	r := &scrubv1.HostRecord{Info: &scrubv1.HostInfo{}, Streams: map[string]string{}}
	for _, name := range streams {
		r.Streams[name] = "hash"
	}
	return r
}

func TestTheLifeOfAStream(t *testing.T) {
	var h assign.Host
	next := func(want string, now int64, queries ...*scrubv1.QueryRecord) {
		t.Helper()
		set, ok := h.Next(queries, time.Unix(0, now))
		got := []string{map[bool]string{true: "changed", false: "same"}[set.Changed]}
		if !ok {
			got[0] = "wait"
		}
		for _, lease := range set.Leases {
			got = append(got, fmt.Sprintf("%s:%d%s", lease.GetQueryId(), lease.GetDeadline(), map[bool]string{true: "+plan"}[lease.GetPlan() != nil]))
		}
		if strings.Join(got, " ") != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	a, b, c := query("a", "bids", 100), query("b", "bids", 200), query("c", "wins", 200)
	h.SetRecord(record("bids"))

	next("wait", 1, a, c) // Leaving a out could stop it on a host that has reattached.
	h.Enrol("a")
	if !h.Unsent(a) || h.Answer("a") {
		t.Error("a query that is only enrolled counts as sent")
	}
	next("changed a:100+plan", 2, a, c)
	next("same a:100", 3, a, b, c) // A roster that cannot be written holds up no renewal.
	h.Enrol("b")
	next("changed a:100 b:200+plan", 4, a, b, c)
	if !h.Answer("a") || h.Unanswered(a) || !h.Unanswered(b) || h.Unanswered(c) {
		t.Error("the verdicts are confused")
	}
	next("changed b:200", 100, a, b, c)
	next("changed a:150+plan b:200", 101, query("a", "bids", 150), b, c)
	next("changed b:300", 102, query("b", "bids", 300), c)

	h.SetRecord(record("bids", "wins"))
	if !h.Wants(c, time.Unix(0, 103)) || h.Wants(b, time.Unix(0, 103)) {
		t.Error("a new stream should bring its query, and only that")
	}
}

func TestADrawRoundsUpAndIsFair(t *testing.T) {
	fleet := []*scrubv1.HostRecord{record("other")}
	for i := range 100 {
		fleet = append(fleet, record("bids"))
		fleet[i+1].Info.Incarnation = fmt.Sprint(i)
	}
	random, times := rand.New(rand.NewPCG(1, 1)), make([]int, len(fleet))
	for range 500 {
		for want, sample := range map[uint32]*scrubv1.HostSample{7: {Share: 0.07}, 1: {Share: 1e-15}, 13: {Share: 0.121}, 100: {Count: 500}} {
			q := query("q", "bids", 1)
			q.Plan.Sampling = &scrubv1.Sampling{Hosts: sample}
			if assign.Draw(q, fleet, random.Shuffle); sample.GetChosen() != want || sample.GetPopulation() != 100 {
				t.Fatalf("drew %v, want %d", sample, want)
			}
			for i, host := range fleet {
				if want == 13 && assign.Chooses(q, host) {
					times[i]++
				}
			}
		}
	}
	// Each is expected 65 times, give or take 7.5.
	for i, n := range times {
		if i == 0 && n != 0 || i > 0 && (n < 15 || n > 125) {
			t.Errorf("host %d was drawn %d times", i, n)
		}
	}
}

func TestEveryHostIsToldToPassRequestIDsOn(t *testing.T) {
	var h assign.Host
	h.SetRecord(record("bids"))
	h.Next(nil, time.Unix(0, 1))
	q := query("q", "wins", 100)
	q.Plan.Inputs = []*scrubv1.Input{{Path: []string{"_request_id"}}}
	for _, now := range []int64{99, 100} {
		if set, _ := h.Next([]*scrubv1.QueryRecord{q}, time.Unix(0, now)); !set.Changed || set.RequestIDs != (now == 99) {
			t.Errorf("at %d the set is %+v", now, set)
		}
	}
}
