package integration_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/scrub/scrub/"

// components are the parts that only cmd and integration combine, through internal/stack or directly.
var components = []string{"hostsdk", "controlplane", "collector", "replay"}

// An edge is one import of one file. The module's own packages are named by their folders.
type edge struct {
	file, from, to string
	own, inTest    bool
}

// readImports parses the sources, so it also sees the files of other platforms.
func readImports(t *testing.T) []edge {
	t.Helper()
	root := os.DirFS("..")
	var edges []edge
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name() == "testdata" || entry.Name()[0] == '.' || name == "integration/bench"):
			return fs.SkipDir
		case path.Ext(name) != ".go":
			return nil
		}
		source, err := fs.ReadFile(root, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			to, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
			to, own := strings.CutPrefix(to, module)
			edges = append(edges, edge{name, path.Dir(name), to, own, strings.HasSuffix(name, "_test.go")})
		}
		return nil
	})
	if err != nil || len(edges) == 0 {
		t.Fatalf("read %d imports: %v", len(edges), err)
	}
	return edges
}

// under reports whether pkg is one of roots, or below one.
func under(pkg string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(pkg+"/", root+"/") })
}

func (e edge) standard() bool {
	first, _, _ := strings.Cut(e.to, "/")
	return !e.own && !strings.Contains(first, ".")
}

func TestComponentsDoNotImportEachOther(t *testing.T) {
	for _, e := range readImports(t) {
		if !e.own || e.inTest || under(e.from, "cmd", "integration", "internal/stack") {
			continue
		}
		if under(e.to, "cmd", "integration", "internal/stack") {
			t.Errorf("%s imports %s, which combines components", e.file, e.to)
		}
		for _, component := range components {
			if under(e.to, component) && !under(e.from, component) {
				t.Errorf("%s imports the component %s", e.file, e.to)
			}
		}
	}
}

// One import in one test is enough to put a module in the go.sum of every service that uses the SDK.
func TestSDKReachesOnlyItsFewLibraries(t *testing.T) {
	allowed := []string{
		"google.golang.org/grpc", "google.golang.org/protobuf", "google.golang.org/genproto/googleapis/rpc",
		"github.com/DataDog/sketches-go", "github.com/axiomhq/hyperloglog", "github.com/zeebo/xxh3",
		"golang.org/x/text", // gRPC requires it already.
	}
	edges := readImports(t)
	reached := []string{"hostsdk"}
	for i := 0; i < len(reached); i++ {
		for _, e := range edges {
			switch {
			case e.from != reached[i] && (i > 0 || !under(e.from, "hostsdk")):
			case e.own && !slices.Contains(reached, e.to):
				reached = append(reached, e.to)
			case !e.own && !e.standard() && !under(e.to, allowed...):
				t.Errorf("hostsdk reaches %s through %s", e.to, e.file)
			}
		}
	}
	if !slices.Contains(reached, "internal/engine") {
		t.Errorf("hostsdk reaches only %v, so this test has lost its way", reached)
	}
}

func TestEachDependencyHasOneHome(t *testing.T) {
	homes := map[string][]string{
		"C":                      nil,
		"unsafe":                 {"internal/bind"},
		"go.etcd.io/etcd/server": {"internal/stack", "internal/registry"},
		"github.com/alicebob":    {"internal/stack", "internal/store"},
		"github.com/aws":         {"internal/blob"},
		"github.com/spf13/cobra": {"cmd"},
		"github.com/prometheus":  {"cmd", "internal/serve", "controlplane", "collector"},
		"github.com/valyala":     {"replay"},
		"github.com/redis":       {"cmd", "internal/stack", "internal/store", "controlplane", "collector"},
		"go.etcd.io/etcd/client": {"cmd", "internal/stack", "internal/registry", "controlplane", "collector"},
		"modernc.org/sqlite":     nil,
	}
	for _, e := range readImports(t) {
		if e.own || e.inTest || under(e.from, "integration") || strings.HasSuffix(e.file, ".pb.go") {
			continue
		}
		for dependency, home := range homes {
			if under(e.to, dependency) && !under(e.from, home...) {
				t.Errorf("%s imports %s, which belongs in %v", e.file, e.to, home)
			}
		}
	}
}

func TestLanguageDoesNoIO(t *testing.T) {
	for _, e := range readImports(t) {
		if e.inTest || !slices.Contains([]string{"internal/sql", "internal/engine", "internal/schema"}, e.from) {
			continue
		}
		if e.to == "google.golang.org/grpc/codes" { // It has only the statuses' names.
			continue
		}
		if e.to == "net" || under(e.to, "os", "net/http", "google.golang.org/grpc", "internal/agent",
			"internal/dial", "internal/serve", "internal/registry", "internal/store", "internal/blob", "internal/archive") {
			t.Errorf("%s imports %s", e.file, e.to)
		}
	}
}

// With a replace directive, "go install" refuses the module.
func TestModuleReplacesNothing(t *testing.T) {
	mod, err := os.ReadFile("../go.mod")
	if err != nil || strings.Contains(string(mod), "\nreplace") {
		t.Errorf("go.mod has a replace directive, or cannot be read: %v", err)
	}
}
