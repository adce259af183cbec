// Package integration holds the tests that run Scrub's parts together. They use the in-process
// servers, and also real ones where those are installed.
package integration
