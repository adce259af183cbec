package replay_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/scrub/scrub/replay"
)

func ExampleRun() {
	candidate := httptest.NewServer(http.NotFoundHandler())
	defer candidate.Close()
	const accessLog = `192.0.2.1 - - [26/Nov/2026:10:30:00 +0000] "GET /items/7 HTTP/1.1" 200 512`

	report, err := replay.Run(context.Background(), replay.Config{
		Sources: []string{"-"},
		Stdin:   strings.NewReader(accessLog),
		Target:  candidate.URL,
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, e := range report.Endpoints {
		fmt.Println(e.Verdict, e.Name, "-", e.Problems[0].Examples[0].Cause)
	}
	// Output: regressed GET /items/{id} - status 404, was 200
}
