// Package metric names the numbers that a process shows about itself. Each is declared once, beside the
// code that counts it. Package serve gives them to Prometheus, and package shm to `scrub inspect`.
package metric

import "strings"

// Metric is one number.
type Metric struct {
	// Name follows Prometheus's conventions, so a counter's, and only a counter's, ends in _total.
	Name string
	Help string
	// Read returns the present value. It must be quick, and safe for concurrent use.
	Read func() int64
}

// New returns a metric whose name is in Scrub's namespace.
func New(name, help string, read func() int64) Metric { return Metric{"scrub_" + name, help, read} }

// Flag returns a metric that is 1 while on reports true, and otherwise 0.
func Flag(name, help string, on func() bool) Metric {
	return New(name, help, func() int64 {
		if on() {
			return 1
		}
		return 0
	})
}

// IsCounter reports whether the metric of this name only ever rises.
func IsCounter(name string) bool { return strings.HasSuffix(name, "_total") }
