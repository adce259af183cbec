// Package auth decides who may do what. A Gate stands before every RPC and HTTP route of a server: it
// finds the caller's name and roles from a token, looks the call up in the one table in policy.go, and
// puts the caller in the context. Handlers use Require for what depends on the request itself, and
// Audit to record what was done.
package auth

import (
	"context"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Role is a set of permissions.
type Role uint8

// The roles that a token can be given.
const (
	// Host attaches to a control plane and reports to collectors.
	Host Role = 1 << iota
	// Publish sends events, and sends a query's rows INTO a key.
	Publish
	// Query runs queries and reads events.
	Query
	// Capture reads whole requests. It includes Query.
	Capture
	// Admin manages everybody's queries. It includes every other role.
	Admin
	// Known is had by every caller who has been identified, whatever their roles.
	Known

	// Anyone is no requirement at all.
	Anyone Role = 0

	everything = Host | Publish | Query | Capture | Admin | Known
)

var roleNames = []string{"host", "publish", "query", "capture", "admin"} // by bit

// String gives the roles as a tokens file spells them.
func (r Role) String() string {
	var names []string
	for bit, name := range roleNames {
		if r&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ",")
}

// implied adds the roles that come with r.
func (r Role) implied() Role {
	if r&Admin != 0 {
		return everything
	}
	if r&Capture != 0 {
		r |= Query
	}
	return r | Known
}

// Identity is who is calling. The zero value is a stranger, who may do nothing.
type Identity struct {
	// Name is the token's, or else the client certificate's. It is empty on a server that is open.
	Name  string
	Roles Role
}

// Has reports whether the caller has all of the roles.
func (id Identity) Has(roles Role) bool { return id.Roles&roles == roles }

// A call is an RPC or an HTTP request that has come to a gate.
type call struct {
	Identity
	gate *Gate
	name string // the RPC's full name, or the route's pattern
	peer string
	// token is nil unless the identity rests on a token that was presented with this call.
	token *digest
}

type callKey struct{}

func callOf(ctx context.Context) *call {
	if c, ok := ctx.Value(callKey{}).(*call); ok {
		return c
	}
	return &call{}
}

// Caller returns who made the RPC or the HTTP request that ctx belongs to.
func Caller(ctx context.Context) Identity { return callOf(ctx).Identity }

// Require returns nil if the caller has the roles. Otherwise it records the refusal and returns a
// PermissionDenied status, in which what is the subject of "needs the role".
func Require(ctx context.Context, roles Role, what string) error {
	return callOf(ctx).require(roles, what)
}

func (c *call) require(roles Role, what string) error {
	if c.Has(roles) {
		return nil
	}
	return c.refuse(status.Errorf(codes.PermissionDenied, "%s needs the role %s, which the token %q lacks", what, roles&^c.Roles, c.Name))
}

// RequireOwner is like Require for an action on something that belongs to owner: only they or an
// admin may take it.
func RequireOwner(ctx context.Context, owner, action string) error {
	c := callOf(ctx)
	if c.Has(Admin) || owner != "" && c.Name == owner {
		return nil
	}
	return c.refuse(status.Errorf(codes.PermissionDenied, "only its owner, %q, or an admin can %s, and this token is %q", owner, action, c.Name))
}
