package source

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/jhump/protoreflect/v2/grpcreflect"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
)

const reflectionTimeout = 30 * time.Second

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
	if !asked {
		var err error
		if service, err = d.fetch(ctx, protoreflect.FullName(name)); err != nil {
			return nil, &reflectionError{err}
		}
		d.services[name] = service
	}
	if service == nil {
		return nil, nil
	}
	return service.Methods().ByName(protoreflect.Name(method)), nil
}

func (d *describer) fetch(ctx context.Context, service protoreflect.FullName) (protoreflect.ServiceDescriptor, error) {
	ctx, cancel := context.WithTimeout(ctx, reflectionTimeout)
	defer cancel()
	client := grpcreflect.NewClientAuto(ctx, d.conn, grpcreflect.WithAllowMissingFileDescriptors())
	defer client.Reset()
	file, err := client.FileContainingSymbol(service)
	switch code := status.Code(err); {
	case err == nil:
		return file.Services().ByName(service.Name()), nil
	case grpcreflect.IsElementNotFoundError(err), code == codes.Unimplemented, code == codes.Unauthenticated, code == codes.PermissionDenied:
		return nil, nil
	}
	return nil, err
}
