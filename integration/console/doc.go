// Package console tests the web console in Chromium. To keep a screenshot of each view:
//
//	go test ./integration/console -shots /tmp/shots
package console
