package logs

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/replay"
)

// awkwardTargets are accepted by nginx, and changed or refused by URL libraries.
var awkwardTargets = []string{
	"/plain", "//double//slash", "/a/../b/./c", "/a%2Fb%2fc", "/%7Euser", "/bare?", "/twice??x",
	"/pipe|bar;semi=1", "/q?z=1&a=2&z=0", "/q?p=100%&r=%zz", "/q?a=b+c%20d&&=", `/quote"d\back\x41`,
	"/brace{s}[0]^`<>", "/caf\xc3\xa9?\xe2\x82\xac", "/latin\xe9?\xff\xfe", "/hash#part", "/*", "/" + strings.Repeat("long", 1500),
}

const nginxConfig = `
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	access_log access.log combined;
	server { listen %s; return 200 ok; }
}`

func TestNginxLogReplaysByteForByte(t *testing.T) {
	nginx, dir := testenv.Program(t, "nginx"), t.TempDir()
	addr, log := testenv.FreeAddr(t), filepath.Join(dir, "access.log")
	check(t, os.WriteFile(filepath.Join(dir, "nginx.conf"), fmt.Appendf(nil, nginxConfig, addr), 0o600))
	testenv.Start(t, exec.Command(nginx, "-p", dir, "-c", "nginx.conf", "-e", "stderr"))
	testenv.Eventually(t, "nginx listens", func() error { return exchange(addr, "") })

	const headers = " HTTP/1.1\r\nHost: a\r\nConnection: close\r\nUser-Agent: probe \"one\" \\ \xff\r\n\r\n"
	messages := []string{"POST /write" + headers, "\x16\x03\x01 not HTTP\r\n\r\n"}
	for _, target := range awkwardTargets {
		messages = append(messages, "GET "+target+headers, "GET "+target+headers)
	}
	for _, message := range messages {
		check(t, exchange(addr, message))
	}
	testenv.Eventually(t, "nginx logs every request", func() error {
		text, err := os.ReadFile(log)
		if n := strings.Count(string(text), "\n"); err == nil && n != len(messages) {
			err = fmt.Errorf("%d lines of %d", n, len(messages))
		}
		return err
	})

	recorder := startRecorder(t)
	report, err := replay.Run(t.Context(), replay.Config{Sources: []string{log}, Target: recorder.addr})
	check(t, err)
	var want []string
	for _, target := range awkwardTargets {
		want = append(want, "GET "+target+" HTTP/1.1\r\n")
	}
	slices.Sort(want)
	if got := recorder.requestLines(); !slices.Equal(got, want) {
		t.Errorf("the target got\n%.100q\nwant\n%.100q", got, want)
	}
	if report.Failure != "" || report.Read != int64(len(messages)) || report.Skipped["write"] != 1 || report.Skipped["not_a_request"] != 1 {
		t.Errorf("read %d, skipped %v, failure %q", report.Read, report.Skipped, report.Failure)
	}
}

// exchange sends raw bytes, and waits for the server to hang up if there were any.
func exchange(addr, message string) error {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err = io.WriteString(conn, message); err == nil && message != "" {
		_, err = io.Copy(io.Discard, conn)
	}
	return err
}

// recorder is a server that keeps request lines as they came. That of net/http
// would refuse some of them.
type recorder struct {
	addr  string
	mu    sync.Mutex
	lines []string
}

func startRecorder(t *testing.T) *recorder {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	r := &recorder{addr: listener.Addr().String()}
	var wg sync.WaitGroup
	wg.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			wg.Go(func() { r.serve(conn) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		wg.Wait()
	})
	return r
}

func (r *recorder) serve(conn net.Conn) {
	defer conn.Close()
	in := bufio.NewReader(conn)
	first, err := in.ReadString('\n')
	for line := first; err == nil && line != "\r\n"; {
		line, err = in.ReadString('\n')
	}
	if err != nil {
		return
	}
	r.mu.Lock()
	r.lines = append(r.lines, first)
	r.mu.Unlock()
	_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n") // a failure shows in the verdict
}

func (r *recorder) requestLines() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(slices.Values(r.lines))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
