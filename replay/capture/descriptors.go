package capture

import (
	"strings"
	"sync"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
	"github.com/scrub/scrub/replay/request"
)

// descriptors joins calls to their descriptors, which come in any order.
type descriptors struct {
	mu      sync.Mutex
	sets    map[string]*protoregistry.Files
	methods map[methodKey]*method
}

// methodKey is what a call says of its method.
type methodKey struct {
	name, descriptorsID                         string
	noSideEffects, clientStreams, serverStreams bool
}

// method is a descriptor that can be handed out before it is known. Until it is
// resolved it is a stand-in, with all that choosing a call needs.
type method struct {
	protoreflect.MethodDescriptor
	first request.Origin
}

// add takes a CapturedDescriptors.
func (d *descriptors) add(data []byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.sets[gjson.GetBytes(data, "id").Str] != nil {
		return nil
	}
	var captured scrubv1.CapturedDescriptors
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(data, &captured); err != nil {
		return err
	}
	var set descriptorpb.FileDescriptorSet
	if err := proto.Unmarshal(captured.GetFileDescriptorSet(), &set); err != nil {
		return err
	}
	files, err := protodesc.FileOptions{AllowUnresolvable: true}.NewFiles(&set)
	if err != nil {
		return err
	}
	if d.sets == nil {
		d.sets = map[string]*protoregistry.Files{}
	}
	d.sets[captured.GetId()] = files
	return nil
}

// method returns the one descriptor for a key, or nil if it names no method.
func (d *descriptors) method(key methodKey, at request.Origin) *method {
	d.mu.Lock()
	defer d.mu.Unlock()
	if m := d.methods[key]; m != nil {
		return m
	}
	standIn := key.standIn()
	if standIn == nil {
		return nil
	}
	if d.methods == nil {
		d.methods = map[methodKey]*method{}
	}
	d.methods[key] = &method{standIn, at}
	return d.methods[key]
}

func (k methodKey) standIn() protoreflect.MethodDescriptor {
	fullName, name, ok := strings.Cut(strings.TrimPrefix(k.name, "/"), "/")
	service := protoreflect.FullName(fullName)
	if !ok || !strings.HasPrefix(k.name, "/") {
		return nil
	}
	method := &descriptorpb.MethodDescriptorProto{
		Name: &name, InputType: new(".unknown.Request"), OutputType: new(".unknown.Response"),
		ClientStreaming: &k.clientStreams, ServerStreaming: &k.serverStreams,
	}
	if k.noSideEffects {
		method.Options = &descriptorpb.MethodOptions{IdempotencyLevel: descriptorpb.MethodOptions_NO_SIDE_EFFECTS.Enum()}
	}
	file, err := protodesc.FileOptions{AllowUnresolvable: true}.New(&descriptorpb.FileDescriptorProto{
		Name: new("unknown.proto"), Package: new(string(service.Parent())),
		Service: []*descriptorpb.ServiceDescriptorProto{{Name: new(string(service.Name())), Method: []*descriptorpb.MethodDescriptorProto{method}}},
	}, nil)
	if err != nil {
		return nil
	}
	return file.Services().Get(0).Methods().Get(0)
}

// resolve replaces the stand-ins, and returns those whose descriptors should
// have been there and were not. Nothing may be using a method meanwhile.
func (d *descriptors) resolve() (missing []*method) {
	for key, m := range d.methods {
		found, _ := d.sets[key.descriptorsID].FindDescriptorByName(m.FullName())
		if described, ok := found.(protoreflect.MethodDescriptor); ok {
			m.MethodDescriptor = described
		} else if key.descriptorsID != "" {
			missing = append(missing, m)
		}
	}
	return missing
}
