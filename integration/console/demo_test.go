package console

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	"github.com/chromedp/chromedp/kb"

	"github.com/scrub/scrub/integration/testenv"
)

// startDemo runs scrub dev --demo, and returns the console's address as it prints it.
func startDemo(p *page) (url string) {
	dir := p.TempDir()
	output, err := os.Create(filepath.Join(dir, "stderr"))
	check(p.T, err)
	defer output.Close()
	cmd := exec.Command(testenv.Scrub(p), "dev", "--demo", "--data-dir", dir, "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
	cmd.Stderr = output
	testenv.Start(p, cmd)
	testenv.Eventually(p, "the console's address", func() error {
		text, _ := os.ReadFile(output.Name())
		match := regexp.MustCompile(`console +(http://\S+)\n`).FindSubmatch(text)
		if match == nil {
			return errors.New(string(text))
		}
		url = string(match[1])
		return nil
	})
	return url
}

// lookCloser opens the row for a value once it has the most errors, and breaks it down by a column.
func lookCloser(p *page, value, column string) {
	p.Helper()
	p.until(value+" to have the most errors", script(`((row) => row?.cells[0].textContent === %s && row.cells[2].textContent !== '0' && !row.click())(
		document.querySelector('.grid tbody tr'))`, value))
	p.see(".drawer", value)
	p.look("row-" + column)
	p.click(".drawer .chips button", column)
	p.until("the next query", script(`document.querySelector('textarea').value.includes(%s)`, "GROUP BY "+column))
}

// colouredPixels counts what the lines and bands of the chart cover.
const colouredPixels = `((canvas) => {
	const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext('2d');
	copy.drawImage(canvas, 0, 0);
	const {data} = copy.getImageData(0, 0, canvas.width, canvas.height);
	let n = 0;
	for (let i = 0; i < data.length; i += 4) if (data[i + 3] > 200 && Math.abs(data[i] - data[i + 2]) > 60) n++;
	return n;
})(document.querySelector('.plot canvas'))`

// The canary build of payments fails every charge in yen. Only clicks are needed to find that.
func findsTheDemosFault(p *page) {
	p.open(startDemo(p))
	p.see(".service", "payments-3")
	p.look("explore")
	p.click(`a[aria-label="Columns of grpc.server"]`, "")
	p.see(".columns tr", "From the call's start to its end")
	p.click("summary", "Payments/Charge")
	p.see(".columns tr", "request.currency")
	p.look("stream")
	p.click("nav a", "Explore")

	p.click(".stream button", "grpc.server")
	p.see(".status", "7 of 7 hosts reporting")
	p.see(".status", " left")
	seeChart(p, 2)
	p.look("chart")
	p.click(".grid tr", "/shop.v1.Payments/Charge")
	p.click(".drawer .chips button", "_labels.build")
	p.see(".legend", "canary")
	p.click(".chart button", "errors")
	if *shots != "" {
		seeChart(p, 15) // for the picture in the README
	}
	lookCloser(p, "canary", "request.currency")
	lookCloser(p, "JPY", "error")
	p.click(".grid tr", "JPY amounts take no decimals")

	p.click(".drawer button", "Trace them")
	p.see(".waterfall .span.failed.matched", "payments-3")
	p.see(".waterfall .span", "/shop.v1.Checkout/PlaceOrder")
	p.look("trace")
	p.click(".waterfall button", "the bank refused the amount")
	p.see(".drawer", "decimals")
	p.look("trace-event")
	p.press(kb.Escape)
	p.until("the drawer to close", `!document.querySelector('.drawer')`)

	p.click("nav a", "Saved")
	p.click(".picker a", "shop-orders")
	p.fill("input[name=customer]", "user-2")
	p.press(kb.Enter)
	p.see(".grid tr", "checkout-")
	p.look("saved")

	p.click("nav a", "Running")
	p.see(".queries tr", "GROUP BY error")
	p.look("running")
}

// seeChart waits for lines to be drawn through some windows.
func seeChart(p *page, windows int) {
	p.Helper()
	p.until("the chart to fill", fmt.Sprintf(`parseInt(document.querySelector('.plot')?.ariaLabel.split(' ').at(-2)) >= %d && %s > 100`, windows, colouredPixels))
}
