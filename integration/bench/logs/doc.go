// Package logs benchmarks `scrub replay --dry-run` against DuckDB, each run as
// a program that reads access logs and writes the distinct requests as JSON.
//
//	go test ./logs -run '^$' -bench . -benchtime 3x
//
// It builds scrub, unless SCRUB_BIN names a binary, and needs duckdb on PATH.
package logs
