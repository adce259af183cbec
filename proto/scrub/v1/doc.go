// Package scrubv1 is Scrub's wire protocol: the control API that users call, and the streams
// between hosts and servers.
package scrubv1

// PlanVersion is the Plan.version that this build writes and runs. It also stands for the encoding of
// batches, so that a host and a collector that differ in that refuse a query rather than misread it.
const PlanVersion = 2

// MaxBatchBytes bounds the encoded size of a Batch. Most are under a thirtieth of it; the rest
// hold one large row.
const MaxBatchBytes = 8 << 20
