package security_test

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/scrub/scrub/internal/serve"
	"github.com/scrub/scrub/internal/stack"
)

// The callers: one with no token, one with a wrong one, and one named for each role.
var callers = []string{"", "wrong", "host", "publish", "query", "capture", "admin"}

var (
	anyone     = callers
	known      = callers[2:]
	hosts      = []string{"host", "admin"}
	publishers = []string{"publish", "admin"}
	askers     = []string{"query", "capture", "admin"}
	capturers  = []string{"capture", "admin"}
)

// allowed is who gets past the gate. It is kept apart from the servers' own table on purpose.
var allowed = map[string][]string{
	"Health/Check": anyone, "Health/List": anyone, "Health/Watch": anyone,
	"ServerReflection/ServerReflectionInfo": known,

	"LeaseService/Attach":     hosts,
	"CollectorService/Report": hosts,
	"EventService/Publish":    publishers,

	"ControlService/ListCollectors": known,
	"ControlService/RunTrace":       capturers,

	"ControlService/RunQuery":         askers,
	"ControlService/CreateQuery":      askers,
	"ControlService/GetQuery":         askers,
	"ControlService/ListQueries":      askers,
	"ControlService/ExtendQuery":      askers,
	"ControlService/CancelQuery":      askers,
	"ControlService/WatchResults":     askers,
	"ControlService/DiagnoseQuery":    askers,
	"ControlService/ListHosts":        askers,
	"ControlService/ListStreams":      askers,
	"ControlService/TailEvents":       askers,
	"ControlService/CheckQuery":       askers,
	"ControlService/SaveQuery":        askers,
	"ControlService/ListSavedQueries": askers,
	"ControlService/DeleteSavedQuery": askers,
	"ControlService/RunSavedQuery":    askers,
	"ControlService/GetSession":       askers,

	"GET /healthz": anyone, "GET /readyz": anyone, "GET /metrics": known,
	"/v1/events": publishers,
	"GET /{$}":   anyone, "GET /assets/": anyone,
	"POST /api/{method}": anyone, // which is then held to the method's line
}

func verdict(who []string, caller string) codes.Code {
	switch {
	case slices.Contains(who, caller):
		return codes.OK
	case slices.Contains(known, caller):
		return codes.PermissionDenied
	}
	return codes.Unauthenticated
}

func startWithRoles(t *testing.T, mount func(*serve.Server)) *site {
	tokens := writeTokens(t, "", "host host", "publish publish", "query query", "capture capture", "admin admin")
	return start(t, stack.Config{Security: serve.Security{Tokens: tokens}, Mount: mount})
}

// try makes a call with an empty message. Any answer but a refusal counts as OK.
func try(ctx context.Context, conn *grpc.ClientConn, method string) codes.Code {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err == nil {
		_ = stream.SendMsg(&emptypb.Empty{}) // RecvMsg has the error.
		_ = stream.CloseSend()
		err = stream.RecvMsg(&emptypb.Empty{})
	}
	if code := status.Code(err); code == codes.Unauthenticated || code == codes.PermissionDenied || code == codes.Unavailable {
		return code
	}
	return codes.OK
}

func (s *site) tryRoute(t *testing.T, caller, pattern string) codes.Code {
	method, path, ok := strings.Cut(strings.TrimSuffix(pattern, "{$}"), " ")
	if !ok {
		method, path = http.MethodPost, pattern
	}
	switch code, body := s.http(t, caller, method, path, "{}"); {
	case code == 0:
		return codes.Unavailable
	case code == http.StatusUnauthorized, strings.Contains(body, `"code":16,`):
		return codes.Unauthenticated
	case code == http.StatusForbidden, strings.Contains(body, `"code":7,`):
		return codes.PermissionDenied
	}
	return codes.OK
}

// methods asks the server, by reflection, what it serves.
func methods(t *testing.T, conn *grpc.ClientConn) (all []protoreflect.MethodDescriptor) {
	stream, err := reflectionpb.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context())
	check(t, err)
	check(t, stream.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{}}))
	response, err := stream.Recv()
	check(t, err)
	for _, service := range response.GetListServicesResponse().GetService() {
		d, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service.GetName()))
		check(t, err)
		for list, i := d.(protoreflect.ServiceDescriptor).Methods(), 0; i < list.Len(); i++ {
			all = append(all, list.Get(i))
		}
	}
	return all
}

func TestEveryRPCAndRouteChecksItsRole(t *testing.T) {
	s, untried := startWithRoles(t, nil), maps.Clone(allowed)
	expect := func(name string, call func(caller string) codes.Code) {
		if delete(untried, name); allowed[name] == nil {
			t.Errorf("%s is not in this test's table", name)
			return
		}
		for _, caller := range callers {
			if got, want := call(caller), verdict(allowed[name], caller); got != want {
				t.Errorf("%s as %q: %v, want %v", name, caller, got, want)
			}
		}
	}
	conns := map[string]*grpc.ClientConn{}
	for _, caller := range callers {
		conns[caller] = s.dial(t, caller)
	}
	for _, m := range methods(t, conns["admin"]) {
		name, full := string(m.Parent().Name()+"/"+m.Name()), "/"+string(m.Parent().FullName())+"/"+string(m.Name())
		expect(name, func(caller string) codes.Code { return try(t.Context(), conns[caller], full) })
		if m.Parent().Name() == "ControlService" {
			expect(name, func(caller string) codes.Code { return s.tryRoute(t, caller, "POST /api/"+string(m.Name())) })
		}
	}
	for _, pattern := range s.server.Mux.Patterns() {
		expect(pattern, func(caller string) codes.Code { return s.tryRoute(t, caller, pattern) })
	}
	for name := range untried {
		t.Errorf("%s is not served", name)
	}
}

func TestWhatHasNoRoleIsClosedUnlessTheServerIsOpen(t *testing.T) {
	mount := func(server *serve.Server) {
		server.Mux.HandleFunc("GET /new", func(http.ResponseWriter, *http.Request) {})
		server.GRPC.RegisterService(&grpc.ServiceDesc{ServiceName: "test.New", Streams: []grpc.StreamDesc{
			{StreamName: "Call", ServerStreams: true, ClientStreams: true, Handler: func(any, grpc.ServerStream) error { return nil }},
		}}, nil)
	}
	closed, open := startWithRoles(t, mount), start(t, stack.Config{Mount: mount})
	for _, caller := range callers {
		for s, want := range map[*site]codes.Code{closed: verdict(nil, caller), open: codes.OK} {
			if rpc, route := try(t.Context(), s.dial(t, caller), "/test.New/Call"), s.tryRoute(t, caller, "GET /new"); rpc != want || route != want {
				t.Errorf("as %q: %v and %v, want %v", caller, rpc, route, want)
			}
		}
	}
}

func TestTheConsolesWordIsNotTakenFromTheNetwork(t *testing.T) {
	s := startWithRoles(t, nil)
	ctx := metadata.AppendToOutgoingContext(t.Context(), "scrub-caller-name-bin", "admin", "scrub-caller-roles-bin", "\x3f")
	if got := try(ctx, s.dial(t, ""), "/scrub.v1.ControlService/ListHosts"); got != codes.Unauthenticated {
		t.Errorf("got %v", got)
	}
}
