package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/scrub/scrub/cmd/scrub/internal/control"
	"github.com/scrub/scrub/cmd/scrub/internal/render"
	"github.com/scrub/scrub/internal/textout"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

type captureFlags struct {
	services      []string
	all, detach   bool
	where, sample string
	lifetime      span
	limit         uint64
}

func newCaptureCommand(a *app) *cobra.Command {
	f := captureFlags{lifetime: span(2 * time.Minute)}
	cmd := &cobra.Command{
		Use:   "capture [STREAM] {--service S | --all}",
		Short: "Record calls and their answers, for replay",
		Long: `Records whole calls into the archive, without their secrets, until --for has
passed or Ctrl-C. When it returns, they are in the archive.

STREAM is grpc.server, http.server, grpc.client or http.client. Without it, the
two server streams are recorded. Each is a query of its own: SELECT * FROM
STREAM WHERE ... INTO 'capture.*'.`,
		Example: `  scrub capture --service checkout --for 1h
  scrub capture http.server --all --where "path LIKE '/api/%'" --sample 10%`,
		ValidArgs: scrubv1.CaptureStreams(),
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 && !slices.Contains(cmd.ValidArgs, strings.ToLower(args[0])) {
				return usageError(cmd, fmt.Errorf("%q cannot be captured: use one of %s, or name a service with --service", args[0], strings.Join(cmd.ValidArgs, ", ")))
			}
			return checkArgs(cmd, args)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.services, "service", nil, "record the hosts of this `service` (repeatable)")
	flags.BoolVar(&f.all, "all", false, "record every service")
	flags.StringVar(&f.where, "where", "", "record only the calls for which this `condition` holds")
	flags.StringVar(&f.sample, "sample", "", "record this `share` of the calls, such as 10%")
	flags.Var(&f.lifetime, "for", "record for this `duration`")
	flags.Uint64Var(&f.limit, "limit", 0, "stop after this `number` of calls of a stream")
	flags.BoolVar(&f.detach, "detach", false, "print the id of each stream's query, and leave them running")
	format := addFormatFlag(cmd, formatTable)
	var clauses string
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) (err error) {
		if clauses, err = f.clauses(); err != nil {
			return usageError(cmd, err)
		}
		return nil
	}
	return a.withClient(cmd, func(ctx context.Context, client *control.Client, args []string) error {
		streams, err := f.streams(ctx, client, args)
		if err != nil {
			return err
		}
		queries, err := a.startCaptures(ctx, client, streams, clauses)
		if err != nil {
			return err
		}
		if f.detach {
			return a.leaveCaptures(queries, *format)
		}
		return a.followCaptures(ctx, client, queries, *format)
	})
}

// clauses returns the SQL that follows FROM.
func (f captureFlags) clauses() (string, error) {
	if f.all == (len(f.services) > 0) {
		return "", errors.New("say whose calls to record, with either --service or --all")
	}
	var conditions, names []string
	for _, service := range f.services {
		names = append(names, "'"+strings.ReplaceAll(service, "'", "''")+"'")
	}
	if names != nil {
		conditions = append(conditions, "_service IN ("+strings.Join(names, ", ")+")")
	}
	if strings.Contains(f.where, "--") { // A comment would swallow the rest of the line.
		conditions = append(conditions, "("+f.where+"\n)")
	} else if strings.TrimSpace(f.where) != "" {
		conditions = append(conditions, "("+f.where+")")
	}
	text := ""
	if conditions != nil {
		text = " WHERE " + strings.Join(conditions, " AND ")
	}
	if f.limit > 0 {
		text += fmt.Sprint(" LIMIT ", f.limit)
	}
	if f.sample != "" {
		share, err := parseShare(f.sample)
		if err != nil {
			return "", fmt.Errorf("--sample: %w", err)
		}
		text += fmt.Sprintf(" SAMPLE %.12g%% EVENTS", 100*share)
	}
	return fmt.Sprintf("%s INTO '%s' FOR %s", text, scrubv1.CaptureKey, time.Duration(f.lifetime)), nil
}

// streams returns those that were asked for and that the chosen services have.
func (f captureFlags) streams(ctx context.Context, client *control.Client, args []string) ([]string, error) {
	wanted := []string{"grpc.server", "http.server"}
	if len(args) > 0 {
		wanted = []string{strings.ToLower(args[0])}
	}
	response, err := client.ListHosts(ctx, &scrubv1.ListHostsRequest{})
	if err != nil {
		return nil, err
	}
	has := map[string]bool{}
	var services []string
	for _, host := range response.GetHosts() {
		service := host.GetInfo().GetService()
		for _, stream := range host.GetStreams() {
			if slices.Contains(wanted, stream) {
				services = append(services, service)
				has[stream] = has[stream] || f.all || slices.Contains(f.services, service)
			}
		}
	}
	if services = slices.Compact(services); len(services) == 0 {
		return nil, fmt.Errorf(`no attached host has %s: add the SDK's interceptors or HTTPHandler, and see "scrub hosts"`, strings.Join(wanted, " or "))
	}
	for _, service := range f.services {
		if !slices.Contains(services, service) {
			return nil, fmt.Errorf("no host of a service %q has %s; these do: %s", service, strings.Join(wanted, " or "), strings.Join(services, ", "))
		}
	}
	return slices.DeleteFunc(wanted, func(stream string) bool { return !has[stream] }), nil
}

// A streamCapture is the query that records one stream.
type streamCapture struct {
	stream string
	*scrubv1.Query
}

// startCaptures starts a query for each stream. One whose columns the condition does not fit is left
// out, unless that is all of them.
func (a *app) startCaptures(ctx context.Context, client *control.Client, streams []string, clauses string) (started []streamCapture, _ error) {
	var refusals []error
	for _, stream := range streams {
		query, err := client.Start(ctx, "SELECT * FROM "+stream+clauses)
		switch {
		case err == nil:
			started = append(started, streamCapture{stream, query})
		case status.Code(err) == codes.InvalidArgument:
			refusals = append(refusals, fmt.Errorf("%s cannot be captured so: %w", stream, err))
		default:
			for _, c := range started {
				_, _ = client.CancelQuery(context.WithoutCancel(ctx), &scrubv1.CancelQueryRequest{Id: c.GetId()}) // at worst it expires
			}
			return nil, err
		}
	}
	if len(started) == 0 {
		return nil, errors.Join(refusals...)
	}
	for _, refusal := range refusals {
		a.notef("%s", textout.SafeLines(refusal.Error()))
	}
	for _, c := range started {
		a.notef("capture %s records %s for up to %s", c.GetId(), c.stream, render.Span(c.GetTimeLeft().AsDuration()))
	}
	return started, nil
}

func (a *app) leaveCaptures(captures []streamCapture, format format) error {
	var queries []*scrubv1.Query
	for _, c := range captures {
		queries = append(queries, c.Query)
	}
	a.notef(`"scrub results ID" waits until a capture is in the archive, and "scrub cancel ID" ends it`)
	return a.printDetached(format, queries...)
}

// followCaptures waits for the captures to end, and says what they recorded.
func (a *app) followCaptures(ctx context.Context, client *control.Client, captures []streamCapture, format format) error {
	ctx, stop := untilHangup(ctx)
	defer stop()
	archive, archiveErr := fleetArchive(ctx, client)
	view := render.NewCaptures(a.stderr)
	errs := make([]error, len(captures))
	var watchers sync.WaitGroup
	for i, c := range captures {
		watcher := view.Add(c.stream, c.Query)
		watchers.Go(func() { errs[i] = client.Own(ctx, c.GetId(), watcher) })
	}
	watchers.Wait()
	view.Close()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	if err := view.Listing().Write(a.stdout, format); err != nil {
		return err
	}
	if archiveErr != nil {
		a.notef("%s", archiveErr)
	} else if recorded := view.Recorded(); len(recorded) > 0 {
		from := captures[0].GetStart().AsTime().Add(-time.Second).Format(time.RFC3339) // Hosts' clocks are not exact.
		a.notef("To replay them from %s:\n  scrub replay --capture %s --from %s --target HOST:PORT",
			textout.Safe(archive), strings.Join(recorded, " --capture "), from)
	}
	if why := view.Shortfall(); why != "" {
		return incomplete("%s", why)
	}
	return nil
}
