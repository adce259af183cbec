package ingest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tinylib/msgp/msgp"
)

type (
	list = []any
	dict = map[string]any
)

func pack(values ...any) (b []byte) {
	for _, v := range values {
		var err error
		if raw, ok := v.(msgp.Raw); ok {
			b = append(b, raw...)
		} else if b, err = msgp.AppendIntf(b, v); err != nil {
			panic(err)
		}
	}
	return b
}

// 2015-09-07T01:23:04Z, and half a second later in both encodings of an EventTime.
const seconds = 0x55ece6f8

var fixedTime, sizedTime = msgp.Raw("\xd7\x00\x55\xec\xe6\xf8\x1d\xcd\x65\x00"), msgp.Raw("\xc7\x08\x00\x55\xec\xe6\xf8\x1d\xcd\x65\x00")

func listen(t *testing.T, s *Server) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan error)
	go func() { done <- s.ServeFluent(t.Context(), l) }()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	return l.Addr().String()
}

// exchange sends stream in writes of the given size, and returns all the replies.
func exchange(t *testing.T, addr string, stream []byte, size int) string {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Error(err)
		return ""
	}
	defer conn.Close()
	for part := range slices.Chunk(stream, size) {
		if _, err := conn.Write(part); err != nil {
			break // refused
		}
	}
	_ = conn.(*net.TCPConn).CloseWrite()
	replies, _ := io.ReadAll(conn)
	return string(replies)
}

func ack(chunks ...string) (s string) {
	for _, c := range chunks {
		s += string(pack(dict{"ack": c}))
	}
	return s
}

func everyMode() []byte {
	entry := func(t any, n int) list { return list{t, dict{"n": n}} }
	return pack(
		list{"a", seconds, dict{"n": 0}}, nil,
		list{"a", fixedTime, dict{"n": 1}, dict{"chunk": "message"}},
		list{"a", list{entry(sizedTime, 2), entry(seconds+.5, 3)}, dict{"chunk": "forward", "size": 2}},
		list{"a", pack(entry(list{fixedTime, dict{}}, 4))},
		list{"a", string(pack(entry(fixedTime, 5))), nil},
		list{"a", []byte(gzipped(string(pack(entry(fixedTime, 6)))) + gzipped(string(pack(entry(fixedTime, 7))))),
			dict{"compressed": "gzip", "chunk": "gzip"}},
		list{"a", list{}, dict{"chunk": "empty"}},
	)
}

func TestEveryModeHoweverItIsSplit(t *testing.T) {
	for _, size := range []int{1, 7, 1 << 20} {
		s, sink := newServer()
		if got := exchange(t, listen(t, s), everyMode(), size); got != ack("message", "forward", "gzip", "empty") {
			t.Errorf("the replies were %q", got)
		}
		events := sink.events(t)
		for i, e := range events {
			want := time.Date(2015, 9, 7, 1, 23, 4, min(i, 1)*5e8, time.UTC)
			if e.Key != "a" || string(e.Data) != fmt.Sprintf(`{"n":%d}`, i) || !e.Time.Equal(want) || e.Host != "127.0.0.1" {
				t.Errorf("event %d is %+v", i, e)
			}
		}
		if len(events) != 8 || s.Stats() != (Stats{Accepted: 8}) {
			t.Errorf("got %d events and %+v", len(events), s.Stats())
		}
	}
}

func TestLargeAndSmallMessagesInTurn(t *testing.T) {
	s, sink := newServer()
	var stream []byte
	var want []string
	for i, n := range []int{1, 3000, 1, 2, 700, 1} {
		var entries list
		for j := range n {
			text := fmt.Sprint(i, j, strings.Repeat("x", 1000))
			entries, want = append(entries, list{seconds, text}), append(want, `a "`+text+`"`)
		}
		stream = append(stream, pack(list{"a", entries})...)
	}
	exchange(t, listen(t, s), stream, 100_000)
	if got := sink.data(t); !slices.Equal(got, want) || !s.budget.TryAcquire(budgetSize) {
		t.Errorf("got %d events, want %d; or memory is still held", len(got), len(want))
	}
}

func TestRecordsAsJSON(t *testing.T) {
	record := pack(list{uint64(math.MaxUint64), int64(math.MinInt64), 1.5, float32(0.1), 1e300, math.NaN(), true, nil,
		"é<\"\n", []byte("日本"), []byte{0xff}, msgp.Raw("\x81\x01\x02"), fixedTime})
	const want = `[18446744073709551615,-9223372036854775808,1.5,0.1,1e+300,null,true,null,` +
		`"é<\"\n","日本","/w==",{"1":2},"2015-09-07T01:23:04.5Z"]`
	if got, rest, err := appendJSON(nil, record, 0); string(got) != want || len(rest) != 0 || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestBadInputIsNeverAcknowledged(t *testing.T) {
	s, sink := newServer()
	addr, asks := listen(t, s), dict{"chunk": "bad"}
	for name, bad := range map[string][]byte{
		"key":        pack(list{"a b", seconds, 1, asks}),
		"capture":    pack(list{"capture.x", seconds, 1, asks}),
		"time in ms": pack(list{"a", list{list{seconds, 1}, list{seconds * 1000, 1}}, asks}),
		"large":      pack(list{"a", seconds, strings.Repeat("x", 1<<20), asks}),
		"deep":       pack(list{"a", seconds, msgp.Raw(strings.Repeat("\x91", 1<<20) + "\x01"), asks}),
		"deep keys":  pack(list{"a", seconds, msgp.Raw(strings.Repeat("\x81", 900) + strings.Repeat("\x01", 901)), asks}),
		"bomb":       pack(list{"a", []byte(strings.Repeat(gzipped(strings.Repeat("\x00", 8<<20)), 200)), asks}),
		"claim":      []byte("\x92\xa1a\xdd\xff\xff\xff\xff"),
		"endless":    []byte("\x92\xa1a\xc6\x7f\xff\xff\xff" + strings.Repeat("x", 17<<20)),
		"cut short":  pack(list{"a", seconds, 1, asks})[:9],
		"HTTP":       []byte("POST / HTTP/1.1\r\n\r\n"),
	} {
		before := s.Stats()
		got := exchange(t, addr, append(pack(list{"good", seconds, 1}), bad...), 1<<20)
		if after := s.Stats(); got != "" || after.Refused != before.Refused+1 || after.Accepted != before.Accepted+1 {
			t.Errorf("%s: replies %q; %+v became %+v", name, got, before, after)
		}
	}
	if got := slices.Compact(sink.data(t)); !slices.Equal(got, []string{"good 1"}) {
		t.Errorf("the sink has %.80q", got)
	}
}

func TestWithoutAcksOnlyTheBadEntryIsLost(t *testing.T) {
	s, sink := newServer()
	exchange(t, listen(t, s), pack(list{"a b", seconds, 0}, list{"a", list{list{seconds, 1}, list{true, 2}, list{nil, 3}}}), 100)
	if got := sink.data(t); !slices.Equal(got, []string{"a 1", "a 3"}) || s.Stats().Refused != 2 {
		t.Errorf("got %q and %+v", got, s.Stats())
	}
}

func TestAFailingSinkLosesNoFluentEvents(t *testing.T) {
	s, sink := newServer()
	addr := listen(t, s)
	sink.fail(errors.New("full"))
	if got := exchange(t, addr, pack(list{"a", seconds, 1, dict{"chunk": "c"}}), 100); got != "" {
		t.Errorf("an event that was not stored got %q", got)
	}
	done := make(chan string)
	go func() { done <- exchange(t, addr, pack(list{"a", seconds, 2}), 100) }()
	for s.Stats().Deferred < 2 {
		time.Sleep(time.Millisecond)
	}
	sink.fail(nil)
	if <-done; !slices.Equal(sink.data(t), []string{"a 2"}) {
		t.Errorf("the sink has %q", sink.data(t))
	}
}

func TestWithoutAcksAMessageOfManyEventsIsKeptWhole(t *testing.T) {
	s, _ := newServer()
	s.sink = discard{}
	const n = maxEncodedSize / 300 // With its long key, each event takes more than that.
	exchange(t, listen(t, s), pack(list{strings.Repeat("k", 255), bytes.Repeat(pack(list{seconds, 1}), n)}), 1<<20)
	if got := s.Stats(); got != (Stats{Accepted: n}) {
		t.Errorf("of %d events: %+v", n, got)
	}
}

type discard struct{}

func (discard) Append(context.Context, []byte) error { return nil }

// pipeTo serves one connection until the test ends, and returns the sender's end.
func pipeTo(t *testing.T, s *Server) net.Conn {
	client, server := net.Pipe()
	var serving sync.WaitGroup
	serving.Go(func() { s.serveConn(context.WithoutCancel(t.Context()), server) })
	t.Cleanup(func() { client.Close(); serving.Wait() })
	return client
}

func TestLargeMessagesOutwaitAFullSpoolAndASpentBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, sink := newServer()
		sink.fail(errors.New("full"))
		s.budget.TryAcquire(budgetSize - 2<<20) // which leaves enough to start one message, and to finish none
		entry := list{seconds, strings.Repeat("x", 900<<10)}
		var senders sync.WaitGroup
		for range 3 {
			conn := pipeTo(t, s)
			senders.Go(func() { _, _ = conn.Write(pack(list{"a", list{entry, entry, entry}})) })
		}
		time.Sleep(2 * readTimeout)
		sink.fail(nil)
		senders.Wait()
		time.Sleep(time.Minute)
		if got := s.Stats(); got.Accepted != 9 || got.Refused != 0 || !s.budget.TryAcquire(2<<20) || !s.budget.overdraft.TryLock() {
			t.Errorf("of 9 events: %+v; or memory is still held", got)
		}
	})
}

func TestQuietConnectionsGiveBackTheirBuffers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		heap := func() int64 {
			runtime.GC()
			runtime.GC() // The second empties the pools.
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			return int64(stats.HeapAlloc)
		}
		s, _ := newServer()
		s.sink = discard{}
		const senders = 20
		message, before := pack(list{"a", seconds, strings.Repeat("x", 400<<10)}), heap()
		var conns []net.Conn
		for i := range senders {
			conns = append(conns, pipeTo(t, s))
			_, _ = conns[i].Write(message)
		}
		time.Sleep(time.Hour)
		if each := (heap() - before) / senders; each > 64<<10 {
			t.Errorf("each holds %d bytes", each)
		}
		_, _ = conns[0].Write(message)
		if synctest.Wait(); s.Stats() != (Stats{Accepted: senders + 1}) {
			t.Errorf("got %+v", s.Stats())
		}
	})
}

func FuzzFluent(f *testing.F) {
	f.Add(everyMode())
	f.Fuzz(func(t *testing.T, stream []byte) {
		s, sink := newServer()
		client, server := net.Pipe()
		go func() { _, _ = io.Copy(io.Discard, client) }()
		go func() { _, _ = client.Write(stream); client.Close() }()
		s.serveConn(context.Background(), server)
		if n := len(sink.events(t)); int64(n) != s.Stats().Accepted {
			t.Errorf("the sink has %d events; %+v", n, s.Stats())
		}
	})
}
