// Package cli times what a person waits for: the command's start beside DuckDB's and an empty Go program's,
// and a query's first row and its last, through the command, gRPC and HTTP.
//
//	go test ./cli -run '^$' -bench . -benchtime 5x
//
// It builds scrub, unless SCRUB_BIN names a binary, and needs duckdb on PATH.
package cli
