package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

const reflectionTimeout = 30 * time.Second

// The two versions of reflection have the same messages.
var reflectionMethods = []string{
	reflectionpb.ServerReflection_ServerReflectionInfo_FullMethodName,
	"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
}

// reflectionError is a failure to ask the target. It ends the run, since every
// call would otherwise pass for a write.
type reflectionError struct{ err error }

func (e *reflectionError) Error() string {
	return "asking the target's gRPC reflection for descriptors: " + e.err.Error()
}

func (e *reflectionError) Unwrap() error { return e.err }

// describer finds methods' descriptors by reflection, once for each service.
type describer struct {
	conn grpc.ClientConnInterface

	mu       sync.Mutex
	services map[string]protoreflect.ServiceDescriptor
}

func newDescriber(conn grpc.ClientConnInterface) *describer {
	return &describer{conn: conn, services: make(map[string]protoreflect.ServiceDescriptor)}
}

// describe returns nil if the server does not, or will not, describe the method.
func (d *describer) describe(ctx context.Context, method string) (protoreflect.MethodDescriptor, error) {
	if d.conn == nil {
		return nil, nil
	}
	name, method := cutByte(strings.TrimPrefix(method, "/"), '/')
	d.mu.Lock()
	defer d.mu.Unlock()
	service, asked := d.services[name]
	for i := 0; !asked && i < len(reflectionMethods); i++ {
		var err error
		service, err = d.fetch(ctx, reflectionMethods[i], name)
		switch status.Code(err) {
		case codes.OK, codes.Unauthenticated, codes.PermissionDenied:
			asked = true
		case codes.Unimplemented:
		default:
			return nil, &reflectionError{err}
		}
	}
	if d.services[name] = service; service == nil {
		return nil, nil
	}
	return service.Methods().ByName(protoreflect.Name(method)), nil
}

// fetch asks for the file that defines a service, and for any imports not sent with it.
func (d *describer) fetch(ctx context.Context, method, service string) (protoreflect.ServiceDescriptor, error) {
	ctx, cancel := context.WithTimeout(ctx, reflectionTimeout)
	defer cancel()
	stream, err := d.conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return nil, err
	}
	var set fileSet
	err = set.ask(stream, &reflectionpb.ServerReflectionRequest{
		MessageRequest: &reflectionpb.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: service},
	})
	for i := 0; i < len(set.files); i++ {
		for _, name := range set.files[i].GetDependency() {
			if err == nil && !set.has[name] {
				err = set.ask(stream, &reflectionpb.ServerReflectionRequest{
					MessageRequest: &reflectionpb.ServerReflectionRequest_FileByFilename{FileByFilename: name},
				})
			}
		}
	}
	if err != nil {
		return nil, err
	}
	files, err := protodesc.FileOptions{AllowUnresolvable: true}.NewFiles(&descriptorpb.FileDescriptorSet{File: set.files})
	if err != nil {
		return nil, fmt.Errorf("service %s: %w", service, err)
	}
	found, _ := files.FindDescriptorByName(protoreflect.FullName(service)) // nil if the server does not have it
	descriptor, _ := found.(protoreflect.ServiceDescriptor)
	return descriptor, nil
}

// fileSet is the files that a server has sent, each once.
type fileSet struct {
	files []*descriptorpb.FileDescriptorProto
	has   map[string]bool
}

func (s *fileSet) ask(stream grpc.ClientStream, question *reflectionpb.ServerReflectionRequest) error {
	if err := stream.SendMsg(question); err != nil && !errors.Is(err, io.EOF) { // on EOF, RecvMsg has the status
		return err
	}
	var reply reflectionpb.ServerReflectionResponse
	if err := stream.RecvMsg(&reply); err != nil {
		return err
	}
	if s.has == nil {
		s.has = make(map[string]bool)
	}
	for _, raw := range reply.GetFileDescriptorResponse().GetFileDescriptorProto() {
		file := new(descriptorpb.FileDescriptorProto)
		if err := proto.Unmarshal(raw, file); err != nil {
			return err
		}
		if !s.has[file.GetName()] {
			s.has[file.GetName()] = true
			s.files = append(s.files, file)
		}
	}
	return nil
}
