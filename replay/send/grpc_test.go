package send

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/scrub/scrub/internal/capturetest"
	"github.com/scrub/scrub/replay/request"
)

func echo(_ context.Context, _ string, requests [][]byte) ([][]byte, error) { return requests, nil }

func callOf(messages ...[]byte) *request.Record {
	return &request.Record{Protocol: request.GRPC, Method: capturetest.Chat, Messages: messages}
}

// photo is a message of about n bytes.
func photo(n int, fill byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, 14, protowire.BytesType), bytes.Repeat([]byte{fill}, n))
}

// echoMany makes calls of many sizes from many goroutines, and returns how many.
func echoMany(t *testing.T, client *Client, each int) int64 {
	const senders = 8
	var sending sync.WaitGroup
	for g := range senders {
		sending.Go(func() {
			s := client.NewSender()
			defer s.Close()
			for i := range each {
				r := callOf([][]byte{photo(i, byte(g)), {}, photo(i%7*40_000, byte(i))}[:i%4]...)
				answer, err := s.Send(r, true)
				if err != nil || answer.Status != 0 || !slices.EqualFunc(answer.Messages, r.Messages, bytes.Equal) {
					t.Errorf("call %d: %d messages, status %d %q, %v", i, len(answer.Messages), answer.Status, answer.Message, err)
					return
				}
			}
		})
	}
	sending.Wait()
	return int64(senders * each)
}

func TestGRPCKeepsToTheServersLimits(t *testing.T) {
	for name, options := range map[string][]grpc.ServerOption{
		"defaults":      nil,
		"few streams":   {grpc.MaxConcurrentStreams(2)},
		"small windows": {grpc.StaticStreamWindowSize(65535), grpc.StaticConnWindowSize(65535), grpc.HeaderTableSize(0)},
		"compression":   {grpc.RPCCompressor(grpc.NewGZIPCompressor())}, //nolint:staticcheck // only this compresses unasked
	} {
		t.Run(name, func(t *testing.T) { echoMany(t, newClient(t, capturetest.Serve(t, echo, options...), Config{}), 30) })
	}
}

func TestGRPCMovesToANewConnectionAndRepeatsNoCall(t *testing.T) {
	var calls atomic.Int64
	addr := capturetest.Serve(t, func(_ context.Context, _ string, requests [][]byte) ([][]byte, error) {
		calls.Add(1)
		return requests, nil
	}, grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionAge: 20 * time.Millisecond}))
	client := newClient(t, addr, Config{})
	sent, connections := int64(0), map[*h2conn]bool{}
	for len(connections) < 5 && !t.Failed() {
		sent += echoMany(t, client, 8)
		connections[client.h2.Load()] = true
	}
	if calls.Load() != sent {
		t.Errorf("the server got %d of %d calls", calls.Load(), sent)
	}
}

// The standard library's HTTP/2 is a second, stricter peer.
func TestGRPCAgainstAnotherHTTP2Server(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if code, err := strconv.Atoi(r.Header.Get("x-status")); err == nil {
			http.Error(w, "no", code)
			return
		}
		w.Header().Set("Content-Type", "application/grpc")
		_, _ = io.Copy(w, r.Body)
		w.(http.Flusher).Flush()
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	}))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Config.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: 3, MaxReceiveBufferPerStream: 1000}
	server.Start()
	t.Cleanup(server.Close)
	client := newClient(t, server.URL, Config{})
	echoMany(t, client, 12)

	for code, wrong := range map[string]bool{"404": true, "502": false} {
		r := callOf(photo(500_000, 1)) // the answer comes before it is all sent
		r.Headers = []request.Header{{Name: "x-status", Value: code}}
		if _, err := client.NewSender().Send(r, true); err == nil || !strings.Contains(err.Error(), "HTTP "+code) || errors.Is(err, ErrWrongProtocol) != wrong {
			t.Errorf("HTTP %s gave %v", code, err)
		}
	}
}

func TestGRPCMetadataAndStatus(t *testing.T) {
	got := make(chan metadata.MD, 1)
	addr := capturetest.Serve(t, func(ctx context.Context, _ string, _ [][]byte) ([][]byte, error) {
		md, _ := metadata.FromIncomingContext(ctx)
		got <- md
		return nil, status.Error(codes.NotFound, "100% gone: é")
	})
	set, err := ParseHeader("Set-Bin: AP8=")
	check(t, err)
	r := callOf(photo(1, 1))
	large := strings.Repeat("~^", 20_000)
	r.Host, r.Headers = "production", []request.Header{
		{Name: "trace-bin", Value: "\x00\n\xff"}, {Name: "X-Large", Value: large},
		{Name: "grpc-timeout", Value: "1n"}, {Name: "grpc-encoding", Value: "gzip"}, {Name: "content-type", Value: "text/plain"},
	}
	answer, err := newSender(t, addr, Config{Headers: []request.Header{set}}).Send(r, true)
	check(t, err)
	if answer.Status != int(codes.NotFound) || answer.Message != "100% gone: é" {
		t.Errorf("got %d %q", answer.Status, answer.Message)
	}
	md := <-got
	for name, want := range map[string]string{"trace-bin": "\x00\n\xff", "set-bin": "\x00\xff", "x-large": large, ":authority": addr} {
		if !slices.Equal(md[name], []string{want}) {
			t.Errorf("%s arrived as %.40q", name, md[name])
		}
	}
}

func TestNoAnswerInTimeIsAnError(t *testing.T) {
	grpcAddr := capturetest.Serve(t, func(ctx context.Context, _ string, _ [][]byte) ([][]byte, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
	httpAddr := serveRaw(t, func(string) (string, bool) { return "", false })
	for addr, r := range map[string]*request.Record{grpcAddr: callOf(), httpAddr: get("/")} {
		// On a busy machine, connecting may be what runs out of time.
		for timeout := 50 * time.Millisecond; ; timeout *= 2 {
			_, err := newSender(t, addr, Config{Timeout: timeout}).Send(r, true)
			if err != nil && strings.Contains(err.Error(), "(--timeout)") {
				break
			} else if timeout > 10*time.Second {
				t.Fatalf("got %v", err)
			}
		}
	}
}

func TestClosingEndsACallInFlight(t *testing.T) {
	var client atomic.Pointer[Client]
	client.Store(newClient(t, capturetest.Serve(t, func(ctx context.Context, _ string, _ [][]byte) ([][]byte, error) {
		client.Load().Close()
		<-ctx.Done()
		return nil, nil
	}), Config{}))
	if _, err := client.Load().NewSender().Send(callOf(), true); err == nil {
		t.Error("there was an answer")
	}
}
