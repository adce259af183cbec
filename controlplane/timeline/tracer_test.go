package timeline_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scrub/scrub/controlplane/timeline"
	"github.com/scrub/scrub/internal/engine"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// at is a time in these tests, which count in milliseconds.
func at(ms int) int64 { return (1_700_000_000_000 + int64(ms)) * int64(time.Millisecond) }

func host(name string) *scrubv1.HostInfo { return &scrubv1.HostInfo{Name: name, Incarnation: name} }

const key = 0b100

// scene is a trace of the hosts a and b, which began at 0, with one match at 10,000.
type scene struct {
	*timeline.Tracer
	now  int
	sent map[string]uint64
}

func newScene() *scene {
	s := &scene{timeline.New(1, 5*time.Second), 10_000, map[string]uint64{}}
	s.SetFleet([]*scrubv1.HostInfo{host("a"), host("b")}, nil, at(0))
	s.add("a", &scrubv1.TraceNote{News: &scrubv1.TraceNote_Match{Match: &scrubv1.TraceMatch{Key: key, At: at(s.now)}}})
	return s
}

func (s *scene) add(name string, note *scrubv1.TraceNote) {
	note.Host = host(name)
	s.Add(note, at(1e6), at(s.now))
}

// event adds a call of a gRPC stream, or a log line.
func (s *scene) event(name, stream, title string, from, to int) {
	s.sent[name]++
	s.add(name, &scrubv1.TraceNote{News: &scrubv1.TraceNote_Event{Event: &scrubv1.TraceEvent{
		Key: key, At: at(to), Stream: stream, Columns: map[string]*scrubv1.Value{
			"method": engine.String(title).Proto(), "message": engine.String(title).Proto(),
			"code": engine.String("OK").Proto(), "duration_ms": engine.Float(float64(to - from)).Proto(),
		},
	}}})
}

// play runs rounds until there is a timeline, or for a minute. b may change its answers, or keep them back.
func (s *scene) play(b func(*scrubv1.TraceAnswer) (send bool)) *scrubv1.Timeline {
	for ; s.now < 70_000; s.now += 100 {
		if round := s.Round(at(s.now)); round != nil {
			for _, name := range []string{"a", "b"} {
				answer := &scrubv1.TraceAnswer{Round: round.GetNumber(), At: at(s.now), Began: at(0), Events: s.sent[name], Serves: true}
				if name == "a" || b == nil || b(answer) {
					s.add(name, &scrubv1.TraceNote{News: &scrubv1.TraceNote_Answer{Answer: answer}})
				}
			}
		}
		if timelines := s.Finished(at(s.now)); len(timelines) > 0 {
			return timelines[0]
		}
	}
	return s.Rest()[0]
}

func TestVerdicts(t *testing.T) {
	type answer = *scrubv1.TraceAnswer
	for name, c := range map[string]struct {
		b    func(*scene, answer)
		want string
	}{
		"nothing amiss":       {func(*scene, answer) {}, ""},
		"forgot long before":  {func(_ *scene, a answer) { a.Forgot = at(5000) }, ""},
		"forgot just before":  {func(_ *scene, a answer) { a.Forgot = at(9500) }, "MaxBytes"},
		"forgot what it sent": {func(s *scene, a answer) { a.Forgot = at(s.now-2000) * int64(min(a.GetRound()-1, 1)) }, ""},
		"forgot in between":   {func(s *scene, a answer) { a.Forgot = at(s.now-1) * int64(min(a.GetRound()-1, 1)) }, "MaxBytes"},
		"lost a batch":        {func(_ *scene, a answer) { a.Events++ }, "did not arrive"},
		"thinned others":      {func(s *scene, a answer) { a.Thinning, a.Thinned = 2, at(s.now) }, ""},
		"thinned this":        {func(s *scene, a answer) { a.Thinning, a.Thinned = 3, at(s.now) }, "CPUShare"},
		"began late":          {func(_ *scene, a answer) { a.Began = at(9995) }, "only after the request"},
		"never ends":          {func(_ *scene, a answer) { a.Open = []uint64{key} }, "still running on b"},
		"is silent":           {func(_ *scene, a answer) { a.Round = 0 }, "did not answer"},
		"leaves": {func(s *scene, a answer) {
			a.Round = 0
			s.SetFleet([]*scrubv1.HostInfo{host("a")}, nil, at(s.now))
		}, "left before"},
		"has too many events": {func(s *scene, a answer) {
			for range 1000 {
				s.event("b", "log", "again", s.now, s.now)
			}
			a.Events = s.sent["b"]
		}, "more events than a trace holds"},
	} {
		s := newScene()
		s.event("a", "grpc.server", "Buy", 9990, 10_000)
		verdict := s.play(func(a answer) bool { c.b(s, a); return a.GetRound() != 0 }).GetCompleteness()
		whole := s.Verdict(&scrubv1.Completeness{}).GetComplete()
		if verdict.GetComplete() != (c.want == "") || whole != (c.want == "") || !strings.Contains(verdict.String(), c.want) {
			t.Errorf("a host that %s: got %v, want %q", name, verdict, c.want)
		}
	}
}

func TestARequestFromBeforeTheTraceDoesNotUseUpTheLimit(t *testing.T) {
	s := newScene()
	s.event("b", "grpc.client", "Charge", 9990, 10_000) // The call that b was serving had no id.
	early := s.play(func(a *scrubv1.TraceAnswer) bool { a.Began = at(9900); return true })
	if s.now < 70_000 || early.GetCompleteness().GetComplete() {
		t.Errorf("at %d came %v", s.now, early)
	}
}

func TestWaterfall(t *testing.T) {
	s := newScene()
	s.event("a", "grpc.server", "Buy", 9900, 10_000)
	s.event("a", "grpc.client", "Get", 9910, 9920)
	s.event("a", "grpc.client", "Get", 9930, 9950)
	// b's clock is 4 ms ahead.
	s.event("b", "grpc.server", "Get", 9936, 9952)
	s.event("b", "grpc.server", "Get", 9915, 9923)
	s.event("b", "log", "second", 9940, 9940)
	// A service that calls itself.
	s.event("a", "grpc.client", "Buy", 9960, 9980)
	s.event("a", "grpc.server", "Buy", 9961, 9979)
	s.event("a", "log", "inner", 9970, 9970)
	s.event("a", "log", "afterwards", 10_050, 10_050)
	result := s.play(nil)
	var got []string
	for _, e := range result.GetEvents() {
		got = append(got, fmt.Sprintf("%*s%s %s +%v", e.GetDepth(), "", e.GetHost(), e.GetTitle(), e.GetOffset().AsDuration()))
	}
	want := []string{
		"a Buy +0s",
		" a Get +10ms", "  b Get +12ms",
		" a Get +30ms", "  b Get +34ms", "   b second +38ms",
		" a Buy +60ms", "  a Buy +61ms", "   a inner +70ms",
		"a afterwards +150ms",
	}
	if !slices.Equal(got, want) || result.GetDuration().AsDuration() != 150*time.Millisecond {
		t.Errorf("got, in %v:\n%s", result.GetDuration().AsDuration(), strings.Join(got, "\n"))
	}
}
