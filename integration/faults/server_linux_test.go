package faults

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/scrub/scrub/integration/testenv"
)

// server is a control plane or a collector, through all of its restarts.
type server struct {
	*testenv.Process
	world      *world
	name       string
	args       []string
	addr, http string
	// front is how hosts reach it, and etcd and redis are its own ways to the stores.
	front       *testenv.Proxy
	etcd, redis []*testenv.Proxy
}

func (w *world) newServer(command, addr string) *server {
	w.named++
	s := &server{world: w, name: fmt.Sprint(command, w.named), addr: addr, http: testenv.FreeAddr(w.t), front: testenv.NewProxy(w.t, addr)}
	s.front.Requests.Spy(w.history.overhear)
	var endpoints []string
	for _, member := range w.etcd {
		link := testenv.NewProxy(w.t, member.Addr)
		s.etcd, endpoints = append(s.etcd, link), append(endpoints, link.Addr)
	}
	for _, node := range w.redis {
		if node.Link == nil {
			s.redis = append(s.redis, testenv.NewProxy(w.t, node.Addr))
		} else {
			s.redis = append(s.redis, node.Link)
		}
	}
	s.args = []string{command, "--listen", addr, "--http", s.http, "--etcd", strings.Join(endpoints, ","), "--redis", s.redis[0].Addr}
	return s
}

func (w *world) newControlPlane() *server { return w.newServer("controlplane", testenv.FreeAddr(w.t)) }

// newCollector makes a collector with an address of its own, or one that shares the given address.
func (w *world) newCollector(shared string) (s *server) {
	if shared == "" {
		s = w.newServer("collector", testenv.FreeAddr(w.t))
		s.args = append(s.args, "--advertise", s.front.Addr)
	} else {
		s = w.newServer("collector", shared)
		s.args = append(s.args, "--share-port")
	}
	s.args = append(s.args, "--data-dir", filepath.Join(w.dir, s.name), "--archive", w.archive())
	return s
}

// start runs the server until it is ready. It gives up at once if a store is away, so as under any
// supervisor it may take several tries.
func (s *server) start(env ...string) *server {
	w := s.world
	s.Process = nil
	testenv.Eventually(w.t, s.name+" to be ready", func() error {
		if s.Process == nil || exited(s.Process) {
			cmd := exec.Command(w.scrub, s.args...)
			cmd.Env = append(append([]string{"HOME=" + w.dir}, w.env...), env...)
			s.Process = w.launch(cmd, s.name+".log", s.name+".log")
		}
		_, err := s.get("/readyz")
		return err
	})
	return s
}

var prober = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

func (s *server) get(path string) (string, error) {
	response, err := prober.Get("http://" + s.http + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s%s says %s", s.name, path, body)
	}
	return string(body), err
}

// launch starts a process whose output is added to files of the world's folder.
func (w *world) launch(cmd *exec.Cmd, stdout, stderr string) *testenv.Process {
	open := func(name string) *os.File {
		return must(os.OpenFile(filepath.Join(w.dir, name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600))(w.t)
	}
	out, errs := open(stdout), open(stderr)
	defer out.Close()
	defer errs.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = out, errs, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return testenv.Start(w.t, cmd)
}

func exited(p *testenv.Process) bool {
	select {
	case <-p.Exited():
		return true
	default:
		return false
	}
}

// terminate sends SIGTERM, and waits for the process to end.
func (w *world) terminate(name string, p *testenv.Process) {
	w.signal(p, syscall.SIGTERM)
	select {
	case <-p.Exited():
	case <-time.After(testenv.Patience):
		w.t.Fatalf("%s did not end on SIGTERM", name)
	}
}

func (w *world) signal(p *testenv.Process, signal syscall.Signal) {
	if err := p.Signal(signal); err != nil {
		w.t.Fatalf("a process has ended by itself: %v", err)
	}
}
