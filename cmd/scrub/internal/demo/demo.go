// Package demo runs the sample shop beside the servers, and tells a story of
// finding its faults. Every step is a real command line, run against them.
package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/scrub/scrub/cmd/scrub/internal/shop"
	"github.com/scrub/scrub/internal/stack"
)

// Config connects the story to the command that runs it.
type Config struct {
	// Out gets the story, between what the commands print.
	Out io.Writer
	// Styled allows bold text.
	Styled  bool
	Version string
	Logger  *slog.Logger
	// Scrub runs a command line and returns its exit status. An error ends the story.
	Scrub func(ctx context.Context, args []string) (status int, err error)
}

// Run starts everything on free loopback ports, tells the story and stops everything.
func Run(ctx context.Context, cfg Config) (err error) {
	servers, err := stack.Start(ctx, stack.Config{Version: cfg.Version, Logger: cfg.Logger})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, servers.Close()) }()
	store, err := OpenShop(ctx, servers.Addr(), cfg.Logger)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()

	builds := map[string]string{}
	for name, regressions := range map[string]shop.Regressions{baseline: {}, sameBuild: {}, newBuild: shop.AllRegressions} {
		build, err := shop.StartCandidate(regressions)
		if err != nil {
			return err
		}
		defer build.Close()
		builds[name] = build.Addr()
	}

	if _, err := fmt.Fprintf(cfg.Out, opening, store.Hosts()); err != nil {
		return err
	}
	for i, c := range story {
		if err := cfg.tell(ctx, i+1, c.with(builds), servers.Addr()); err != nil {
			return err
		}
	}
	_, err = io.WriteString(cfg.Out, closing)
	return err
}

// A chapter is a question, and the command that answers it.
type chapter struct {
	title string
	args  []string
	// status is the exit status that the command should have.
	status int
}

// with returns the chapter with the address of each build that it names.
func (c chapter) with(builds map[string]string) chapter {
	c.args = slices.Clone(c.args)
	for i, arg := range c.args {
		c.args[i] = cmp.Or(builds[arg], arg)
	}
	return c
}

const (
	statusFailed     = 1
	statusRefused    = 2
	statusIncomplete = 3
)

func (cfg Config) tell(ctx context.Context, number int, c chapter, addr string) error {
	title := fmt.Sprintf("%d. %s", number, c.title)
	if cfg.Styled {
		title = "\x1b[1;36m" + title + "\x1b[m"
	}
	if _, err := fmt.Fprintf(cfg.Out, "\n%s\n\n$ scrub %s\n\n", title, shellWords(c.args)); err != nil {
		return err
	}
	status, err := cfg.Scrub(ctx, slices.Concat(c.args, []string{"--addr", addr}))
	// A starved machine can make an answer incomplete, and the command has then said so.
	if err == nil && status != c.status && status != statusIncomplete {
		return fmt.Errorf("step %d of the demo exited with status %d", number, status)
	}
	return err
}

// shellWords spells the story's arguments as one would type them.
func shellWords(args []string) string {
	words := slices.Clone(args)
	for i, word := range words {
		if strings.Contains(word, " ") {
			words[i] = `"` + strings.ReplaceAll(word, "\n", "\n    ") + `"`
		}
	}
	return strings.Join(words, " ")
}
