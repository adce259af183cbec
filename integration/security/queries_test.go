package security_test

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/serve"
	"github.com/scrub/scrub/internal/stack"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const count = "SELECT count(*) FROM grpc.server FOR 1h"

func startWithPeople(t *testing.T) (s *site, tokens string) {
	tokens = writeTokens(t, "", "web host", "ann query", "bob query", "cat capture", "pat query,publish", "root admin")
	s = start(t, stack.Config{Security: serve.Security{Tokens: tokens}})
	s.attach(t, "web")
	return s, tokens
}

func expect(t *testing.T, what string, err error, want codes.Code) {
	t.Helper()
	if status.Code(err) != want {
		t.Errorf("%s: %v, want %v", what, err, want)
	}
}

func extend(t *testing.T, client scrubv1.ControlServiceClient, q *scrubv1.Query) error {
	_, err := client.ExtendQuery(t.Context(), &scrubv1.ExtendQueryRequest{Id: q.GetId(), By: durationpb.New(time.Minute)})
	return err
}

func cancel(t *testing.T, client scrubv1.ControlServiceClient, q *scrubv1.Query) error {
	_, err := client.CancelQuery(t.Context(), &scrubv1.CancelQueryRequest{Id: q.GetId()})
	return err
}

func watch(t *testing.T, client scrubv1.ControlServiceClient, q *scrubv1.Query) (scrubv1.ControlService_WatchResultsClient, error) {
	stream, err := client.WatchResults(t.Context(), &scrubv1.WatchResultsRequest{Id: q.GetId()})
	check(t, err)
	_, err = stream.Recv()
	return stream, err
}

func TestWholeRequestsNeedCaptureAndIntoNeedsPublish(t *testing.T) {
	s, _ := startWithPeople(t)
	ann := s.as(t, "ann")
	create(t, ann, "SELECT request.service FROM grpc.server")
	for sql, who := range map[string]string{
		"SELECT request FROM grpc.server":               "cat",
		"SELECT request.* FROM grpc.server":             "cat",
		"SELECT CAST(request AS text) FROM grpc.server": "cat",
		"SELECT * FROM grpc.server INTO 'capture.*'":    "cat",
		"SELECT method FROM grpc.server INTO 'calls'":   "pat",
		"SELECT request FROM grpc.server INTO 'calls'":  "root",
	} {
		q := create(t, s.as(t, who), sql)
		_, err := s.as(t, "root").SaveQuery(t.Context(), &scrubv1.SaveQueryRequest{Name: "q" + q.GetId(), Sql: sql})
		check(t, err)
		for _, other := range []string{"ann", "cat", "pat"} {
			if other == who {
				continue
			}
			client := s.as(t, other)
			_, err := client.CreateQuery(t.Context(), &scrubv1.CreateQueryRequest{Sql: sql})
			expect(t, other+" creates "+sql, err, codes.PermissionDenied)
			_, err = client.RunSavedQuery(t.Context(), &scrubv1.RunSavedQueryRequest{Name: "q" + q.GetId()})
			expect(t, other+" runs the saved "+sql, err, codes.PermissionDenied)
			run, err := client.RunQuery(t.Context(), &scrubv1.RunQueryRequest{Sql: sql})
			check(t, err)
			_, err = run.Recv()
			expect(t, other+" runs "+sql, err, codes.PermissionDenied)
			expect(t, other+" extends "+sql, extend(t, client, q), codes.PermissionDenied)
		}
		_, err = watch(t, ann, q)
		expect(t, "ann reads "+sql, err, map[bool]codes.Code{true: codes.OK, false: codes.PermissionDenied}[who == "pat"])
		_, err = watch(t, s.as(t, "cat"), q)
		expect(t, "cat reads "+sql, err, codes.OK)
	}
}

func TestOnlyTheOwnerOrAnAdminManagesAQueryAndAllIsAudited(t *testing.T) {
	s, _ := startWithPeople(t)
	ann, bob, root := s.as(t, "ann"), s.as(t, "bob"), s.as(t, "root")
	first, second := create(t, ann, count), create(t, ann, count)
	expect(t, "bob extends", extend(t, bob, first), codes.PermissionDenied)
	expect(t, "bob cancels", cancel(t, bob, first), codes.PermissionDenied)
	got, err := bob.GetQuery(t.Context(), &scrubv1.GetQueryRequest{Id: first.GetId()})
	if q := got.GetQuery(); q.GetOwner() != "ann" || q.GetTimeLeft() == nil || !q.GetDeadline().AsTime().Equal(first.GetDeadline().AsTime()) {
		t.Errorf("the query is now %v, %v", q, err)
	}
	check(t, errors.Join(extend(t, ann, first), cancel(t, ann, first), extend(t, root, second), cancel(t, root, second)))
	s.http(t, "bob", "POST", "/api/CreateQuery", `{"sql": "SELECT code FROM grpc.server"}`)

	s.log.await(t, "action=run who=ann peer=127.0.0.1:", first.GetId(), count)
	s.log.await(t, "action=refuse who=bob", "CancelQuery", first.GetId())
	s.log.await(t, "action=extend who=ann", first.GetId())
	s.log.await(t, "action=cancel who=root", "owner=ann", second.GetId())
	s.log.await(t, "action=run who=bob peer=127.0.0.1:", "owner=bob", "SELECT code")
	if strings.Contains(s.log.String(), token("ann")) {
		t.Errorf("the log has a token:\n%s", s.log)
	}
	for _, want := range []string{"\nscrub_controlplane_queries_started_total 3\n", "\nscrub_auth_refusals_total 2\n", "\nscrub_collector_hosts "} {
		if _, body := s.http(t, "web", "GET", "/metrics", ""); !strings.Contains(body, want) {
			t.Errorf("/metrics lacks %q:\n%s", want, body)
		}
	}
	testenv.Eventually(t, "the collector's rates", func() error {
		list, err := bob.ListCollectors(t.Context(), &scrubv1.ListCollectorsRequest{})
		if err == nil && list.GetCollectors()[0].GetLoad().GetBatchesPerSecond() == 0 {
			err = errors.New(list.String())
		}
		return err
	})
}

func TestTokensReloadAndARevokedTokensStreamsEnd(t *testing.T) {
	s, tokens := startWithPeople(t)
	host := s.attach(t, "web")
	q := create(t, s.as(t, "cat"), "SELECT request FROM grpc.server FOR 1h")
	streams := map[string]scrubv1.ControlService_WatchResultsClient{}
	for _, name := range []string{"cat", "root"} {
		var err error
		streams[name], err = watch(t, s.as(t, name), q)
		check(t, err)
	}

	check(t, os.WriteFile(tokens, []byte("root amdin "+token("root")), 0o600))
	s.log.await(t, "last good version", "line 1", "amdin")
	if code, body := s.http(t, "ann", "GET", "/metrics", ""); code != 200 || !strings.Contains(body, "\nscrub_reload_failing 1\n") {
		t.Errorf("after a bad reload, /metrics gave %d", code)
	}

	writeTokens(t, tokens, "cat query", "root admin", "new query")
	drain := func(name string) (err error) {
		for err == nil {
			_, err = streams[name].Recv()
		}
		return err
	}
	expect(t, "the stream of a token that lost its role", drain("cat"), codes.Unauthenticated)
	expect(t, "the owner extends what they may no longer run", extend(t, s.as(t, "cat"), q), codes.PermissionDenied)
	for name, want := range map[string]codes.Code{"new": codes.OK, "ann": codes.Unauthenticated} {
		_, err := s.as(t, name).ListHosts(t.Context(), &scrubv1.ListHostsRequest{})
		expect(t, name, err, want)
	}
	testenv.Eventually(t, "the host to be turned away", func() error {
		if st := host.Status(); st.Connected || st.Err == nil || !strings.Contains(st.Err.Error(), "token") {
			return errors.Join(errors.New("it has not been"), st.Err)
		}
		return nil
	})
	check(t, extend(t, s.as(t, "root"), q))
	for { // A token that has not changed keeps its stream, and hears of the extension.
		update, err := streams["root"].Recv()
		if check(t, err); update.GetUpdate().GetQuery() != nil {
			return
		}
	}
}
