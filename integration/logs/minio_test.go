package logs

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"maps"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scrub/scrub/integration/testenv"
	"github.com/scrub/scrub/internal/blob"
	"github.com/scrub/scrub/replay"
	"github.com/scrub/scrub/replay/choose"
	"github.com/scrub/scrub/replay/report"
)

const interval = 5 * time.Minute

func TestADayOfBalancerLogsInS3(t *testing.T) {
	root := blob.Join(testenv.MinIO(t).Bucket, "AWSLogs")
	from := time.Date(2026, 12, 31, 0, 0, 0, 0, time.UTC)
	to := from.AddDate(0, 0, 1)

	// Four nodes put 1,152 objects in the day's folder, which is more than one page.
	objects, want := make(map[string][]byte), make(map[string]int64)
	for end := from.Add(-interval); !end.After(to.Add(2 * interval)); end = end.Add(interval) {
		for node := range 4 {
			var members []byte
			// The first request arrived in the interval before, and was slow to answer.
			for _, age := range []time.Duration{interval + time.Second, interval, time.Microsecond} {
				arrival := end.Add(-age)
				target := fmt.Sprintf("/%d/%d", node, arrival.UnixMicro())
				members = append(members, gzipped(albLine("www", target, arrival, end)+albLine("other", target, arrival, end))...)
				if !arrival.Before(from) && arrival.Before(to) {
					want[target] = 1
				}
			}
			objects[objectKey("", "app.web.1a", end, node)] = members
		}
	}
	noon := from.Add(12 * time.Hour)
	objects[objectKey("", "app.web.1a", noon, 9)] = nil
	// Opening any of these would make the run incomplete.
	for _, key := range []string{
		"123456789012/ELBAccessLogTestFile", objectKey("conn_log_", "app.web.1a", noon, 0), objectKey("", "net.tcp.1a", noon, 0),
		objectKey("", "app.web.1a", noon.AddDate(0, 0, -1), 0), objectKey("", "app.web.1a", noon.AddDate(0, 0, 1), 0),
		objectKey("", "app.web.1a", noon.AddDate(0, -2, 0), 0),
	} {
		objects[key] = []byte("not an access log\n")
	}
	var client blob.Client
	var uploads errgroup.Group
	uploads.SetLimit(16)
	for key, data := range objects {
		uploads.Go(func() error { return client.Put(t.Context(), blob.Join(root, key), data) })
	}
	check(t, uploads.Wait())

	got := make(map[string]int64)
	summary, err := replay.Run(t.Context(), replay.Config{
		Sources: []string{root + "/"}, DryRun: true, Choose: choose.Config{From: from, To: to, Hosts: []string{"www.example.com"}},
		Each: func(row report.Row) error {
			got[row.Request.Target] = row.Count
			return nil
		},
	})
	check(t, err)
	if !maps.Equal(got, want) || len(want) != 4*288*3 {
		t.Errorf("used %d requests, which are not the %d in the range", len(got), len(want))
	}
	if len(summary.Incomplete) > 0 || summary.Skipped["other_host"] != int64(len(want)) {
		t.Errorf("incomplete: %q; skipped: %v", summary.Incomplete, summary.Skipped)
	}
}

// objectKey is where a balancer puts the log of the interval that ends at end.
func objectKey(prefix, balancer string, end time.Time, node int) string {
	return fmt.Sprintf("123456789012/elasticloadbalancing/eu-west-1/%s/%s123456789012_elasticloadbalancing_eu-west-1_%s_%s_10.0.0.%d_x.log.gz",
		end.Format("2006/01/02"), prefix, balancer, end.Format("20060102T1504Z"), node)
}

func albLine(site, target string, arrival, response time.Time) string {
	const layout = "2006-01-02T15:04:05.000000Z"
	return fmt.Sprintf(`https %s app/web/1a 192.0.2.1:5000 10.0.0.1:80 0.000 0.001 0.000 200 200 34 366 `+
		`"GET https://%s.example.com:443%s HTTP/1.1" "probe/1.0" - - arn:aws:group "Root=1-5" "-" "-" 0 %s "forward" "-" "-"`+"\n",
		response.Format(layout), site, target, arrival.Format(layout))
}

func gzipped(text string) []byte {
	var b bytes.Buffer
	w, _ := gzip.NewWriterLevel(&b, gzip.HuffmanOnly) // the level is valid, and a buffer cannot fail
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return b.Bytes()
}
