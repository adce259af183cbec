package sql_test

import (
	"flag"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/sql"
)

var postgres = flag.String("postgres", "", "check testdata/postgres.expr against the PostgreSQL at this `URL`, in UTC, through psql")

// example is a line "expression => value" of a file of expressions. The value may be "error".
type example struct{ place, text, want string }

func readExamples(t testing.TB, files ...string) (examples []example) {
	for _, file := range files {
		for i, line := range readLines(t, file) {
			if text, want, ok := strings.Cut(line, " => "); ok {
				examples = append(examples, example{fmt.Sprintf("%s:%d", file, i+1), text, want})
			} else if line != "" && line[0] != '#' {
				t.Fatalf("%s:%d: no =>", file, i+1)
			}
		}
	}
	return examples
}

func evaluate(text string) (string, error) {
	plan, err := sql.Compile("SELECT "+text+" AS v FROM job LIMIT 1", fleet, sql.Limits{})
	if err != nil {
		return "error", err
	}
	rows, err := run(plan)
	if err != nil {
		return "error", err
	}
	return show(engine.FromProto(rows[0].GetValues()["v"])), nil
}

func TestExpressions(t *testing.T) {
	for _, e := range readExamples(t, "testdata/postgres.expr", "testdata/scrub.expr") {
		if got, err := evaluate(e.text); got != e.want {
			t.Errorf("%s: %s = %s, want %s (%v)", e.place, e.text, got, e.want, err)
		}
	}
}

// TestPostgresAgrees checks the expected values themselves, and none of Scrub's code.
func TestPostgresAgrees(t *testing.T) {
	if *postgres == "" {
		t.Skip("needs -postgres")
	}
	for _, e := range readExamples(t, "testdata/postgres.expr") {
		out, err := exec.CommandContext(t.Context(), "psql", "-XAtc", "SELECT "+agreement(e), *postgres).CombinedOutput()
		agrees := err == nil && string(out) == "t\n"
		if e.want == "error" {
			agrees = strings.HasPrefix(string(out), "ERROR:")
		}
		if !agrees {
			t.Errorf("%s: PostgreSQL does not give %s for %s: %s", e.place, e.want, e.text, out)
		}
	}
}

var (
	floatForm = regexp.MustCompile(`^-?\d+(\.\d+|(\.\d+)?e[+-]\d+)$`)
	timeForm  = regexp.MustCompile(`^\d{4}-`)
)

// agreement is a condition in PostgreSQL's SQL that an example is right.
func agreement(e example) string {
	want := e.want
	switch d, err := time.ParseDuration(want); {
	case want == "error":
		return e.text
	case floatForm.MatchString(want):
		return fmt.Sprintf("abs((%s) - (%s)) <= 1e-13 * abs(%[2]s)", e.text, want)
	case err == nil && want != "0":
		want = fmt.Sprintf("interval '%d microseconds'", d.Microseconds())
	case timeForm.MatchString(want), want == "NaN", want == "+Inf", want[0] == '\\':
		want = "'" + want + "'"
	case want[0] == '\'':
		want = "'" + strings.ReplaceAll(want[1:len(want)-1], "'", "''") + "'"
	}
	return fmt.Sprintf("(%s) IS NOT DISTINCT FROM (%s)", e.text, want)
}

// The page's whole queries are run by the tests of cmd/scrub.
func TestDocsExamples(t *testing.T) {
	page := strings.Join(readLines(t, "../../docs/sql.md"), "\n")
	values := regexp.MustCompile("`([^`]+)` → `([^`]+)`").FindAllStringSubmatch(page, -1)
	if len(values) == 0 {
		t.Fatal("the page has no examples")
	}
	for _, m := range values {
		if got, err := evaluate(m[1]); got != m[2] {
			t.Errorf("%s = %s, want %s (%v)", m[1], got, m[2], err)
		}
	}
}
