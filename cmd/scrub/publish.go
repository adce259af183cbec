package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/scrub/scrub/cmd/scrub/internal/control"
	"github.com/scrub/scrub/cmd/scrub/internal/importer"
	"github.com/scrub/scrub/internal/blob"
	"github.com/scrub/scrub/internal/event"
	"github.com/scrub/scrub/internal/publish"
	"github.com/scrub/scrub/internal/textout"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	// publishBytes is how far reading may get ahead of the collector.
	publishBytes = 4 << 20
	// publishWindDown is how long an interrupted import goes on sending what it has read.
	publishWindDown = 5 * time.Second
)

func newPublishCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "publish KEY [SOURCE...]",
		Short: "Send JSON records as events",
		Long: `Sends each JSON record as the data of an event under KEY. A SOURCE is a file, a
folder, an s3:// location, a URL or - (the default) for standard input. It holds
JSON lines, arrays or single objects, plain or compressed by gzip or zstd. A
URL's "Link: rel=next" is followed within its origin.

It reads only as fast as a collector acknowledges, and waits through an outage.
It stops at a bad record, with everything before that published.`,
		Example: `  echo '{"version": "v42"}' | scrub publish deploy.checkout
  scrub publish order.paid s3://acme-exports/orders/ \
    --transform "SELECT id, total * 100 AS cents, paid_at AS _time WHERE total > 0"`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return checkArgs(cmd, args)
			}
			if err := event.CheckPublishKey(args[0]); err != nil {
				return usageError(cmd, err)
			}
			return nil
		},
	}
	transform := cmd.Flags().String("transform", "", "reshape each record by this `SQL`: SELECT, and perhaps WHERE, over its fields")
	return a.withClient(cmd, func(ctx context.Context, client *control.Client, args []string) (err error) {
		job := &importJob{app: a, client: client, key: args[0], sources: args[1:]}
		if *transform != "" {
			if job.transform, err = importer.NewTransform(*transform); err != nil {
				return fmt.Errorf("--transform: %w", err)
			}
		}
		if len(job.sources) == 0 {
			job.sources = []string{blob.Stdin}
			if f, ok := a.stdin.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
				a.notef("reading JSON from the keyboard; Ctrl-D ends it")
			}
		}
		return job.run(ctx)
	})
}

// An importJob is one run of scrub publish.
type importJob struct {
	*app
	client    *control.Client
	key       string
	sources   []string
	transform *importer.Transform // nil without --transform
	publisher *publish.Publisher
	leftOut   atomic.Uint64

	// Once it runs, only the publisher uses these.
	collectors []string
	waiting    bool
}

func (j *importJob) run(ctx context.Context) error {
	to, err := j.server.dialConfig()
	if err == nil {
		err = j.findCollectors(ctx)
	}
	if err != nil {
		return err
	}
	host, _ := os.Hostname()
	j.publisher = publish.New(publish.Config{
		Service: "scrub", Host: host, Dial: to, MaxBytes: publishBytes, Report: j.report,
		Collectors: func(ctx context.Context) []string {
			if j.waiting {
				_ = j.findCollectors(ctx) // Without a control plane, those last known may still be there.
			}
			return j.collectors
		},
	})
	// The reader is not waited for after an interrupt or a refusal, since nothing can wake a read of standard input.
	read := make(chan error, 1)
	go func() {
		read <- importer.Read(ctx, j.stdin, j.sources, func(record []byte) error { return j.send(ctx, record) })
		j.publisher.Close()
	}()
	sending, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() {
		j.publisher.Close()
		time.AfterFunc(publishWindDown, stop)
	})()
	if err = cmp.Or(j.publisher.Run(sending), ctx.Err()); err == nil {
		err = <-read
	}
	j.notef("%s", j.summary())
	return err
}

func (j *importJob) findCollectors(ctx context.Context) error {
	response, err := j.client.ListCollectors(ctx, &scrubv1.ListCollectorsRequest{})
	if err != nil {
		return err
	}
	if len(response.GetCollectors()) == 0 {
		return errors.New(`no collector is running to take events: start one with "scrub collector"`)
	}
	j.collectors = nil
	for _, c := range response.GetCollectors() {
		j.collectors = append(j.collectors, c.GetAddress())
	}
	if !j.waiting { // Imports spread over the collectors, and then try each in turn.
		rand.Shuffle(len(j.collectors), func(a, b int) { j.collectors[a], j.collectors[b] = j.collectors[b], j.collectors[a] })
	}
	return nil
}

func (j *importJob) send(ctx context.Context, record []byte) (err error) {
	var at time.Time
	if j.transform != nil {
		if record, at, err = j.transform.Apply(record); err != nil {
			return err
		} else if record == nil {
			j.leftOut.Add(1)
			return nil
		}
	}
	if at.IsZero() {
		at = time.Now()
	}
	return j.publisher.AddWait(ctx, j.key, at, record)
}

// report says when sending stops and starts again, and gives up on what waiting would not mend.
func (j *importJob) report(err error) error {
	switch code := status.Code(err); {
	case code == codes.Unauthenticated, code == codes.PermissionDenied:
		return errors.New(err.Error() + "; check --token")
	case code == codes.InvalidArgument, code == codes.Unimplemented, code == codes.FailedPrecondition:
		return errors.New(err.Error())
	case err != nil && !j.waiting:
		j.notef("waiting for %s", textout.Safe(err.Error()))
	case err == nil && j.waiting:
		j.notef("resumed")
	}
	j.waiting = err != nil
	return nil
}

func (j *importJob) summary() string {
	answered, queued := j.publisher.Counts()
	text := fmt.Sprintf("%s: published %d", j.key, answered)
	if j.transform != nil {
		text += fmt.Sprintf(", left out by WHERE %d", j.leftOut.Load())
	}
	if queued > answered {
		text += fmt.Sprintf(", read but not acknowledged %d", queued-answered)
	}
	return text
}
