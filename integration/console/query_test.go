package console

import (
	"context"
	"encoding/csv"
	"fmt"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/chromedp/chromedp/kb"

	"github.com/scrub/scrub/internal/serve"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

func parseCSV(p *page, text string) [][]string {
	p.Helper()
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	check(p.T, err)
	return records
}

// wantOrders checks that a file has each order from 1 to last, once.
func wantOrders(p *page, file string, last int) {
	p.Helper()
	records, seen := parseCSV(p, file)[1:], map[string]bool{}
	for _, record := range records {
		seen[record[0]] = true
	}
	for id := 1; id <= last; id++ {
		if !seen[fmt.Sprint(id)] || len(records) != last {
			p.Fatalf("the file has %d rows, want %d; has order %d: %t", len(records), last, id, seen[fmt.Sprint(id)])
		}
	}
}

func editsAndSavesAQuery(p *page) {
	f := startServers(p.T, serve.Security{})
	p.open(f.HTTPURL())
	for _, empty := range [][2]string{
		{"Explore", "No service is attached"}, {"Query", "Ask the running services"}, {"Saved", "No query is saved"},
		{"Trace", "No trace is running"}, {"Events", "Nothing is being tailed"}, {"Running", "No query is running"},
	} {
		p.click("nav a", empty[0])
		p.see(".state", empty[1])
		p.look("empty-" + strings.ToLower(empty[0]))
	}

	f.attach("shop-1", "")
	p.open(f.HTTPURL() + "/#/query")
	p.see(".schema summary", "orders")
	p.fill("textarea", "/* né 😀 */ SELECT noet FROM orders")
	p.see(".sql-error", "unknown column noet")
	p.until("the error's place", `document.querySelector('.editor mark').textContent === 'noet'`)
	p.look("editor-error")

	p.fill("textarea", "SELECT note FROM ord")
	p.see("[role=option]", "orders")
	p.press(kb.Tab + " WHERE i")
	p.see("[role=option][aria-selected=true]", "id")
	p.look("editor-completion")
	p.press(kb.Tab + " = :order_id")
	p.until("the completed text", `document.querySelector('textarea').value === 'SELECT note FROM orders WHERE id = :order_id'`)
	p.see(".field", "Order id int")

	p.click("button", "Save")
	p.fill("dialog input[name=name]", "order-lookup")
	p.look("save")
	p.press(kb.Enter)
	p.see("h2", "order-lookup")
	p.fill("input[name=order_id]", "7 OR TRUE")
	p.press(kb.Enter)
	p.see(".notice", ":order_id is not a valid int")
	p.look("saved-failed")
	p.fill("input[name=order_id]", "7")
	p.press(kb.Enter)
	f.log(numbered(1, 5)...)
	p.see(".funnel .cause", "WHERE")
	p.look("funnel")
	f.log(numbered(6, 9)...)
	p.see(".grid td", "order number 7")
	p.see(".caption", "1 row")
	p.click(".status button", "Extend")
	p.until("more time", `/[4-6]m \d+s left/.test(document.querySelector('.status').textContent)`)
	p.click(".status button", "Cancel")
	p.see(".status", "Cancelled")
	p.click("button", "Delete")
	p.click("dialog button", "Delete")
	p.see(".state", "No query is saved yet")

	p.click("nav a", "Query")
	p.fill("textarea", "EXPLAIN SELECT count(*) FROM orders")
	p.see(".composer .primary:enabled", "Run")
	p.press(kb.Enter, kb.ModifierCtrl)
	p.see(".status", "Nothing was run")
	p.see(".grid", "orders")
}

func hostileTextStaysText(p *page) {
	const markup = `<img src=x onerror="window.hacked=1"><script>window.hacked=1</script>`
	f := startServers(p.T, serve.Security{}).attach(markup, "")
	p.open(f.HTTPURL())
	p.see(".service", markup)
	p.look("hostile-explore")
	p.click("nav a", "Query")
	p.run("SELECT id, note FROM orders LIMIT 4 -- " + markup)
	f.log(order{ID: math.MaxInt64, Note: markup}, order{ID: math.MinInt64, Note: `=HYPERLINK("x")`},
		order{ID: 1<<53 + 1, Note: "\t@SUM(1);=2\nnext"}, order{ID: -1, Note: "a\u202eb"})
	p.see(".status", "Limit reached")
	p.see(".grid td", "9223372036854775807")
	p.see(".grid td", "9007199254740993")
	p.click(".grid tr", markup)
	p.see(".drawer dd", markup)
	p.look("hostile-row")
	p.press(kb.Escape)

	got := map[string]string{}
	for _, record := range parseCSV(p, p.download()) {
		got[record[0]] = record[1]
	}
	want := map[string]string{
		"id": "note", "9223372036854775807": markup, "-9223372036854775808": `'=HYPERLINK("x")`,
		"9007199254740993": "'\t@SUM(1);=2\nnext", "-1": `a\u202eb`,
	}
	if !reflect.DeepEqual(got, want) {
		p.Errorf("the CSV has %q, want %q", got, want)
	}

	p.click("nav a", "Events")
	p.fill("input[name=keys]", "shop.#")
	p.press(kb.Enter)
	p.see(".status", "Live")
	p.look("events-waiting")
	check(p.T, f.host.Publish(p.Context(), "other.key", 1))
	check(p.T, f.host.Publish(p.Context(), "shop.order", map[string]any{"id": int64(math.MaxInt64), "note": "<b>bold</b>"}))
	p.click(".grid tr", "shop.order")
	p.see(".drawer", `"id": 9223372036854775807`)
	p.see(".status", "1 received")
	p.look("events")
	p.click("nav a", "Running")
	p.see(".queries", markup)
	if read[bool](p, `Boolean(window.hacked || document.querySelector('main img, main script'))`) {
		p.Error("text became markup")
	}
}

func resumesAfterALostConnection(p *page) {
	f := startFleet(p.T)
	network := f.network()
	p.lossy = true
	network.hold(func() {
		p.open(network.URL + "/#/query")
		p.see(".state", "Loading")
		p.look("loading")
		network.cut.Store(true)
	})
	p.see(".state", "tries again by itself")
	p.look("unreachable")
	network.cut.Store(false)

	p.run("SELECT id FROM orders LIMIT 30 FOR 10m")
	f.log(numbered(1, 10)...)
	p.see(".caption", "10 rows")
	network.cut.Store(true)
	network.CloseClientConnections()
	p.see(".top", "Connection lost")
	p.see(".status", "Reconnecting")
	p.look("reconnecting")
	f.log(numbered(11, 20)...)
	network.cut.Store(false)
	p.see(".caption", "20 rows")
	f.log(numbered(21, 30)...)
	p.see(".status", "Limit reached")
	p.until("the warning to go", `!document.querySelector('.offline')`)
	wantOrders(p, p.download(), 30)
}

// What keeps the page from freezing is that few rows are ever elements, so that is what is checked.
func holdsAHundredThousandRows(p *page) {
	f := startFleet(p.T)
	p.open(f.HTTPURL() + "/#/query")
	read[bool](p, `(window.longest = 0, new PerformanceObserver((list) => {
		longest = Math.max(longest, ...list.getEntries().map((task) => task.duration));
	}).observe({type: 'longtask'}), true)`)
	p.run("SELECT id, note, _time, _host FROM orders LIMIT 100000 FOR 10m")
	f.log(numbered(1, 100_000)...)
	p.see(".caption", "100,000 rows")
	p.see(".status", "Limit reached")
	p.click(".grid", "")
	p.press(kb.Home)
	p.see(`.grid tr[aria-rowindex="2"]`, "order number")
	p.press(kb.End)
	p.see(`.grid tr.cursor[aria-rowindex="100001"]`, "order number")
	p.look("many-rows")
	p.press(kb.Enter)
	p.see(".drawer", "order number")
	p.press(kb.Escape)
	if elements := read[int](p, `document.querySelectorAll('*').length`); elements > 1000 {
		p.Errorf("the page has %d elements", elements)
	}
	wantOrders(p, p.download(), 100_000)
	p.Logf("the longest task over 50 ms took %.0f ms", read[float64](p, "longest"))
}

func linksStartNothing(p *page) {
	f := startFleet(p.T)
	client := f.client("")
	_, err := client.SaveQuery(p.Context(), &scrubv1.SaveQueryRequest{Name: "lookup", Sql: "SELECT note FROM orders WHERE id = :id"})
	check(p.T, err)
	p.open(f.HTTPURL() + "/#/query")
	p.run("SELECT note FROM orders LIMIT 3")
	f.log(numbered(1, 3)...)
	p.see(".status", "Limit reached")

	p.open(read[string](p, "location.href"))
	p.see(".grid td", "order number 3")
	p.until("the query's text", `document.querySelector('textarea').value === 'SELECT note FROM orders LIMIT 3'`)
	p.open(f.HTTPURL() + "/#/query?run=1&sql=" + url.QueryEscape("SELECT id FROM orders WHERE id > :least"))
	p.see(".field", "Least int")
	p.open(f.HTTPURL() + "/#/saved/lookup?id=42")
	p.until("the filled form", `document.querySelector('input[name=id]')?.value === '42'`)
	p.open(f.HTTPURL() + "/#/trace?stream=orders&where=TRUE&intent=start")
	p.see(".state", "No trace is running")
	p.open(f.HTTPURL() + "/#/query/nothing")
	p.see(".state", "There is no query")
	p.look("not-found")

	all, err := client.ListQueries(p.Context(), &scrubv1.ListQueriesRequest{IncludeEnded: true})
	if err != nil || len(all.GetQueries()) != 1 {
		p.Errorf("want only the query that was run, got %v, %v", all, err)
	}
}

func marksWhatIsNotExact(p *page) {
	f := startFleet(p.T)
	f.repeat(func(ctx context.Context) {
		for id := range int64(50) {
			f.orders.Log(ctx, &order{ID: id, Note: "1"})
		}
	})
	p.open(f.HTTPURL() + "/#/query")
	p.run("SELECT id < 10 AS small, count(*) AS n, sum(note::int) AS total FROM orders GROUP BY 1 WINDOW 250ms SAMPLE 20% EVENTS FOR 10m")
	p.see(".chart", "95% interval")
	p.see(".grid td", "≈")
	// An event on which the query fails spoils its window, once one has been sampled.
	f.repeat(func(ctx context.Context) { f.orders.Log(ctx, &order{Note: "not a number"}) })
	p.see(".chart", "Incomplete")
	p.see(".notice", "This window is incomplete")
	p.look("estimates")
	p.click(".status button", "Cancel")
	p.see(".notice", "These results are incomplete")
	p.click("button", "All windows")
	p.see(".grid tr.flagged", "incomplete")
	heading := strings.Join(parseCSV(p, p.download())[0], " ")
	if !strings.Contains(heading, "n n_ci95_low n_ci95_high") || !strings.HasSuffix(heading, "_window_start _window_end _complete") {
		p.Errorf("the CSV's columns are %s", heading)
	}
}

func signsIn(p *page) {
	const admin, support, robot = "admin-token-0123456789", "support-token-0123456789", "robot-token-0123456789"
	tokens := filepath.Join(p.TempDir(), "tokens")
	check(p.T, os.WriteFile(tokens, []byte("ops admin "+admin+"\nsupport query "+support+"\nrobot host "+robot+"\n"), 0o600))
	f := startServers(p.T, serve.Security{Tokens: tokens}).attach("shop-1", admin)
	signIn := func(token string) {
		p.fill("input[name=token]", token)
		p.press(kb.Enter)
	}
	p.open(f.HTTPURL() + "/#/query")
	p.see("h1", "Sign in")
	p.look("signin")
	signIn("wrong-token-0123456789")
	p.see(".notice", "does not accept")
	p.look("signin-failed")
	// The same token again is put to the server again, and so ends at the same form.
	read[bool](p, script(`document.querySelector('.signin').classList.toggle('old')`))
	signIn("wrong-token-0123456789")
	p.see(".signin:not(.old) .notice", "does not accept")
	signIn(robot)
	p.see(".state", "needs the role query")
	p.look("forbidden")
	p.click("button", "Sign out")
	signIn(support)
	p.see(".who", "support")

	p.run("SELECT id FROM orders FOR 10m")
	p.see(".status", "Live")
	p.click("nav a", "Running")
	p.see(".queries td", "support")
	p.click("nav a", "Trace")
	p.fill("textarea", "TRUE")
	p.press(kb.Enter, kb.ModifierCtrl)
	p.see(".state", "needs the role capture")
	p.look("trace-failed")
	p.click("nav a", "Running")
	p.click(".queries a", "SELECT id")
	p.see(".status", "Live")
	check(p.T, os.WriteFile(tokens, []byte("ops admin "+admin+"\n"), 0o600))
	p.see(".signin", "revoked")
	if read[bool](p, script(`(location.href + document.cookie + JSON.stringify(localStorage)).includes(%s)`, support)) {
		p.Error("the token is in the address, a cookie or lasting storage")
	}
}
