// Package hostsdk lets a running service answer Scrub's SQL.
//
// Start a Host, give it streams or interceptors, and log events freely. While no query reads a
// stream, logging to it is one atomic load. When one does, events are filtered and aggregated on the
// caller's goroutine, and only results leave the process. Every query expires.
//
// Nothing here waits for the network, returns an error to a request or lets a panic reach one. If a
// collector is slow, results queue up to Config.MaxBytes; past that, events are dropped and the
// answer says so. If queries are costly, they are sampled down to Config.CPUShare, and the answer says that.
package hostsdk
