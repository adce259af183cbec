// Package events tests the event path against programs that others wrote: MinIO,
// DuckDB, RabbitMQ and a Fluent logger.
package events
