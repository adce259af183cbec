package scale

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/integration/testenv"
)

// hostsPerProcess keeps a child, with two connections for each host, under the usual limits on descriptors.
const hostsPerProcess = 2500

const pollInterval = 500 * time.Microsecond

// children are what the test binary becomes, by its first argument.
var children = map[string]func(addr string, n int) error{"hosts": serveHosts, "bare": serveBare}

func TestMain(m *testing.M) {
	if len(os.Args) != 4 || children[os.Args[1]] == nil {
		m.Run()
		return
	}
	n, err := strconv.Atoi(os.Args[3])
	if err == nil {
		err = children[os.Args[1]](os.Args[2], n)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

type call struct {
	Method string
	Millis float64
}

type host struct {
	*hostsdk.Host
	calls *hostsdk.Stream[call]
}

// states are what a child can be told to wait for, on every one of its hosts.
var states = map[string]func(host) bool{
	"attached": func(h host) bool { return h.Status().Connected },
	"detached": func(h host) bool { return !h.Status().Connected },
	"running":  func(h host) bool { return h.calls.Enabled() },
	"idle":     func(h host) bool { return !h.calls.Enabled() },
}

// serveHosts is a child. It answers each line of its input with a number.
func serveHosts(addr string, n int) error {
	empty, hosts := liveBytes(), make([]host, n)
	for i := range hosts {
		h, err := hostsdk.Start(hostsdk.Config{Service: "shop", Name: fmt.Sprint(os.Getpid(), "-", i), Addr: addr, Logger: slog.New(slog.DiscardHandler)})
		if err != nil {
			return err
		}
		hosts[i] = host{h, hostsdk.NewStream[call](h, "calls")}
	}
	for commands := bufio.NewScanner(os.Stdin); commands.Scan(); {
		switch commands.Text() {
		case "memory":
			fmt.Println(liveBytes() - empty)
		case "log":
			for _, h := range hosts {
				h.calls.Log(context.Background(), &call{"Get", 1})
			}
			fmt.Println(n)
		default:
			for _, h := range hosts {
				for !states[commands.Text()](h) {
					time.Sleep(pollInterval)
				}
			}
			fmt.Println(n)
		}
	}
	return nil
}

func liveBytes() int64 {
	runtime.GC()
	runtime.GC() // Pools are emptied in two steps.
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc + m.StackInuse)
}

type child struct {
	*testenv.Process
	commands io.Writer
	replies  io.Reader
}

// fleet is the parent's handle on all the hosts.
type fleet struct {
	b        *testing.B
	children []child
}

func startFleet(b *testing.B, kind, addr string, size int) fleet {
	f := fleet{b: b}
	for ; size > 0; size -= hostsPerProcess {
		cmd := exec.Command(must(os.Executable())(b), kind, addr, strconv.Itoa(min(size, hostsPerProcess)))
		commands, replies := must(cmd.StdinPipe())(b), must(cmd.StdoutPipe())(b)
		f.children = append(f.children, child{testenv.Start(b, cmd), commands, bufio.NewReader(replies)})
	}
	return f
}

func (f fleet) kill() {
	for _, c := range f.children {
		c.Kill()
	}
}

// do gives all the children a command at once, and returns the sum of their answers.
func (f fleet) do(command string) (sum int64) {
	for _, c := range f.children {
		must(fmt.Fprintln(c.commands, command))(f.b)
	}
	for _, c := range f.children {
		var n int64
		must(fmt.Fscanln(c.replies, &n))(f.b)
		sum += n
	}
	return sum
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
