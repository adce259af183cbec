package request

import (
	"cmp"
	"slices"
)

// Reason is why a record was not used.
type Reason struct {
	// Name is the reason's key in a summary, in snake_case.
	Name string
	// Text describes such records to a person, as in "12 outside the time range".
	Text string
	// Flag is the change to the command line that would include them, if any would.
	Flag string
}

// Reasons that any source may give.
var (
	Malformed  = Reason{Name: "malformed", Text: "not in the file's format"}
	NotRequest = Reason{Name: "not_a_request", Text: "with no request in them"}
	TooLarge   = Reason{Name: "too_large", Text: "over the size limit"}
	Truncated  = Reason{Name: "truncated", Text: "recorded only in part"}
)

// Skip counts the records skipped for one reason.
type Skip struct {
	Reason
	Count int64
	// First is the least origin among them. Reason is as given for that record.
	First Origin
}

// Damage is a file that could not be read to its end.
type Damage struct {
	At  Origin
	Err error
}

// Tally accounts for every record read. The zero value is empty. It is not
// safe for concurrent use: keep one for each worker, and merge them.
type Tally struct {
	Used int64
	// Skipped has an entry for each reason's name. Merge puts the largest first.
	Skipped []Skip
	// Damaged is not empty if the input is incomplete.
	Damaged []Damage
}

// Read returns the number of records read: those used and those skipped.
func (t *Tally) Read() int64 {
	n := t.Used
	for i := range t.Skipped {
		n += t.Skipped[i].Count
	}
	return n
}

// SkippedByName returns the count for each reason's name. It is never nil.
func (t *Tally) SkippedByName() map[string]int64 {
	counts := make(map[string]int64, len(t.Skipped))
	for _, s := range t.Skipped {
		counts[s.Name] = s.Count
	}
	return counts
}

// Skip counts n skipped records, of which the first was read at first.
func (t *Tally) Skip(why Reason, first Origin, n int64) {
	for i := range t.Skipped {
		if s := &t.Skipped[i]; s.Name == why.Name {
			s.Count += n
			if first.Compare(s.First) < 0 {
				s.Reason, s.First = why, first
			}
			return
		}
	}
	t.Skipped = append(t.Skipped, Skip{why, n, first})
}

// Withdraw moves the records that dropped has as skipped out of those that t has as used.
func (t *Tally) Withdraw(dropped *Tally) {
	t.Used -= dropped.Read()
	t.Merge(dropped)
}

// Merge adds other to t. The result does not depend on the order of merging.
func (t *Tally) Merge(other *Tally) {
	t.Used += other.Used
	for _, s := range other.Skipped {
		t.Skip(s.Reason, s.First, s.Count)
	}
	slices.SortFunc(t.Skipped, func(a, b Skip) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Name, b.Name))
	})
	t.Damaged = append(t.Damaged, other.Damaged...)
	slices.SortStableFunc(t.Damaged, func(a, b Damage) int { return a.At.Compare(b.At) })
}
