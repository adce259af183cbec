// Package capturetest gives tests and benchmarks a gRPC service with all four
// kinds of call, and writes captures to an archive as a host would.
package capturetest

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// The methods of the service. Each takes and gives Items, and all but Buy are reads.
const (
	Get  = "/test.v1.Store/Get"
	List = "/test.v1.Store/List" // the server streams
	Sum  = "/test.v1.Store/Sum"  // the client streams
	Chat = "/test.v1.Store/Chat" // both do
	Buy  = "/test.v1.Store/Buy"
)

const storeFile = `
name: "test/v1/store.proto" package: "test.v1" syntax: "proto3"
dependency: ["google/protobuf/any.proto", "google/protobuf/timestamp.proto"]
message_type {
  name: "Item"
  field {name: "id" number: 1 type: TYPE_STRING}
  field {name: "name" number: 2 type: TYPE_STRING}
  field {name: "price" number: 3 type: TYPE_INT64}
  field {name: "tags" number: 4 type: TYPE_STRING label: LABEL_REPEATED}
  field {name: "created" number: 5 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp"}
  field {name: "trace_id" number: 6 type: TYPE_STRING}
  field {name: "attrs" number: 7 type: TYPE_MESSAGE type_name: ".test.v1.Item.AttrsEntry" label: LABEL_REPEATED}
  field {name: "parts" number: 8 type: TYPE_MESSAGE type_name: ".test.v1.Item" label: LABEL_REPEATED}
  field {name: "extra" number: 9 type: TYPE_MESSAGE type_name: ".google.protobuf.Any"}
  field {name: "sizes" number: 10 type: TYPE_SINT32 label: LABEL_REPEATED}
  field {name: "session_token" number: 11 type: TYPE_STRING}
  field {name: "holder" number: 12 type: TYPE_STRING options {debug_redact: true}}
  field {name: "weight" number: 13 type: TYPE_DOUBLE}
  field {name: "photo" number: 14 type: TYPE_BYTES}
  nested_type {
    name: "AttrsEntry" options {map_entry: true}
    field {name: "key" number: 1 type: TYPE_STRING}
    field {name: "value" number: 2 type: TYPE_STRING}
  }
}
service {
  name: "Store"
  method {name: "Get" input_type: "Item" output_type: "Item" options {idempotency_level: NO_SIDE_EFFECTS}}
  method {name: "List" input_type: "Item" output_type: "Item" options {idempotency_level: NO_SIDE_EFFECTS} server_streaming: true}
  method {name: "Sum" input_type: "Item" output_type: "Item" options {idempotency_level: NO_SIDE_EFFECTS} client_streaming: true}
  method {name: "Chat" input_type: "Item" output_type: "Item" options {idempotency_level: NO_SIDE_EFFECTS} client_streaming: true server_streaming: true}
  method {name: "Buy" input_type: "Item" output_type: "Item"}
}`

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var fileSet = sync.OnceValue(func() *descriptorpb.FileDescriptorSet {
	file := new(descriptorpb.FileDescriptorProto)
	must(0, prototext.Unmarshal([]byte(storeFile), file))
	return &descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{
		protodesc.ToFileDescriptorProto(anypb.File_google_protobuf_any_proto),
		protodesc.ToFileDescriptorProto(timestamppb.File_google_protobuf_timestamp_proto),
		protodesc.ToFileDescriptorProto(must(protodesc.NewFile(file, protoregistry.GlobalFiles))),
	}}
})

// Files holds the service's file and its imports.
var Files = sync.OnceValue(func() *protoregistry.Files { return must(protodesc.NewFiles(fileSet())) })

// Method describes one of the service's methods.
func Method(name string) protoreflect.MethodDescriptor {
	return must(Files().FindDescriptorByName(protoreflect.FullName("test.v1.Store." + name[len("/test.v1.Store/"):]))).(protoreflect.MethodDescriptor)
}

// Item marshals an Item that is written as JSON. It panics if that is wrong.
func Item(json string) []byte {
	m := dynamicpb.NewMessage(Method(Get).Input())
	must(0, protojson.UnmarshalOptions{Resolver: dynamicpb.NewTypes(Files())}.Unmarshal([]byte(json), m))
	return must(proto.MarshalOptions{Deterministic: true}.Marshal(m))
}

// Items marshals several.
func Items(jsons ...string) (items [][]byte) {
	for _, json := range jsons {
		items = append(items, Item(json))
	}
	return items
}

// Handler answers a call of any kind, once it has all of the request.
type Handler func(ctx context.Context, method string, requests [][]byte) ([][]byte, error)

// Serve runs a grpc-go server, with reflection, on a free loopback port until
// the test ends. It returns the address.
func Serve(t testing.TB, handle Handler, options ...grpc.ServerOption) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer(append(options, grpc.UnknownServiceHandler(handle.stream), grpc.WaitForHandlers(true))...)
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "test.v1.Store"}, nil)
	described := reflection.ServerOptions{Services: server, DescriptorResolver: Files()}
	grpc_reflection_v1.RegisterServerReflectionServer(server, reflection.NewServerV1(described))
	grpc_reflection_v1alpha.RegisterServerReflectionServer(server, reflection.NewServer(described))
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // it fails only when stopped
	t.Cleanup(func() {
		server.Stop()
		serving.Wait()
	})
	return listener.Addr().String()
}

// stream carries bytes as the unknown fields of an empty message.
func (handle Handler) stream(_ any, stream grpc.ServerStream) error {
	var requests [][]byte
	for {
		var m emptypb.Empty
		if err := stream.RecvMsg(&m); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		requests = append(requests, m.ProtoReflect().GetUnknown())
	}
	method, _ := grpc.MethodFromServerStream(stream)
	responses, status := handle(stream.Context(), method, requests)
	for _, data := range responses {
		var m emptypb.Empty
		m.ProtoReflect().SetUnknown(data)
		if err := stream.SendMsg(&m); err != nil {
			return err
		}
	}
	return status
}
