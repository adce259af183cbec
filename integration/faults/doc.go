// Package faults runs a whole Scrub as real processes under load, breaks it in seeded ways, and checks
// every answer against a ledger that the hosts keep outside it. The tests run on Linux.
// docs/faults.md describes them.
package faults
