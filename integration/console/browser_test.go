package console

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/scrub/scrub/integration/testenv"
)

var shots = flag.String("shots", "", "keep screenshots, light, dark and narrow, in this `folder`")

const laptopWidth, laptopHeight = 1280, 800

// TestConsole shares one browser among its parts, since starting it is much of their time.
func TestConsole(t *testing.T) {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Program(t, "chromium")), chromedp.DisableGPU, chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	defer stopAllocator()
	ctx, stop := chromedp.NewContext(ctx)
	defer stop()
	check(t, chromedp.Do(ctx))

	for _, part := range []struct {
		name string
		run  func(*page)
	}{
		{"FindsTheDemosFault", findsTheDemosFault},
		{"EditsAndSavesAQuery", editsAndSavesAQuery},
		{"HostileTextStaysText", hostileTextStaysText},
		{"ResumesAfterALostConnection", resumesAfterALostConnection},
		{"HoldsAHundredThousandRows", holdsAHundredThousandRows},
		{"LinksStartNothing", linksStartNothing},
		{"MarksWhatIsNotExact", marksWhatIsNotExact},
		{"SignsIn", signsIn},
	} {
		t.Run(part.name, func(t *testing.T) { part.run(newPage(ctx, t)) })
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A page is a tab, in which any message in the browser's console fails the test.
type page struct {
	*testing.T
	ctx context.Context
	// lossy excuses the browser's own reports of connections that the test breaks.
	lossy bool
	close func()
}

func newPage(parent context.Context, t *testing.T) *page {
	ctx, stop := chromedp.NewContext(parent)
	p := &page{T: t, ctx: ctx}
	check(t, chromedp.Do(ctx, chromedp.EmulateViewport(laptopWidth, laptopHeight)))
	p.prefer("light")
	var (
		reading  sync.WaitGroup
		messages []chromedp.ConsoleMessage
	)
	console := chromedp.Console(ctx)
	reading.Go(func() {
		for message, err := range console {
			if err != nil {
				return
			}
			messages = append(messages, message)
		}
	})
	p.close = sync.OnceFunc(func() {
		stop()
		reading.Wait()
		for _, m := range messages {
			if m.Type != "debug" && (!p.lossy || m.Source != "network") {
				t.Errorf("the browser's console has %s: %s (%s:%d)", m.Type, m.Text, m.URL, m.Line+1)
			}
		}
	})
	t.Cleanup(p.close)
	return p
}

// open shows an address. The tab then closes before the servers that have been started so far.
func (p *page) open(url string) {
	p.Helper()
	p.Cleanup(p.close)
	p.do(chromedp.Navigate("about:blank"), chromedp.Navigate(url))
}

func (p *page) do(actions ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, testenv.Patience)
	defer cancel()
	check(p.T, chromedp.Do(ctx, actions...))
}

// script makes a JavaScript expression. Each %s is an argument, as a literal.
func script(format string, args ...string) string {
	literals := make([]any, len(args))
	for i, arg := range args {
		literals[i], _ = json.Marshal(arg) // A string always can be.
	}
	return fmt.Sprintf(format, literals...)
}

func eval[T any](p *page, expression string) (T, error) {
	ctx, cancel := context.WithTimeout(p.ctx, testenv.Patience)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[T](expression))
}

func read[T any](p *page, expression string) T {
	p.Helper()
	value, err := eval[T](p, expression)
	check(p.T, err)
	return value
}

// until waits for an expression to be true.
func (p *page) until(what, expression string) {
	p.Helper()
	testenv.Eventually(p, what, func() error {
		text, err := eval[string](p, "("+expression+") ? '' : 'the page reads: ' + document.body.innerText.slice(0, 3000)")
		if err == nil && text != "" {
			err = fmt.Errorf("%s", text)
		}
		return err
	})
}

func find(selector, text string) string {
	return script(`[...document.querySelectorAll(%s)].find((e) => e.checkVisibility() && e.textContent.includes(%s))`, selector, text)
}

// see waits for an element that holds some text.
func (p *page) see(selector, text string) {
	p.Helper()
	p.until(fmt.Sprintf("%s with %q", selector, text), find(selector, text))
}

// click clicks an element once nothing covers it. It finds and clicks in one step, since live tables move.
func (p *page) click(selector, text string) {
	p.Helper()
	p.until(fmt.Sprintf("a click on %s with %q", selector, text), `((e) => {
		if (!e || e.disabled) return false;
		e.scrollIntoView({block: 'nearest'});
		const box = e.getBoundingClientRect();
		if (!e.contains(document.elementFromPoint(box.left + 8, box.top + box.height / 2))) return false;
		e.focus();
		e.click();
		return true;
	})(`+find(selector, text)+`)`)
}

// fill replaces a field's text, as a paste would.
func (p *page) fill(selector, text string) {
	p.Helper()
	p.click(selector, "")
	read[bool](p, `(document.activeElement.select(), true)`)
	_, err := chromedp.Call(p.ctx, input.InsertText, input.InsertTextParams{Text: text})
	check(p.T, err)
}

func (p *page) press(keys string, modifiers ...chromedp.Modifier) {
	p.Helper()
	p.do(chromedp.KeyEvent(keys, chromedp.KeyModifiers(modifiers...)))
}

// run types a query and presses Ctrl-Enter.
func (p *page) run(sql string) {
	p.Helper()
	before := read[string](p, "location.hash")
	p.fill("textarea", sql)
	p.press(kb.Enter, kb.ModifierCtrl)
	p.until("the query's address", script("location.hash !== %s", before))
}

// download clicks CSV, and returns the file.
func (p *page) download() string {
	p.Helper()
	dir := p.TempDir()
	_, err := chromedp.CallBrowser(p.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: dir})
	check(p.T, err)
	p.click(".status button", "CSV")
	var data []byte
	testenv.Eventually(p, "the download", func() (err error) {
		if files, _ := filepath.Glob(filepath.Join(dir, "scrub-*.csv")); len(files) == 1 {
			data, err = os.ReadFile(files[0])
		}
		if err == nil && len(data) == 0 {
			err = os.ErrNotExist
		}
		return err
	})
	return strings.TrimPrefix(string(data), "\ufeff")
}

func (p *page) prefer(theme string) {
	p.Helper()
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}},
	})
	check(p.T, err)
}

// look checks that the view fits a laptop and a phone, and keeps screenshots if they are wanted.
func (p *page) look(name string) {
	p.Helper()
	p.shoot(name)
	p.do(chromedp.EmulateViewport(390, 800))
	if *shots != "" {
		p.prefer("dark")
		p.until("the dark theme", `document.documentElement.dataset.theme === 'dark'`)
	}
	p.shoot(name + "-phone")
	p.do(chromedp.EmulateViewport(laptopWidth, laptopHeight))
	if *shots != "" {
		p.shoot(name + "-dark")
		p.prefer("light")
	}
}

func (p *page) shoot(name string) {
	p.Helper()
	p.until(name+" to fit the window", `document.documentElement.scrollWidth <= innerWidth`)
	if *shots != "" {
		image, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
		check(p.T, err)
		check(p.T, os.MkdirAll(*shots, 0o755))
		check(p.T, os.WriteFile(filepath.Join(*shots, name+".png"), image, 0o644))
	}
}
