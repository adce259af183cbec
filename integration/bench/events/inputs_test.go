package events

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scrub/scrub/internal/archive"
	"github.com/scrub/scrub/internal/blob"
	"github.com/scrub/scrub/internal/event"
)

var keep = flag.String("keep", "", "a `folder` that keeps the generated archives between runs")

// An input is an archive of one day.
type input struct {
	name          string
	events, files int
	record        func(dst []byte, i int) []byte
	foreign       bool // its files are compressed by the standard library, each in one piece
}

var (
	usual    = input{"usual", 2_000_000, 8, appendRecord, false}
	small    = input{"small", 10_000, 8, appendRecord, false}
	tenfold  = input{"tenfold", 20_000_000, 80, appendRecord, false}
	crumbs   = input{"crumbs", 500_000, 5000, appendRecord, false}
	foreign  = input{"foreign", 2_000_000, 8, appendRecord, true}
	wideOnes = input{"wide", 300_000, 8, appendWideRecord, false}
)

// appendWideRecord appends about 1 KB: an order with 30 fields, some of them objects and arrays.
func appendWideRecord(dst []byte, i int) []byte {
	dst = fmt.Appendf(dst, `{"order":"%016x","agent":"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/%d.0.%d.0","items":[`,
		uint64(i)*0x9E3779B97F4A7C15, 100+i%30, i%6000)
	for n := range 1 + i%5 {
		dst = fmt.Appendf(dst, `{"sku":"SKU-%d","title":"A \"fine\" thing, no. %d","quantity":%d,"price":%v},`,
			(i>>n)%9973, (i>>n)%997, 1+(i>>n)%4, float64((i>>n)%8000)/100)
	}
	dst = append(dst[:len(dst)-1], ']')
	for n := range 24 {
		dst = fmt.Appendf(dst, `,"attribute_%d":"value %d"`, n, (i>>n)%(2+n))
	}
	return fmt.Appendf(dst, `,"customer":{"id":%d,"address":{"street":"%d Long Road","city":"City %d"},"visit":%s},"total":%d}`,
		i%1_000_003, i%400, i%200, appendRecord(nil, i), i%500)
}

// scratch holds the archives of all the benchmarks of a run, unless they are kept.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "archives"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

// root makes the archive when it is first wanted.
func (in input) root(b *testing.B) string {
	root := filepath.Join(cmp.Or(*keep, scratch), in.name)
	if _, err := os.Stat(root); errors.Is(err, fs.ErrNotExist) {
		var group errgroup.Group
		group.SetLimit(runtime.GOMAXPROCS(0))
		for file := range in.files {
			group.Go(func() error { return in.write(b, root, file) })
		}
		check(b, group.Wait())
	}
	return root
}

// write stores one file as a collector would.
func (in input) write(b *testing.B, root string, file int) (err error) {
	rng, count := rand.New(rand.NewPCG(1, uint64(file))), in.events/in.files
	id := event.ID{Sender: event.DeriveSender(in.name)}
	e := event.Event{Service: "web"}
	var lines []byte
	for i := file * count; i < (file+1)*count; i++ {
		id.Counter = uint64(i)
		e.ID, e.Key, e.Host = id.String(), []string{"ui.view", "ui.click"}[rng.IntN(2)], fmt.Sprint("web-", rng.IntN(20))
		e.Time, e.Data = time.Date(2026, 11, 26, 0, 0, 0, i*1e6, time.UTC), in.record(e.Data[:0], rng.IntN(1<<30))
		if lines, err = e.AppendTrusted(lines); err != nil {
			return err
		}
	}
	if !in.foreign {
		batch := archive.New(root).NewBatch()
		return errors.Join(batch.Add(lines), batch.Commit(b.Context()))
	}
	var packed bytes.Buffer
	z := gzip.NewWriter(&packed)
	_, err = z.Write(lines)
	return errors.Join(err, z.Close(), blob.WriteFile(fmt.Sprintf("%s/2026/11/26/%d.json.gz", root, file), packed.Bytes()))
}
