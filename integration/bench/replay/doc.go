// Package replay benchmarks `scrub replay` against load generators, each run as
// a program on one core with 50 requests in flight. Scrub's time includes reading
// and collapsing its input and scoring every answer; the others only send.
//
//	go install github.com/bojand/ghz/cmd/ghz@v0.93.0
//	go install github.com/tsenart/vegeta/v12@v12.13.0
//	go test ./replay -run '^$' -bench . -benchtime 3x
//
// It builds scrub, unless SCRUB_BIN names a binary, and needs ghz, vegeta, hey,
// wrk and nginx on PATH.
package replay
