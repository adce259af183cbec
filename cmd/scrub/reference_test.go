package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var updateReference = flag.Bool("update", false, "rewrite the generated part of docs/cli.md")

// TestReference holds docs/cli.md to the commands' own help.
func TestReference(t *testing.T) {
	path := filepath.Join(repository, "docs", "cli.md")
	const marker = "<!-- The rest is generated: go test ./cmd/scrub -run TestReference -update -->\n"
	page := readPages(t)[path]
	written, _, _ := strings.Cut(page, marker)

	var b strings.Builder
	b.WriteString(written + marker)
	described := map[string]string{}
	for _, cmd := range newRootCommand(newApp(nil, io.Discard, io.Discard)).Commands() {
		describe(&b, cmd, described)
		if long := regexp.MustCompile(`.{81,}`).FindString(cmd.Long + "\n  controlplane " + cmd.Short); long != "" {
			t.Errorf("this line of help is wider than a terminal: %s", long)
		}
	}
	if *updateReference {
		if err := os.WriteFile(path, []byte(b.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if page != b.String() {
		t.Error("docs/cli.md is out of date: run go test ./cmd/scrub -run TestReference -update")
	}
}

// describe writes a command's entry. described has the command under which each heading's flags are.
func describe(w io.Writer, cmd *cobra.Command, described map[string]string) {
	fmt.Fprintf(w, "\n### %s\n\n%s.\n\n```\n%s\n", cmd.CommandPath(), cmd.Short, cmd.UseLine())
	for _, text := range []string{cmd.Long, cmd.Example} {
		if text != "" {
			fmt.Fprintf(w, "\n%s\n", text)
		}
	}
	fmt.Fprint(w, "```\n")

	for _, s := range flagSections(cmd) {
		if first := described[s.heading]; first != "" && s.heading != ownFlags {
			fmt.Fprintf(w, "\n%s: as for [scrub %s](#scrub-%[2]s).\n", s.heading, first)
			continue
		}
		described[s.heading] = cmd.Name()
		describeFlags(w, s)
	}
}

func describeFlags(w io.Writer, s flagSection) {
	fmt.Fprintf(w, "\n| %s | Meaning | Default |\n|---|---|---|\n", s.heading)
	s.VisitAll(func(f *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(f)
		byDefault := "`" + f.DefValue + "`"
		switch f.DefValue {
		case "", "false", "[]", "0", "0s":
			byDefault = ""
		}
		usage = strings.NewReplacer("|", `\|`, "*", `\*`, "\n", " ").Replace(usage)
		fmt.Fprintf(w, "| `%s` | %s | %s |\n", strings.TrimSpace("--"+f.Name+" "+value), usage, byDefault)
	})
}
