package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

const repository = "../.."

var (
	fenced     = regexp.MustCompile("(?ms)^```([^\n]*)\n(.*?)^```$")
	inlineCode = regexp.MustCompile("`([^`]+)`")
)

// readFiles returns the text of the repository's files that match any pattern, by path.
func readFiles(t *testing.T, patterns ...string) map[string]string {
	t.Helper()
	texts := map[string]string{}
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(filepath.Join(repository, pattern))
		if len(paths) == 0 {
			t.Fatalf("no file matches %s", pattern)
		}
		for _, path := range paths {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			texts[path] = strings.ReplaceAll(string(data), "\r\n", "\n")
		}
	}
	return texts
}

func readPages(t *testing.T) map[string]string { return readFiles(t, "*.md", "docs/*.md") }

// blocks returns a page's fenced blocks of one language.
func blocks(page, language string) (found []string) {
	for _, m := range fenced.FindAllStringSubmatch(page, -1) {
		if m[1] == language {
			found = append(found, m[2])
		}
	}
	return found
}

func commandTree() *cobra.Command {
	root := newRootCommand(newApp(nil, io.Discard, io.Discard))
	root.InitDefaultCompletionCmd()
	return root
}

func TestDocsLinksResolve(t *testing.T) {
	pages := readPages(t)
	link, heading := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`), regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	for path, page := range pages {
		for _, m := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(fenced.ReplaceAllString(page, ""), ""), -1) {
			target := filepath.Join(filepath.Dir(path), cmp.Or(m[1], filepath.Base(path)))
			hasAnchor := slices.ContainsFunc(heading.FindAllStringSubmatch(fenced.ReplaceAllString(pages[target], ""), -1), func(h []string) bool {
				return strings.ReplaceAll(strings.ToLower(punctuation.ReplaceAllString(h[1], "")), " ", "-") == m[2]
			})
			if _, err := os.Stat(target); err != nil || m[2] != "" && !hasAnchor {
				t.Errorf("%s: the link [%s leads nowhere", path, m[0])
			}
		}
	}
}

// Every command, flag and variable that the prose or a deployment names is a real one.
func TestDocsNameRealFlags(t *testing.T) {
	known := strings.Fields(`--help --version SCRUB_LABELS SCRUB_SHM_DIR SCRUB_BIN SCRUB_TEST_REQUIRE_SERVERS SCRUB_TEST_SKIP_SERVERS
		--auto-compaction-retention --max-txn-ops --max-request-bytes --from-file --from-env-file SCRUB_REDIS_PORT`) // etcd's and Kubernetes'
	root := commandTree()
	for _, cmd := range root.Commands() {
		for _, f := range flagsOf(cmd) {
			known = append(known, "--"+f.Name, envName(f.Name))
		}
	}
	name, command := regexp.MustCompile(`\B--[a-z][a-z-]+|SCRUB_[A-Z_]+`), regexp.MustCompile("`scrub ([a-z]+)([^`]*)`")
	for path, text := range readFiles(t, "*.md", "docs/*.md", "deploy/kubernetes/*") {
		for _, word := range name.FindAllString(text, -1) {
			if !slices.Contains(known, word) {
				t.Errorf("%s: there is no %s", path, word)
			}
		}
		for _, m := range command.FindAllStringSubmatch(text, -1) {
			if m[1] == "spool" { // the first line of a spool's file
				continue
			}
			cmd, _, err := root.Find(m[1:2])
			if err != nil || slices.ContainsFunc(name.FindAllString(m[2], -1), func(flag string) bool {
				return flag != "--help" && cmd.Flags().Lookup(flag[2:]) == nil
			}) {
				t.Errorf("%s: there is no %s", path, m[0])
			}
		}
	}
}

func TestDocsJSONIsValid(t *testing.T) {
	for path, page := range readPages(t) {
		for _, block := range blocks(page, "json") {
			if !json.Valid([]byte(block)) {
				t.Errorf("%s: this is not JSON:\n%s", path, block)
			}
		}
	}
}

// goPrelude declares what the docs' Go takes for granted.
const goPrelude = `package p
import (
	"context"; "log"; "log/slog"; "net/http"; "os"
	"google.golang.org/grpc"
	"github.com/scrub/scrub/hostsdk"
	"github.com/scrub/scrub/replay"
)
type Bid struct { Exchange string; Price float64 }
type Order struct { ID int; Total float64 }
var (
	ctx context.Context; host *hostsdk.Host; bids *hostsdk.Stream[Bid]; mux *http.ServeMux
	target string; credentials grpc.DialOption; auction any; describe func(any) *Bid
)
func _() error {
`

func TestDocsGoCompiles(t *testing.T) {
	t.Parallel()
	files := token.NewFileSet()
	imports := importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) {
		export, err := exec.CommandContext(t.Context(), "go", "list", "-export", "-f", "{{.Export}}", path).Output()
		if err != nil {
			return nil, err
		}
		return os.Open(strings.TrimSpace(string(export)))
	})
	for path, page := range readPages(t) {
		for _, block := range blocks(page, "go") {
			file, err := parser.ParseFile(files, "example.go", goPrelude+block+"return nil }", 0)
			if err == nil {
				config := types.Config{Importer: imports, Error: func(e error) {
					if !strings.Contains(e.Error(), "and not used") {
						err = errors.Join(err, e)
					}
				}}
				_, _ = config.Check("p", files, []*ast.File{file}, nil)
			}
			if err != nil {
				t.Errorf("%s: %v in:\n%s", path, err, block)
			}
		}
	}
}
