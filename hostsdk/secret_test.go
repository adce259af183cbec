package hostsdk_test

import (
	"bytes"
	"strings"
	"testing"

	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/internal/agent/agenttest"
	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

type account struct {
	Name, NewPassword, Birthday string
	Email                       string `scrub:"redact"`
}

type login struct {
	Key      string
	Account  account
	Accounts []*account
	Form     map[string]string
	Extra    any
}

// Guarantee 6.
func TestASecretDoesNotLeaveItsHost(t *testing.T) {
	t.Parallel()
	const secret = "hunter2"
	host, fleet := start(t, hostsdk.Config{SecretNames: []string{"birthday"}})
	logins, client := hostsdk.NewStream[login](host, "login"), serve(t, host)

	for _, text := range []string{
		`SELECT account.email FROM login`, `SELECT count(*) FROM login WHERE account.new_password LIKE 'h%'`,
		`SELECT count(*) FROM login GROUP BY form['X-Api-Key']`, `SELECT accounts.birthday FROM login`, `SELECT extra.token FROM login`,
	} {
		if _, err := fleet.Compile("login", text); err == nil || !strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gave %v", text, err)
		}
	}
	// The host does not rely on the control plane for that.
	for _, path := range [][]string{{"account", "EMAIL"}, {"form", "birthday"}, {"extra", "a", "password"}} {
		plan, _ := fleet.Compile("login", `SELECT key FROM login`)
		plan.Inputs[0] = &scrubv1.Input{Path: path, Kind: schema.String}
		if _, reason := fleet.Lease(plan); !strings.Contains(reason, "secret") {
			t.Errorf("a plan that reads %q gave %q", path, reason)
		}
	}

	// A header is found in any case, so no spelling of its name may pass for a harmless one.
	for _, name := range []string{"x-aUth", "authorİzation"} {
		plan, _ := fleet.Compile("grpc.client", `SELECT metadata['link'] FROM grpc.client`)
		plan.Inputs[0].Path[1] = name
		if _, reason := fleet.Lease(plan); !strings.Contains(reason, "secret") {
			t.Errorf("a plan that reads the header %s gave %q", name, reason)
		}
	}

	queries := map[*agenttest.Query]string{
		run(t, host, fleet, "login", `SELECT account, accounts, form, extra, extra.email FROM login`): "{birthday:NULL email:NULL name:n new_password:NULL} | " +
			"[{birthday:NULL email:NULL name:n new_password:NULL}] | {X-Api-Key:NULL} | {birthday:NULL email:NULL name:n new_password:NULL} | NULL",
		run(t, host, fleet, "login", `SELECT form[key], count(*) FROM login GROUP BY 1`):                         "NULL | 1",
		run(t, host, fleet, "login", `SELECT count(*) FROM login WHERE form[key] LIKE 'h%' OR extra.email > ''`): "0",
		run(t, host, fleet, "grpc.client", `SELECT metadata FROM grpc.client`):                                   "{authorization:NULL link:/a?token=REDACTED session-token-bin:NULL}",
		run(t, host, fleet, "grpc.server", `SELECT metadata['link'], metadata IS NULL FROM grpc.server`):         "/a?token=REDACTED | false",
	}
	a := account{"n", secret, secret, secret}
	logins.Log(ctx, &login{Key: "X-Api-Key", Account: a, Accounts: []*account{&a}, Form: map[string]string{"X-Api-Key": secret}, Extra: a})
	outgoing := metadata.AppendToOutgoingContext(ctx, "authorization", secret, "link", "/a?token="+secret, "session-token-bin", secret)
	if _, err := client.UnaryCall(outgoing, newRequest(1)); err != nil {
		t.Fatal(err)
	}
	for q, want := range queries {
		expect(t, q.Finish().Text, want)
		for _, b := range q.Batches() {
			if wire, _ := proto.Marshal(b); bytes.Contains(wire, []byte(secret)) {
				t.Errorf("the secret is in %v", b)
			}
		}
	}
}
