package bind_test

import (
	"slices"
	"testing"

	"google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/scrub/scrub/internal/bind"
	"github.com/scrub/scrub/internal/engine/enginetest"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// pathsOf lists every path into d up to some depth, with a step past each leaf.
func pathsOf(d protoreflect.MessageDescriptor, above []string) [][]string {
	paths := [][]string{above}
	for _, step := range []string{"zone", "token", "next_url"} {
		paths = append(paths, append(slices.Clip(above), step))
	}
	for i := 0; d != nil && len(above) < 3 && i < d.Fields().Len(); i++ {
		f := d.Fields().Get(i)
		paths = append(paths, pathsOf(f.Message(), append(slices.Clip(above), string(f.Name())))...)
	}
	return paths
}

// A generated message is read by offset, and a dynamic one by reflection alone.
func TestGeneratedMessagesReadAsDynamicOnesDo(t *testing.T) {
	binder := bind.New(schema.NewSecrets([]string{"go_package"}))
	for _, c := range []struct {
		message proto.Message
		text    string
	}{
		{&descriptorpb.FileDescriptorProto{}, `name: "" dependency: "d" options { go_package: "hunter2" java_package: "j" deprecated: true }`},
		{&descriptorpb.FieldDescriptorProto{}, `number: -7 type: TYPE_BOOL proto3_optional: false`},
		{&descriptorpb.UninterpretedOption{}, `positive_int_value: 18446744073709551615 double_value: 0.1 string_value: ""`},
		{&grpc_testing.SimpleRequest{}, `response_size: -3 payload { body: "b" } response_status { message: "m" } orca_per_query_report { cpu_utilization: 0.5 }`},
		{&scrubv1.HostInfo{}, `name: "n" labels { key: "zone" value: "" } labels { key: "token" value: "hunter2" } labels { key: "next_url" value: "/?secret=hunter2" }`},
		{&scrubv1.Plan{}, `limit: 0 window { seconds: 3 } filter { op: OP_LITERAL literal { float: 1.5 } }`},
	} {
		for _, text := range []string{"", c.text} {
			descriptor := c.message.ProtoReflect().Descriptor()
			dynamic := dynamicpb.NewMessage(descriptor)
			for _, m := range []proto.Message{c.message, dynamic} {
				if err := prototext.Unmarshal([]byte(text), m); err != nil {
					t.Fatal(err)
				}
			}
			for _, path := range pathsOf(descriptor, nil) {
				read := binder.MessagePath(path)
				if got, want := read(c.message), read(dynamic); got != want {
					t.Errorf("%v of %s {%s} is %s, want %s", path, descriptor.Name(), text, enginetest.Format(got), enginetest.Format(want))
				}
			}
		}
	}
}
