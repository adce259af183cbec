// Package replay tests replay together with the programs that its reports name.
package replay
