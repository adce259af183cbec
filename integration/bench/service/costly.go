//go:build unix

package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/integration/bench/rig"
)

type page struct{ Body string }

// costlyQuery keeps every core busy hashing pages and logging them, and times the calls of Log.
func costlyQuery(r *rig.Rig) error {
	const share, span = 0.02, 10 * time.Second
	host, err := hostsdk.Start(hostsdk.Config{Service: "pages", Addr: r.Addr, CPUShare: share})
	if err != nil {
		return err
	}
	defer host.Close()
	pages := hostsdk.NewStream[page](host, "page")
	id, err := r.Lease(`SELECT count(*) FROM page WHERE body ~ '(\w+\s){3}\d{4}'`, host)
	if err != nil {
		return err
	}
	body := strings.Repeat("lorem ipsum dolor sit amet ", 2400)
	var inLog atomic.Int64
	var workers sync.WaitGroup
	began, cores := time.Now(), runtime.GOMAXPROCS(0)
	for range cores {
		workers.Go(func() {
			for data := []byte(body); time.Since(began) < span; {
				sha256.Sum256(data)
				before := time.Now()
				pages.Log(context.Background(), &page{Body: body})
				inLog.Add(int64(time.Since(before)))
			}
		})
	}
	workers.Wait()
	counts, err := r.Finish(id)
	used := float64(inLog.Load()) / float64(span) / float64(cores)
	fmt.Printf("A regular expression over %d KB at full load, for %v: %.2f%% of the CPU, %.2f times CPUShare (target: 1.5), at a rate down to %.2g\n",
		len(body)/1000, span, 100*used, used/share, counts.GetThrottledRate())
	return err
}
