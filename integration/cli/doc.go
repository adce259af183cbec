// Package cli tests the built scrub command against real servers and real clients.
package cli
