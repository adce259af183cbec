package main

import (
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
)

// findings are what each recipe's text promises, as a pattern for the rows that it prints as CSV.
var findings = map[string]string{
	"Find a bot":                   `\Auser-417,\d+,(0\.[5-9]|1).*\n(user-.*\n){2}\z`,
	"Compare a canary with stable": `\Acanary,\d+,0\.\d+,.*\nstable,\d+,0(\.0)?,.*\n\z`,
	"Follow one customer's failures across services": `(?m)^[^,]+,user-2,payments-3,JPY,bank: JPY`,
	"Find requests that began and never finished":    `(?m)^[^,]+,[0-9a-f]{32},user-\d+,.*discontinued`,
	"Find ids that differ between two services":      `\A(checkout-2,order-[A-Z2-7]{10},order-[a-z2-7]{10}\n){5}\z`,
}

func TestCookbook(t *testing.T) {
	t.Parallel()
	text := readPages(t)[filepath.Join(repository, "docs", "cookbook.md")]
	recipes := regexp.MustCompile("(?s)\n## ([^\n]+).*?```sql\n(.*?)```").FindAllStringSubmatch(text, -1)
	if len(recipes) != len(findings) || strings.Count(text, "```sql") != len(findings) {
		t.Fatalf("the page has %d recipes, and the test knows %d", len(recipes), len(findings))
	}
	addr := startShop(t).Addr()
	var queries sync.WaitGroup
	for _, recipe := range recipes {
		queries.Go(func() {
			title, pattern := recipe[1], findings[recipe[1]]
			// A starved machine may serve too few shoppers in one run.
			for tries := 4; ; tries-- {
				status, stdout, stderr := scrub(t, "query", "--addr", addr, "--format", "csv", recipe[2])
				_, rows, _ := strings.Cut(strings.ReplaceAll(stdout, "\r\n", "\n"), "\n")
				if pattern != "" && status != exitError && regexp.MustCompile(pattern).MatchString(rows) {
					return
				}
				if tries == 0 || status == exitError {
					t.Errorf("%s: exit status %d, and the rows should match %s\n%s%s", title, status, pattern, stdout, stderr)
					return
				}
			}
		})
	}
	queries.Wait()
}
