//go:build linux || darwin

package shm

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scrub/scrub/internal/metric"
)

const childVariable = "SHM_TEST_CHILD"

// The child takes turns and shows its count of them, until it is killed or a minute has passed.
func TestMain(m *testing.M) {
	if os.Getenv(childVariable) == "" {
		os.Exit(m.Run())
	}
	var turns atomic.Int64
	rate, err := SharedRate(1000, "server")
	if err == nil {
		_, err = Publish(Process{Command: "child"}, []metric.Metric{metric.New("turns_total", "", turns.Load)})
	}
	if fmt.Println(err); err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for ; ctx.Err() == nil; turns.Add(1) {
		rate.Wait(ctx)
	}
}

func startChild(t *testing.T) *exec.Cmd {
	child := exec.CommandContext(t.Context(), os.Args[0])
	child.Env = append(os.Environ(), childVariable+"=1")
	out, err := child.StdoutPipe()
	if err == nil {
		err = child.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = child.Wait() })
	if line, _ := bufio.NewReader(out).ReadString('\n'); line != "<nil>\n" {
		t.Fatalf("the child said %q", line)
	}
	return child
}

func inspect(t *testing.T) ([]Board, int) {
	boards, dead, err := Inspect()
	if err != nil {
		t.Fatal(err)
	}
	return boards, dead
}

func TestKilledProcessesHoldUpNobodyAndAreSweptAway(t *testing.T) {
	t.Setenv(DirVariable, t.TempDir())
	children := []*exec.Cmd{startChild(t), startChild(t), startChild(t)}
	for len(children) > 0 {
		was, _ := inspect(t)
		if len(was) != len(children) || was[0].PID != children[0].Process.Pid || !slices.Equal(was[0].Names, []string{"scrub_turns_total"}) {
			t.Fatalf("with %d children, Inspect gave %+v", len(children), was)
		}
		for deadline := time.Now().Add(50 * time.Second); ; time.Sleep(10 * time.Millisecond) {
			if now, _ := inspect(t); now[0].Values[0] > was[0].Values[0]+20 {
				break
			} else if time.Now().After(deadline) {
				t.Fatal("a survivor gets no turns")
			}
		}
		_ = children[0].Process.Kill()
		_ = children[0].Wait()
		children = children[1:]
		if _, dead := inspect(t); dead != 1 {
			t.Errorf("Inspect found %d dead, want 1", dead)
		}
	}
	dir, _ := folder()
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestABoardThatIsHalfMadeIsPassedOver(t *testing.T) {
	t.Setenv(DirVariable, t.TempDir())
	r, err := attach(boardPrefix+"x", 64)
	if err != nil {
		t.Fatal(err)
	}
	defer r.close()
	for _, words := range [][2]int64{{0, 0}, {0, 2}, {8, 1}, {1 << 40, 1}, {8, 1 << 61}, {8, -9}} {
		r.word(headerBytesWord).Store(words[0])
		r.word(countWord).Store(words[1])
		if boards, dead := inspect(t); len(boards)+dead > 0 {
			t.Errorf("%v gave %v, and %d dead", words, boards, dead)
		}
	}
}

func TestTheFolderIsPrivate(t *testing.T) {
	t.Setenv(DirVariable, t.TempDir())
	share(t, 1, "server")
	dir, _ := folder()
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	for _, path := range append(files, dir) {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
	if err := os.Chmod(dir, 0o777); err != nil {
		t.Fatal(err)
	}
	if _, err := SharedRate(1, "server"); err == nil || !strings.Contains(err.Error(), "only this user") {
		t.Errorf("a folder open to all gave %v", err)
	}
}
