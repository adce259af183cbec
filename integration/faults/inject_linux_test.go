package faults

import (
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/scrub/scrub/integration/testenv"
)

const (
	clockSkew    = 3 * time.Second
	maxLinkDelay = 150 * time.Millisecond
)

// A fault breaks something, and returns the function that mends it.
type fault struct {
	name   string
	inject func(*world) (heal func())
}

// processFaults strike Scrub's own processes. Any of them may be combined with one of the others.
var processFaults = []fault{
	{"kill a collector", func(w *world) func() { return pick(w, w.collectors).kill() }},
	{"kill a control plane", func(w *world) func() { return pick(w, w.planes).kill() }},
	{"kill hosts", func(w *world) func() { return w.replaceHosts(func(p *hostProcess) { p.Kill() }) }},
	{"freeze a collector", func(w *world) func() { return w.freeze(pick(w, w.collectors).Process) }},
	{"freeze a control plane", func(w *world) func() { return w.freeze(pick(w, w.planes).Process) }},
	{"freeze hosts", freezeHosts},
	{"close hosts", func(w *world) func() { return w.replaceHosts(func(p *hostProcess) { w.terminate(p.name, p.Process) }) }},
	{"skew a collector's clock", func(w *world) func() { return pick(w, w.collectors).skew() }},
	{"skew a control plane's clock", func(w *world) func() { return pick(w, w.planes).skew() }},
	{"fill a collector's disk", func(w *world) func() { return pick(w, w.collectors).fillDisk() }},
}

var linkFaults = []fault{
	{"cut hosts from a collector", func(w *world) func() { return w.cut(pick(w, w.collectors).front) }},
	{"lose a collector's acknowledgements", loseAcknowledgements},
	{"cut hosts from a control plane", func(w *world) func() { return w.cut(pick(w, w.planes).front) }},
	{"cut a server from etcd", func(w *world) func() { return w.cut(w.anyServer().etcd...) }},
	{"cut a server from Redis", func(w *world) func() { return w.cut(w.anyServer().redis...) }},
	{"slow a server's links", slowLinks},
}

func (w *world) anyServer() *server { return pick(w, slices.Concat(w.planes, w.collectors)) }

func (s *server) kill() (heal func()) {
	s.Kill()
	return func() { s.start() }
}

func (w *world) freeze(processes ...*testenv.Process) (heal func()) {
	send := func(signal syscall.Signal) {
		for _, p := range processes {
			w.signal(p, signal)
		}
	}
	send(syscall.SIGSTOP)
	return func() { send(syscall.SIGCONT) }
}

func freezeHosts(w *world) (heal func()) {
	end, thaw := w.history.begin(&w.history.freezes), w.freeze(pick(w, w.hosts).Process)
	return func() { thaw(); end() }
}

func (w *world) replaceHosts(stop func(*hostProcess)) (heal func()) {
	i := w.random.IntN(len(w.hosts))
	stop(w.hosts[i])
	return func() { w.hosts[i] = w.startHosts() }
}

// skew restarts a server with its clock ahead or behind.
func (s *server) skew() (heal func()) {
	w := s.world
	end := w.history.begin(&w.history.skews)
	w.terminate(s.name, s.Process)
	s.start("CLOCK_SKEW=" + pick(w, []time.Duration{clockSkew, -clockSkew}).String())
	if slices.Contains(w.planes, s) {
		w.balancer.Sever() // so that some hosts come back to it
	}
	return func() {
		w.terminate(s.name, s.Process)
		end()
		s.start()
	}
}

// fillDisk makes every write to a file fail in the one process, by a limit on the size of files.
func (s *server) fillDisk() (heal func()) {
	var usual unix.Rlimit
	must(0, unix.Prlimit(s.Pid, unix.RLIMIT_FSIZE, nil, &usual))(s.world.t)
	must(0, unix.Prlimit(s.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 0, Max: usual.Max}, nil))(s.world.t)
	return func() { must(0, unix.Prlimit(s.Pid, unix.RLIMIT_FSIZE, &usual, nil))(s.world.t) }
}

// cut stops the bytes on some links, one way or both. In the end they are either delivered late, or lost
// with their connections.
func (w *world) cut(links ...*testenv.Proxy) (heal func()) {
	ways, lose := w.random.IntN(3), w.random.IntN(2) == 0
	for _, link := range links {
		if ways != 0 {
			link.Requests.Shut()
		}
		if ways != 1 {
			link.Replies.Shut()
		}
	}
	return func() { mend(lose, links...) }
}

func mend(lose bool, links ...*testenv.Proxy) {
	for _, link := range links {
		if lose {
			link.Sever()
		}
		link.Requests.Open()
		link.Replies.Open()
	}
}

// loseAcknowledgements makes hosts send again batches that have been stored.
func loseAcknowledgements(w *world) (heal func()) {
	link := pick(w, w.collectors).front
	link.Replies.Shut()
	return func() { mend(true, link) }
}

func slowLinks(w *world) (heal func()) {
	s := w.anyServer()
	delay := func(d time.Duration) {
		for _, link := range slices.Concat(s.etcd, s.redis, []*testenv.Proxy{s.front}) {
			link.Requests.Delay(d)
			link.Replies.Delay(d)
		}
	}
	delay(maxLinkDelay / time.Duration(1+w.random.IntN(3)))
	return func() { delay(0) }
}
