// Package security tests who can do what to running servers: roles, owners, TLS, and the files that reload.
package security
