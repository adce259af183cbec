package sql_test

import (
	"strings"
	"testing"

	"github.com/scrub/scrub/internal/schema"
	"github.com/scrub/scrub/internal/sql"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func TestDoubts(t *testing.T) {
	host := schema.Host{Info: &scrubv1.HostInfo{}, Streams: map[string]*scrubv1.StreamSchema{}}
	for _, name := range []string{"grpc.server", "own"} {
		host.Streams[name] = &scrubv1.StreamSchema{Name: name, Columns: []*scrubv1.Field{
			schema.Column("method", schema.String, ""), schema.Column("code", schema.String, ""), schema.Column("ms", schema.Float, ""),
		}}
	}
	for query, want := range map[string]string{
		"SELECT percentile(ms, 0.95) FROM own":                                                 "did you mean 95?",
		"SELECT percentile(ms, 99.9), percentile(ms, 0.1) FROM own":                            "",
		"SELECT count(*) FILTER (WHERE code = 'NOT_FOUND') FROM grpc.server":                   "did you mean NotFound?",
		"SELECT ms FROM grpc.server WHERE ms > 1 AND 'ok' <> code":                             "did you mean OK?",
		"SELECT ms FROM grpc.server WHERE method IN ('/a.B/Get', 'Put')":                       "never 'Put'",
		"SELECT a.ms FROM own a JOIN grpc.server b USING (_request_id) WHERE b.method = 'Get'": "never 'Get'",
		"SELECT ms FROM grpc.server WHERE code IN ('OK', 'Unauthenticated', 'Code(99)')":       "",
		"SELECT ms FROM grpc.server WHERE lower(code) = 'ok' AND method LIKE '%Get'":           "",
		"SELECT ms FROM own WHERE code = 'x' AND method = 'GET'":                               "",
	} {
		plan, err := sql.Compile(query, []schema.Host{host}, sql.Limits{})
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(sql.Doubts(plan), "\n"); !strings.HasSuffix(got, want) || want == "" && got != "" {
			t.Errorf("%s: the doubts are %q, want %q", query, got, want)
		}
	}
}
