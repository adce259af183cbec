package source_test

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/scrub/scrub/replay/collapse"
	"github.com/scrub/scrub/replay/read"
	"github.com/scrub/scrub/replay/request"
	"github.com/scrub/scrub/replay/source"
)

// samples returns the folder of other projects' logs, which are kept outside
// this repository. The expected values here were read off those files.
func samples(t *testing.T) string {
	dir := cmp.Or(os.Getenv("SCRUB_SAMPLES"), filepath.Join("..", "..", "..", "shared", "samples"))
	if _, err := os.Stat(dir); err != nil && os.Getenv("SCRUB_SAMPLES") == "" {
		t.Skip("set SCRUB_SAMPLES to the folder of public logs")
	}
	return dir
}

func TestSamples(t *testing.T) {
	dir := samples(t)
	const example, secure = "GET http|www.example.com|/ ", "GET https|www.example.com|/ "
	const index = "GET https|d111111abcdef8.cloudfront.net|/index.html 200"
	const mirror = "GET http|mirrors.tnonline.net:400|/gentoo/gentoo-"
	for name, want := range map[string][]string{
		"alb-33-fields.log":           {secure + "200", secure + "200"},
		"alb-balancer-answers.log.gz": {"GET http|5.334.234.101|/ 301!", "GET https|5.334.234.101|/ 404!"},
		"alb-types.log": {
			example + "502!", example + "502!", example + "502!", "GET https|10.0.2.105:773|/ 200",
			"GET https|example.com|/oauth2/idpresponse?code=XXXXX 401!", "GET http|www.example.com|/?a=b&c=d&zip=98101 200",
			secure + "200", example + "200", example + "502!", "GET https|10.0.0.30|/ 101!", "GET http|10.0.0.30|/ 101!",
		},
		"apache-odd.log": {"GET ||/favicon.ico 404", "GET ||/hello 404", "GET ||/stringpatch 404", "not_a_request=1"},
		"caddy.log": {
			mirror + "distfiles/distfiles/9b/tl-hrlatex.source-2021.tar.xz 200", mirror + "portage/app-emulation/metadata.xml 200",
			mirror + "distfiles/distfiles/b6/libvirt-python-9.9.0.tar.gz 200", "GET https|mirrors.tnonline.net|/res/browse.css 200",
		},
		"cloudfront-real.log.gz": {
			"GET https|d3u2vxofoa42t1.cloudfront.net|/prefix/script.js 200", "GET https|d3u2vxofoa42t1.cloudfront.net|/prefix/to/other 200",
		},
		"cloudfront.log":  {index, index, index, "GET http|www.example.com|/favicon.ico 502!", example + "502!", example + "502!"},
		"elb-classic.log": {secure + "200", secure + "200"},
		"insomnia.har":    {"GET http|mitm.it|/ 200"},
		"nginx-odd.log": {
			"GET ||/ocelot 200", "GET ||/stringpatch 404", "GET ||/ocelot 200", "GET ||/ocelot 200",
			"GET ||/assets/xxxx?q=100 200", "GET ||/test.html 404", "not_a_request=1",
		},
		"nlb-no-requests.log.gz": {"not_a_request=2"},
		"with-bom.har":           {"POST https|signal-metrics-collector-beta.s-onetag.com|/metrics 200"},
	} {
		o := mustRead(t, source.Config{Locations: []string{filepath.Join(dir, name)}})
		equal(t, name, o.summary(), want)
		equal(t, name+" damage", o.tally.Damaged, nil)
	}

	for name, want := range map[string]map[string]int{
		"storedog.gor":        {"GET": 99, "POST": 2},
		"apache-10000.log.gz": {"GET": 9952, "HEAD": 42, "POST": 5, "OPTIONS": 1},
	} {
		o := mustRead(t, source.Config{Locations: []string{filepath.Join(dir, name)}})
		methods := make(map[string]int)
		for _, r := range o.records {
			methods[r.Method]++
			equal(t, name+" has answers", r.Answer.By != request.Unrecorded, name != "storedog.gor")
		}
		equal(t, name, methods, want)
		equal(t, name+" skipped", o.tally.Skipped, nil)
	}
}

func TestSamplesCollapse(t *testing.T) {
	logs, err := source.New(source.Config{Locations: []string{filepath.Join(samples(t), "apache-10000.log.gz")}})
	if err != nil {
		t.Fatal(err)
	}
	var config read.Config
	config.Choose.Methods = []string{"GET"}
	config.Choose.From, config.Choose.To = instant("2015-05-17T00:00:00Z"), instant("2015-05-21T00:00:00Z")
	result, err := read.Run(t.Context(), config, logs)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "read, used and distinct", []int64{result.Tally.Read(), result.Tally.Used, int64(result.Table.Len())}, []int64{10000, 9952, 1486})
	favicon := map[int]int64{}
	onlyPartial := 0
	for g := range result.Table.All() {
		if g.Request.URL() == "/favicon.ico" {
			for _, s := range g.Seen {
				favicon[s.Status] += s.Count
			}
		}
		if !slices.ContainsFunc(g.Seen, func(s collapse.Seen) bool { return s.Status != 304 && s.Status != 206 }) {
			onlyPartial++
		}
	}
	equal(t, "/favicon.ico", favicon, map[int]int64{200: 788, 304: 11})
	equal(t, "only ever answered 304 or 206", onlyPartial, 47)
}
