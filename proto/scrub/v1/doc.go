// Package scrubv1 is Scrub's wire protocol: the control API that users call, and the streams
// between hosts and servers.
package scrubv1

// PlanVersion is the Plan.version that this build writes and runs.
const PlanVersion = 1

// MaxBatchBytes bounds the encoded size of a Batch. Most are under a thirtieth of it; the rest
// hold one large row.
const MaxBatchBytes = 8 << 20
