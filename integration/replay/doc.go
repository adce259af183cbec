// Package replay tests replay together with other programs: those that its reports name, and nginx.
package replay
