// Scrub asks running services questions in SQL, and replays production's
// requests against a new build. docs/cli.md is its reference.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	os.Exit(run(interruptible(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// interruptible returns a context that the first Ctrl-C or SIGTERM cancels, so
// that a command can wind up and print what it has. A second ends the process.
func interruptible() context.Context {
	// Commands see a closed pipe as an error, so that they can clean up.
	signal.Ignore(syscall.SIGPIPE)

	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() { // lives as long as the process
		awaitTwo(signals, cancel)
		os.Exit(exitError)
	}()
	return ctx
}

// untilHangup returns a context that closing the terminal also cancels, except under nohup.
func untilHangup(ctx context.Context) (context.Context, context.CancelFunc) {
	if signal.Ignored(syscall.SIGHUP) {
		return context.WithCancel(ctx)
	}
	return signal.NotifyContext(ctx, syscall.SIGHUP)
}

// awaitTwo calls first at one signal, and returns at another. One that follows at once is an echo:
// timeout(1) signals both the process and its group.
func awaitTwo(signals <-chan os.Signal, first func()) {
	const echo = 250 * time.Millisecond
	<-signals
	first()
	for began := time.Now(); time.Since(began) < echo; {
		<-signals
	}
}
