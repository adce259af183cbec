// Package events benchmarks the event path through the scrub binary: SQL on the archive against DuckDB,
// Fluent ingest against the OpenTelemetry Collector, HTTP ingest, Publish, cat, and the memory of an import
// and of a query.
//
//	go -C otelcol install
//	go test ./events -run '^$' -bench . -benchtime 3x
//
// It builds scrub, unless SCRUB_BIN names a binary, and needs duckdb, otelcol, etcd and redis-server on PATH.
// With -keep DIR, the archives that it makes are there for the next run.
package events
