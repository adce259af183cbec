// Package capture tests INTO and captures from end to end: the SDK in the test's own process, and the
// servers and every command as the real binary.
package capture
