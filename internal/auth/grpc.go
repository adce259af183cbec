package auth

import (
	"context"
	"crypto/tls"
	"errors"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/tap"
)

// The metadata in which Delegate passes a caller on.
const (
	nameKey  = "scrub-caller-name-bin"
	rolesKey = "scrub-caller-roles-bin"
	peerKey  = "scrub-caller-peer-bin"
)

// ServerOptions put the gate before every RPC of a server.
func (g *Gate) ServerOptions() []grpc.ServerOption {
	// Unlike an interceptor, a tap refuses a stranger before their message is read into memory.
	return []grpc.ServerOption{grpc.InTapHandle(g.admitRPC), grpc.ChainStreamInterceptor(endIfRevoked)}
}

func (g *Gate) admitRPC(ctx context.Context, info *tap.Info) (context.Context, error) {
	c := &call{gate: g, name: info.FullMethodName}
	from, ok := peer.FromContext(ctx)
	if !ok {
		return nil, errors.New("the call has no peer")
	}
	var stranger error
	if InProcess(from.Addr) {
		c.Name, c.peer = first(info.Header, nameKey), first(info.Header, peerKey)
		if roles := first(info.Header, rolesKey); roles != "" {
			c.Roles = Role(roles[0])
		}
		if !c.Has(Known) {
			stranger = errNoToken
		}
	} else {
		var conn *tls.ConnectionState
		if secured, ok := from.AuthInfo.(credentials.TLSInfo); ok {
			conn = &secured.State
		}
		c.peer = from.Addr.String()
		stranger = c.identify(first(info.Header, "authorization"), conn)
	}
	return context.WithValue(ctx, callKey{}, c), c.admit(stranger)
}

func first(md metadata.MD, key string) string {
	if values := md[key]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// InProcess reports whether addr is that of a connection in memory, which only this process can make.
func InProcess(addr net.Addr) bool { return addr.Network() == "bufconn" }

// Delegate makes each RPC on an in-process connection a call by the caller in the RPC's context.
// Nothing that it sends is believed on any other connection.
type Delegate struct {
	// As, if set, is the caller in place of the context's.
	As *Identity
}

// GetRequestMetadata implements credentials.PerRPCCredentials.
func (d Delegate) GetRequestMetadata(ctx context.Context, _ ...string) (map[string]string, error) {
	c := callOf(ctx)
	if d.As != nil {
		c = &call{Identity: Identity{d.As.Name, d.As.Roles.implied()}}
	}
	return map[string]string{nameKey: c.Name, rolesKey: string([]byte{byte(c.Roles)}), peerKey: c.peer}, nil
}

// RequireTransportSecurity implements credentials.PerRPCCredentials.
func (Delegate) RequireTransportSecurity() bool { return false }

func endIfRevoked(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	c := callOf(stream.Context())
	if c.token == nil {
		return handler(server, stream)
	}
	ctx, release := c.watch(stream.Context())
	defer release()
	watched := &watchedStream{stream, ctx}
	err := handler(server, watched)
	if watched.revoked() {
		return c.refuse(errRevoked)
	}
	return err
}

// A watchedStream passes no message, either way, once its token has been revoked.
type watchedStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s *watchedStream) Context() context.Context { return s.ctx }

func (s *watchedStream) revoked() bool {
	return s.ctx.Err() != nil && errors.Is(context.Cause(s.ctx), errRevoked)
}

func (s *watchedStream) SendMsg(m any) error {
	if s.revoked() {
		return errRevoked
	}
	return s.ServerStream.SendMsg(m)
}

func (s *watchedStream) RecvMsg(m any) error {
	err := s.ServerStream.RecvMsg(m)
	if s.revoked() {
		return errRevoked
	}
	return err
}
