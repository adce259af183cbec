package serve

import (
	"context"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"

	"github.com/scrub/scrub/internal/auth"
	"github.com/scrub/scrub/internal/dial"
)

const localBufferBytes = 256 << 10

// Local returns a connection, in memory, to this server's own gRPC services, for HTTP handlers. An RPC
// on it must be given the HTTP request's context: it is then checked, owned and audited as a call by
// whoever sent that request. The connection is the server's to close.
func (s *Server) Local() grpc.ClientConnInterface { return s.local }

// LocalDial lets a part of this process call this server, in memory and with no token, as the given
// identity. The connection comes here whatever its Addr is changed to.
func (s *Server) LocalDial(as auth.Identity) dial.Config { return s.localDial(auth.Delegate{As: &as}) }

func (s *Server) localDial(caller auth.Delegate) dial.Config {
	return dial.Config{Addr: dial.DefaultAddr, Options: []grpc.DialOption{
		grpc.WithPerRPCCredentials(caller),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return s.localListener.DialContext(ctx) }),
	}}
}

func (s *Server) openLocal() (err error) {
	s.localListener = bufconn.Listen(localBufferBytes)
	s.local, err = dial.New(s.localDial(auth.Delegate{}))
	return err
}
