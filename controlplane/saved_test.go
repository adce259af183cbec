package controlplane_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/scrub/scrub/internal/dial"
	"github.com/scrub/scrub/internal/serve"
	"github.com/scrub/scrub/internal/stack"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func wantCode(t *testing.T, err error, code codes.Code) {
	t.Helper()
	if status.Code(err) != code {
		t.Fatalf("got %v, want %v", err, code)
	}
}

func startStack(t *testing.T, cfg stack.Config) (*stack.Stack, func(token string) scrubv1.ControlServiceClient) {
	t.Helper()
	servers, err := stack.Start(t.Context(), cfg)
	wantCode(t, err, codes.OK)
	t.Cleanup(func() { _ = servers.Close() })
	return servers, func(token string) scrubv1.ControlServiceClient {
		conn, err := dial.New(dial.Config{Addr: servers.Addr(), Token: token})
		wantCode(t, err, codes.OK)
		t.Cleanup(func() { _ = conn.Close() })
		return scrubv1.NewControlServiceClient(conn)
	}
}

func saveAs(t *testing.T, client scrubv1.ControlServiceClient, name string, replace bool) error {
	_, err := client.SaveQuery(t.Context(), &scrubv1.SaveQueryRequest{Name: name, Sql: "SELECT x FROM s WHERE x = :x", Replace: replace, Unchecked: true})
	return err
}

func TestASavedQueryBelongsToItsOwner(t *testing.T) {
	tokens, pad := filepath.Join(t.TempDir(), "tokens"), strings.Repeat("0", 16)
	wantCode(t, os.WriteFile(tokens, []byte("a query a"+pad+"\nb query b"+pad+"\nops admin c"+pad+"\n"), 0o600), codes.OK)
	_, connect := startStack(t, stack.Config{Security: serve.Security{Tokens: tokens}})
	owner, other, admin := connect("a"+pad), connect("b"+pad), connect("c"+pad)
	remove := func(client scrubv1.ControlServiceClient) error {
		_, err := client.DeleteSavedQuery(t.Context(), &scrubv1.DeleteSavedQueryRequest{Name: "lookup"})
		return err
	}
	wantCode(t, saveAs(t, owner, "../queries/x", false), codes.InvalidArgument)
	wantCode(t, saveAs(t, owner, "Lookup", false), codes.OK)
	wantCode(t, saveAs(t, owner, "lookup", false), codes.AlreadyExists)
	wantCode(t, saveAs(t, other, "lookup", true), codes.PermissionDenied)
	wantCode(t, remove(other), codes.PermissionDenied)
	wantCode(t, saveAs(t, owner, "lookup", true), codes.OK)
	wantCode(t, remove(admin), codes.OK)
	wantCode(t, remove(owner), codes.NotFound)
}

func TestSavedQueriesOutlastARestartAndALaterFormatIsLeftAlone(t *testing.T) {
	cfg := stack.Config{DataDir: t.TempDir()}
	first, connect := startStack(t, cfg)
	wantCode(t, saveAs(t, connect(""), "kept", false), codes.OK)
	_, err := connect("").CreateQuery(t.Context(), &scrubv1.CreateQueryRequest{Sql: "SELECT key FROM events FOR 1h"})
	wantCode(t, err, codes.OK)
	wantCode(t, first.Close(), codes.OK)

	backends, err := stack.OpenBackends(t.Context(), cfg)
	wantCode(t, err, codes.OK)
	later, _ := proto.Marshal(&scrubv1.SavedQueryRecord{Version: 2, Query: &scrubv1.SavedQuery{Name: "later", Sql: "SELECT key FROM events"}})
	_, err = backends.Etcd.Put(t.Context(), "/scrub/saved/later", string(later))
	backends.Close()
	wantCode(t, err, codes.OK)

	_, connect = startStack(t, cfg)
	client := connect("")
	list, err := client.ListSavedQueries(t.Context(), &scrubv1.ListSavedQueriesRequest{})
	if q := list.GetQueries(); err != nil || len(q) != 2 || len(q[0].GetParameters()) != 1 || !strings.Contains(q[1].GetError(), "format 2") {
		t.Fatalf("got %v, %v", list, err)
	}
	if live, err := client.ListQueries(t.Context(), &scrubv1.ListQueriesRequest{}); err != nil || len(live.GetQueries()) > 0 {
		t.Errorf("a query outlasted its results: %v, %v", live, err)
	}
	_, err = client.RunSavedQuery(t.Context(), &scrubv1.RunSavedQueryRequest{Name: "later"})
	wantCode(t, err, codes.FailedPrecondition)
	wantCode(t, saveAs(t, client, "later", true), codes.FailedPrecondition)
}
