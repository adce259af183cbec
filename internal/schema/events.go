package schema

import scrubv1 "github.com/scrub/scrub/proto/scrub/v1"

// EventsStream is the stream of published events. Only collectors have it, and they run its queries on
// behalf of the senders: so _time, _service and _host are each event's own, and choose no hosts.
const EventsStream = "events"

// Events describes the stream of published events.
func Events() *scrubv1.StreamSchema {
	return &scrubv1.StreamSchema{Name: EventsStream, Columns: []*scrubv1.Field{
		Column("id", String, "The event's id"),
		Column("key", String, "Its routing key, for conditions such as key MATCHES 'ui.#'"),
		Column("time", Time, "When it happened, according to the sender"),
		Column("service", String, "The sender's service"),
		Column("host", String, "The sender's host"),
		Column("data", Dynamic, "The JSON that was published"),
	}}
}

// IsCollector reports whether a host is a collector, which attaches to run queries of events.
func IsCollector(host *scrubv1.HostRecord) bool {
	_, ok := host.GetStreams()[EventsStream]
	return ok
}
