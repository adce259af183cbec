// Package engine is Scrub's one evaluator. It has no clock, no network and no goroutines.
//
// A plan is compiled against the layout of an event into a Program. On a host, the Program filters
// each event and adds it to a Buffer, which holds rows or partial aggregates. Buffers are encoded and
// shipped. Centrally, a Table merges them and finishes the answer: HAVING, ORDER BY and LIMIT.
package engine
