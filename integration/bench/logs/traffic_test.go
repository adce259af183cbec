package logs

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// traffic describes a synthetic log of one day.
type traffic struct {
	format string // "combined" or "alb"
	lines  int
	urls   int
	// uniform makes all URLs equally likely. Otherwise they follow Zipf's law.
	uniform bool
	// files is how many files hold the log, if more than one.
	files   int
	gzipped bool
}

var agents = []string{
	"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/%d.0.0.0 Safari/537.36",
	"Mozilla/5.0 (iPhone; CPU iPhone OS 17_%d like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/17.0 Mobile/15E148 Safari/604.1",
	"Mozilla/5.0 (X11; Linux x86_64; rv:109.0) Gecko/20100101 Firefox/%d.0",
	"Mozilla/5.0 (compatible; ExampleBot/2.%d; +https://bot.example.net/about)",
}

// target returns a URL. Its parameters are in order of name, so that DuckDB
// finds the same groups without the work of sorting them.
func target(id uint64) string {
	switch id % 4 {
	case 0:
		return fmt.Sprintf("/products/%d/reviews", id)
	case 1:
		return fmt.Sprintf("/search?lang=en&page=%d&q=item+%d", id%7, id)
	case 2:
		return fmt.Sprintf("/static/img/%08x.jpg", id*2654435761%(1<<32))
	}
	return fmt.Sprintf("/api/v2/items?id=%d", id)
}

// write writes the lines of the nth file.
func (t traffic) write(out io.Writer, n int) error {
	random := rand.New(rand.NewPCG(1, uint64(2+n)))
	zipf := rand.NewZipf(random, 1.1, 1, uint64(t.urls-1))
	statuses := []int{200, 200, 200, 200, 200, 200, 200, 200, 200, 200, 200, 200, 200, 200, 200, 200, 304, 304, 404, 500}
	midnight := time.Date(2026, 11, 26, 0, 0, 0, 0, time.UTC)
	const micros = "2006-01-02T15:04:05.000000Z"
	w, files := bufio.NewWriterSize(out, 64<<10), max(t.files, 1)
	for i := n * t.lines / files; i < (n+1)*t.lines/files; i++ {
		id := zipf.Uint64()
		if t.uniform {
			id = random.Uint64N(uint64(t.urls))
		}
		method := "GET"
		if random.IntN(20) == 0 {
			method = "POST"
		}
		at := midnight.Add(24 * time.Hour / time.Duration(t.lines) * time.Duration(i))
		client := fmt.Sprintf("10.%d.%d.%d", random.IntN(256), random.IntN(256), random.IntN(256))
		agent := fmt.Sprintf(agents[random.IntN(len(agents))], 100+random.IntN(30))
		status, size := statuses[random.IntN(len(statuses))], random.IntN(50_000)
		if t.format == "combined" {
			fmt.Fprintf(w, "%s - - [%s] \"%s %s HTTP/1.1\" %d %d \"https://www.example.com/from/%d\" \"%s\"\n",
				client, at.Format("02/Jan/2006:15:04:05 -0700"), method, target(id), status, size, random.IntN(1000), agent)
			continue
		}
		took := time.Duration(random.IntN(200)) * time.Millisecond
		fmt.Fprintf(w, "https %s app/front/50dc6c495c0c9188 %s:%d 10.0.0.1:80 0.000 %.3f 0.000 %d %d 412 %d "+
			`"%s https://www.example.com:443%s HTTP/1.1" "%s" ECDHE-RSA-AES128-GCM-SHA256 TLSv1.2 `+
			`arn:aws:elasticloadbalancing:eu-west-1:123456789012:targetgroup/web/73e2d6bc24d8a067 "Root=1-%08x-%024x" "www.example.com" `+
			`"session-reused" 0 %s "forward" "-" "-" "10.0.0.1:80" "%d" "-" "-" TID_%016x "-" "-" "-"`+"\n",
			at.Add(took).Format(micros), client, 1024+random.IntN(60000), took.Seconds(), status, status, size,
			method, target(id), agent, at.Unix(), random.Uint64(), at.Format(micros), status, random.Uint64())
	}
	return w.Flush()
}

// save writes the log to dir.
func (t traffic) save(b *testing.B, dir string) {
	z := gzip.NewWriter(nil)
	for n := range max(t.files, 1) {
		name := fmt.Sprintf("access-%04d.log", n)
		if t.gzipped {
			name += ".gz"
		}
		file, err := os.Create(filepath.Join(dir, name))
		check(b, err)
		if t.gzipped {
			z.Reset(file)
			check(b, t.write(z, n))
			check(b, z.Close())
		} else {
			check(b, t.write(file, n))
		}
		check(b, file.Close())
	}
	check(b, exec.Command("sync").Run()) // or the kernel would write it out during the first timed runs
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
