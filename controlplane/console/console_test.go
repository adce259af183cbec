package console_test

import (
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/scrub/scrub/controlplane/console"
	"github.com/scrub/scrub/internal/stack"
)

type server struct {
	*testing.T
	url string
}

func start(t *testing.T) server {
	t.Helper()
	servers, err := stack.Start(t.Context(), stack.Config{HTTP: "127.0.0.1:0", Mount: console.Mount})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = servers.Close() })
	return server{t, servers.HTTPURL()}
}

type answer struct {
	code   int
	header http.Header
	body   string
}

// ask sends a GET, or a POST of JSON if there is a body. headers are names and values in turn.
func (s server) ask(target, body string, headers ...string) answer {
	s.Helper()
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(s.Context(), method, s.url+target, strings.NewReader(body))
	if err != nil {
		s.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		s.Fatal(err)
	}
	return answer{response.StatusCode, response.Header, string(text)}
}

func TestTheBridgeEndsEachCallWithItsStatus(t *testing.T) {
	s := start(t)
	for _, c := range []struct{ method, body, want string }{
		{"ListQueries", `{}`, `^\{"message":\{\}\}\n\{"status":\{\}\}\n$`},
		{"CheckQuery", `{"sql": "SELECT 1 +"}`, `"offset":10.*\n\{"status":\{\}\}\n$`},
		{"CreateQuery", `{"sql": "SELECT"}`, `^\{"status":\{"code":3,.*scrub.v1.SqlError`},
		{"WatchResults", `{"id": "nothing"}`, `^\{"status":\{"code":5,`},
		{"ListQueries", `{"colour": 1}`, `^\{"status":\{"code":3,.*colour`},
		{"ListQueries", `{`, `^\{"status":\{"code":3,`},
		{"CheckQuery", `{"sql": "` + strings.Repeat("x", 1<<20) + `"}`, `"code":3,.*over the limit`},
		{"Attach", `{}`, `"code":12,`},
		{"..%2Fscrub.v1.LeaseService%2FAttach", `{}`, `"code":12,`},
	} {
		if got := s.ask("/api/"+c.method, c.body); !regexp.MustCompile(c.want).MatchString(strings.TrimLeft(got.body, "\n")) {
			t.Errorf("%s %.40s: got %d %q, want %s", c.method, c.body, got.code, got.body, c.want)
		}
	}
}

func TestOtherSitesAreRefused(t *testing.T) {
	s := start(t)
	const save = `{"name": "planted", "sql": "SELECT 1 FROM s", "unchecked": true}`
	for _, header := range [][]string{
		{"Host", "other.example"}, {"Origin", "http://other.example"}, {"Origin", "null"}, {"Content-Type", "text/plain"},
	} {
		if got := s.ask("/api/SaveQuery", save, header...); got.code < 400 {
			t.Errorf("%v: got %d %s", header, got.code, got.body)
		}
	}
	if got := s.ask("/", "", "Host", "other.example"); got.code != http.StatusForbidden {
		t.Errorf("the page was served under another name: %d", got.code)
	}
	if got := s.ask("/api/ListSavedQueries", "{}"); strings.Contains(got.body, "planted") {
		t.Errorf("a refused call took effect: %s", got.body)
	}
	if got := s.ask("/api/SaveQuery", save, "Origin", s.url); !strings.Contains(got.body, "planted") {
		t.Errorf("the console's own origin got %d %s", got.code, got.body)
	}
}

func TestThePageNeedsOnlyItsOwnFiles(t *testing.T) {
	s := start(t)
	page := s.ask("/", "")
	if policy := page.header.Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}
	if again := s.ask("/", "", "If-None-Match", page.header.Get("ETag")); again.code != http.StatusNotModified {
		t.Errorf("an unchanged page got %d", again.code)
	}
	if listing := s.ask("/assets/", ""); listing.code != http.StatusNotFound {
		t.Errorf("a folder got %d", listing.code)
	}

	references := regexp.MustCompile(`(?:^import.*?from ?|<link.* href=|<script.* src=)["']([^"']+)["']`)
	reached := map[string]bool{}
	var visit func(name, text string)
	visit = func(name, text string) {
		for line := range strings.Lines(text) {
			if match := references.FindStringSubmatch(line); match != nil {
				if next := path.Join(path.Dir(name), match[1]); !reached[next] {
					reached[next] = true
					file := s.ask(next, "")
					if file.code != http.StatusOK {
						t.Errorf("%s needs %s, which got %d", name, match[1], file.code)
					}
					visit(next, file.body)
				}
			}
		}
	}
	visit("/index.html", page.body)
	modules, _ := fs.Glob(os.DirFS("."), "assets/*/*.js")
	for _, name := range modules {
		if !reached["/"+name] {
			t.Errorf("nothing loads %s", name)
		}
	}
}
