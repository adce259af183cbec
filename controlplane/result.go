package controlplane

import (
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/store"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

const (
	// resultBytes is where a Result is split. A client's decoded rows take ten times the room, and are
	// quicker to use and to free while they fit in its cache.
	resultBytes = 128 << 10
	// rowsField is the number of Result.rows.
	rowsField = 4
)

// sendResult expands a stored result into rows, and sends them in as many messages as they need.
func (w *watcher) sendResult(stored store.Result) error {
	if stored.GetKind() == scrubv1.ResultKind_RESULT_KIND_FINAL {
		if stored.GetWindowStart() <= w.lastFinal {
			return nil // Redis lost the first answer and the window was closed again, with no more to go on.
		}
		w.lastFinal = stored.GetWindowStart()
	}
	part, rows, count := emptyResult(stored), []byte(nil), int64(0)
	for row, err := range engine.WireRows(w.query.GetPlan(), stored.GetData()) {
		if err != nil {
			w.damage = err
			if part.Completeness != nil {
				part.Completeness = &scrubv1.Completeness{Complete: proto.Bool(false), Reasons: []string{"the answer could not be decoded: " + err.Error()}}
			}
			break
		}
		if count++; count > stored.MaxRows {
			break
		}
		if len(rows) > 0 && len(rows)+len(row) > resultBytes {
			part.More = true
			if err := w.sendPart(part, rows, ""); err != nil {
				return err
			}
			part, rows = emptyResult(stored), nil
		}
		rows = protowire.AppendBytes(protowire.AppendTag(rows, rowsField, protowire.BytesType), row)
	}
	return w.sendPart(part, rows, w.cursor.String())
}

// sendPart sends a Result with rows that are already encoded. Protobuf writes what it takes for unknown
// fields as they are, so the client gets ordinary rows.
func (w *watcher) sendPart(part *scrubv1.Result, rows []byte, cursor string) error {
	part.ProtoReflect().SetUnknown(rows)
	return w.send(&scrubv1.Update{Event: &scrubv1.Update_Result{Result: part}, Cursor: cursor})
}

// rowsOf is for a reader in this process, which gets a Result as sendPart left it.
func rowsOf(part *scrubv1.Result) ([]*scrubv1.Row, error) {
	decoded := &scrubv1.Result{}
	err := proto.Unmarshal(part.ProtoReflect().GetUnknown(), decoded)
	return decoded.GetRows(), err
}

func emptyResult(stored store.Result) *scrubv1.Result {
	result := &scrubv1.Result{Kind: stored.GetKind(), Completeness: stored.GetCompleteness()}
	if stored.GetKind() != scrubv1.ResultKind_RESULT_KIND_ROWS {
		result.WindowStart, result.WindowEnd = timestamp(stored.GetWindowStart()), timestamp(stored.GetWindowEnd())
	}
	return result
}

// cursor is a reader's place in a query's results.
type cursor struct {
	born    int64 // which run of the results the place is in
	after   int64 // the last result read
	skipped int64 // how many were trimmed before the reader got to them
}

const cursorFormat = "%x-%d-%d"

func (c cursor) String() string { return fmt.Sprintf(cursorFormat, c.born, c.after, c.skipped) }

func parseCursor(text string) (c cursor, err error) {
	if text == "" {
		return c, nil
	}
	if _, err := fmt.Sscanf(text, cursorFormat, &c.born, &c.after, &c.skipped); err != nil || c.String() != text || min(c.after, c.skipped) < 0 {
		return c, status.Errorf(codes.InvalidArgument, "%.60q is not a cursor: give one from an earlier update, or none", text)
	}
	return c, nil
}

// align moves the cursor into the results that Redis has, and returns how many trimmed ones it passed.
// Where Redis has lost results, the query's own verdict says so.
func (c *cursor) align(head store.Head) int64 {
	if c.born != head.Born {
		c.born, c.after = head.Born, 0
	}
	skipped := max(head.Trimmed-c.after, 0)
	c.after, c.skipped = min(c.after+skipped, head.Last), c.skipped+skipped
	return skipped
}
