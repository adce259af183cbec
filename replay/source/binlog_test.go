package source_test

import (
	"encoding/binary"
	"net"
	"testing"
	"time"

	"google.golang.org/grpc"
	binlogpb "google.golang.org/grpc/binarylog/grpc_binarylog_v1"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"
	alphapb "google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/scrub/scrub/replay/request"
)

type entry = binlogpb.GrpcLogEntry

const (
	clientMessage = binlogpb.GrpcLogEntry_EVENT_TYPE_CLIENT_MESSAGE
	serverMessage = binlogpb.GrpcLogEntry_EVENT_TYPE_SERVER_MESSAGE
)

func header(id uint64, method string) *entry {
	return &entry{CallId: id, Type: binlogpb.GrpcLogEntry_EVENT_TYPE_CLIENT_HEADER, Payload: &binlogpb.GrpcLogEntry_ClientHeader{
		ClientHeader: &binlogpb.ClientHeader{MethodName: method, Authority: "shop:443", Metadata: &binlogpb.Metadata{
			Entry: []*binlogpb.MetadataEntry{{Key: "trace-bin", Value: []byte{0, 0xff}}},
		}},
	}}
}

func message(id uint64, kind binlogpb.GrpcLogEntry_EventType, data string, length int) *entry {
	return &entry{CallId: id, Type: kind, Payload: &binlogpb.GrpcLogEntry_Message{
		Message: &binlogpb.Message{Data: []byte(data), Length: uint32(length)},
	}}
}

func trailer(id uint64, code uint32) *entry {
	return &entry{CallId: id, Type: binlogpb.GrpcLogEntry_EVENT_TYPE_SERVER_TRAILER, Payload: &binlogpb.GrpcLogEntry_Trailer{
		Trailer: &binlogpb.Trailer{StatusCode: code},
	}}
}

// frame writes entries a millisecond apart, as grpc-go or else grpc-java does.
func frame(fixedWidth bool, entries []*entry) string {
	var out []byte
	for i, e := range entries {
		e.Timestamp = timestamppb.New(instant("2026-11-26T10:30:00Z").Add(time.Duration(i) * time.Millisecond))
		raw, err := proto.Marshal(e)
		if err != nil {
			panic(err)
		}
		if fixedWidth {
			out = binary.BigEndian.AppendUint32(out, uint32(len(raw)))
		} else {
			out = binary.AppendUvarint(out, uint64(len(raw)))
		}
		out = append(out, raw...)
	}
	return string(out)
}

func interleaved() []*entry {
	return []*entry{
		header(1, "/shop.Cart/Sync"), header(2, "shop.Cart/Get"),
		message(1, clientMessage, "a", 1), message(2, clientMessage, "x", 1), message(1, clientMessage, "", 0),
		trailer(2, 5), message(1, serverMessage, "ok", 2), trailer(1, 0),
		header(1, "/shop.Cart/CutAnswer"), message(1, clientMessage, "a", 1), message(1, serverMessage, "o", 2), trailer(1, 0),
		header(3, "/shop.Cart/CutRequest"), message(3, clientMessage, "a", 9), trailer(3, 0),
		message(4, clientMessage, "began earlier", 13), trailer(4, 0),
		header(5, "/shop.Cart/NeverEnds"), message(5, clientMessage, "a", 1),
	}
}

func TestBinaryLog(t *testing.T) {
	for _, fixedWidth := range []bool{true, false} {
		text := frame(fixedWidth, interleaved())
		o := readText(t, text)
		want := []string{"/shop.Cart/Sync |shop| OK", "/shop.Cart/Get |shop| NotFound", "/shop.Cart/CutAnswer |shop| OK", "truncated=3"}
		equal(t, "calls", o.summary(), want)
		equal(t, "the first call", o.records[0], &request.Record{
			Protocol: request.GRPC, Time: instant("2026-11-26T10:30:00Z"), Method: "/shop.Cart/Sync", Host: "shop",
			HeadersRecorded: true, Headers: []request.Header{{Name: "trace-bin", Value: "\x00\xff"}}, Messages: [][]byte{[]byte("a"), {}},
			Answer: request.Answer{By: request.Application, Latency: 7 * time.Millisecond, BodyRecorded: true, Messages: [][]byte{[]byte("ok")}},
			Origin: request.Origin{File: "stdin", Line: 1},
		})
		if o.records[2].Answer.BodyRecorded {
			t.Error("part of an answer is taken for the whole")
		}

		want[3] = "truncated=4"
		equal(t, "calls before a torn entry", readText(t, text[:len(text)-3]).summary(), want)
		compressed := gzipped(text)
		equal(t, "damage to a cut gzip", len(readText(t, compressed[:len(compressed)-4]).tally.Damaged), 1)
	}
}

func TestBinaryLogEntryOverTheLimit(t *testing.T) {
	large := string(make([]byte, 5<<20))
	o := readText(t, frame(true, []*entry{
		header(1, "/a.B/Large"), message(1, clientMessage, large, len(large)), trailer(1, 0),
		header(2, "/a.B/LargeAnswer"), message(2, clientMessage, "", 0), message(2, serverMessage, large, len(large)), trailer(2, 0),
	}))
	equal(t, "calls", o.summary(), []string{"/a.B/LargeAnswer |shop| OK", "too_large=1"})
	equal(t, "answer recorded", o.records[0].Answer.BodyRecorded, false)
}

func TestDescriptorsComeFromReflection(t *testing.T) {
	text := frame(true, []*entry{
		header(1, "/grpc.health.v1.Health/Watch"), message(1, clientMessage, "", 0), trailer(1, 0),
		header(2, "/grpc.health.v1.Health/Gone"), trailer(2, 0),
		header(3, "/shop.Gone/Get"), trailer(3, 0),
	})
	servers := map[string]func(*grpc.Server){
		"v1": func(s *grpc.Server) { reflection.RegisterV1(s) },
		"v1alpha": func(s *grpc.Server) {
			alphapb.RegisterServerReflectionServer(s, reflection.NewServer(reflection.ServerOptions{Services: s}))
		},
		"none":    func(*grpc.Server) {},
		"stopped": nil,
	}
	for name, register := range servers {
		t.Run(name, func(t *testing.T) {
			config := stdin(text)
			config.Reflection = serveHealth(t, register)
			o, err := tryRead(t, config, 1)
			if register == nil {
				wantError(t, err, "reflection", "Unavailable")
				return
			} else if err != nil {
				t.Fatal(err)
			}
			watch := o.records[0].Descriptor
			equal(t, "Watch is described as streaming", watch != nil && watch.IsStreamingServer(), name != "none")
			equal(t, "unknown methods are described", o.records[1].Descriptor != nil || o.records[2].Descriptor != nil, false)
		})
	}
}

// serveHealth returns a connection to a new server, or with a nil register to one that has stopped.
func serveHealth(t *testing.T, register func(*grpc.Server)) *grpc.ClientConn {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	if register == nil {
		_ = listener.Close()
	} else {
		server := grpc.NewServer()
		healthpb.RegisterHealthServer(server, health.NewServer())
		register(server)
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
	}
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}
