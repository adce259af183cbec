// Package scale measures one control plane and one collector with thousands of SDK hosts: how soon a
// query runs on all of them, what each costs in memory, CPU and etcd writes, and how soon all are back
// after the control plane is killed. The servers are the real command on a real etcd and Redis, and the
// hosts are in child processes. It runs on Linux, and needs a file descriptor for each host.
//
//	go test ./scale -run '^$' -bench . -benchtime 5x
package scale
