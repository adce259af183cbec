package bind_test

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/scrub/scrub/internal/bind"
	"github.com/scrub/scrub/internal/engine/enginetest"
	"github.com/scrub/scrub/internal/schema"
)

type (
	Password        string
	SensitiveString string
	APIKey          []byte
	SessionToken    string
	PageToken       string
	hushed          string
	day             time.Time
	link            url.URL
)

func (hushed) LogValue() slog.Value { return slog.StringValue("***") }

func TestTypesThatServicesDefine(t *testing.T) {
	event := &struct {
		Login    Password
		Note     *SensitiveString
		Keys     []APIKey
		Quiet    hushed
		Sessions map[SessionToken]int
		Jar      []*http.Cookie
		Extra    any
		Next     PageToken
		Day      day
		Link     link
		Grid     map[[2]int]int
		ByUser   map[User]int
		Headers  map[string]string
		DSN      string
		Err      error
	}{
		"hunter2", new(SensitiveString("hunter2")), []APIKey{APIKey("hunter2")}, "hunter2", map[SessionToken]int{"hunter2": 1},
		[]*http.Cookie{{Name: "s", Value: "hunter2"}}, []any{Password("hunter2"), 1}, "p2", day(time.Unix(5, 0)),
		link{RawQuery: "token=hunter2"}, map[[2]int]int{{1, 2}: 3, {4, 5}: 6}, map[User]int{{Country: "DE", Email: "hunter2"}: 1},
		map[string]string{"Location": "/cb?token=hunter2"}, "app:hunter2@tcp(db)/shop",
		fmt.Errorf("paying: %w", &url.Error{Op: "Get", URL: "https://a.example/?api_key=hunter2", Err: io.EOF}),
	}
	for path, want := range map[string]string{
		"login": "NULL", "note": "NULL", "keys": "NULL", "quiet": "NULL", "sessions": "NULL", "jar.value": "NULL", "extra": "[NULL 1]",
		"next": "p2", "day": "1970-01-01T00:00:05Z", "link.raw_query": "token=REDACTED", "grid": "{[1,2]:3 [4,5]:6}",
		"by_user":          `{{"country":"DE","email":null,"manager":null,"pw":null}:1}`,
		"headers.Location": "/cb?token=REDACTED", "dsn": "REDACTED@tcp(db)/shop",
		"err": `paying: Get "https://a.example/?api_key=REDACTED": EOF`,
	} {
		if got := column(t, event, path); got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}
	if whole := enginetest.Format(bind.New(schema.Secrets{}).Read(event, nil)); strings.Contains(whole, "hunter2") {
		t.Errorf("the whole event is %s", whole)
	}
}
