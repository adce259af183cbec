// Package events benchmarks the event path through the scrub binary: SQL on the archive against DuckDB,
// Fluent ingest against the OpenTelemetry Collector, HTTP ingest, cat, and the memory of an import.
//
//	go -C otelcol install
//	go test ./events -run '^$' -bench . -benchtime 3x
//
// It builds scrub, unless SCRUB_BIN names a binary, and needs duckdb and otelcol on PATH.
package events
