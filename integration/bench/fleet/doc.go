// Package fleet measures how fast rows get from hosts to a real Redis, and how fast they are joined.
// The hosts, the servers and Redis share the machine's cores. A case fails unless its answer is
// complete and counts every event. It needs redis-server on PATH:
//
//	go test ./fleet -run '^$' -bench . -benchtime 1x
package fleet
