package choose

import (
	"github.com/scrub/scrub/internal/bind"
	"github.com/scrub/scrub/internal/sql"
	"github.com/scrub/scrub/replay/request"
)

// row is a record as --where sees it. Text that was not recorded is empty
// rather than NULL, so that NOT LIKE keeps a request with no user agent.
type row struct {
	Method    string
	Host      string
	Path      string
	Query     string
	Status    *int // the HTTP status or gRPC code; NULL if none was recorded
	UserAgent string
}

// condition is a compiled --where.
type condition struct {
	holds func(*row) (bool, error)
	row   row
}

func newCondition(text string) (*condition, error) {
	plan, err := sql.CompileFilter(text, bind.Describe[row]("requests"))
	if err != nil {
		return nil, err
	}
	holds, err := bind.NewFilter[row](plan)
	return &condition{holds: holds}, err
}

func (c *condition) reject(r *request.Record) *request.Reason {
	c.row = row{Method: r.Method, Host: r.Host, Path: r.Path(), Query: r.Query(), UserAgent: r.UserAgent}
	if r.Answer.By != request.Unrecorded {
		c.row.Status = &r.Answer.Status
	}
	switch holds, err := c.holds(&c.row); {
	case err != nil:
		return &request.Reason{Name: "where_error", Text: "on which --where failed (" + err.Error() + ")"}
	case !holds:
		return &NotWhere
	}
	return nil
}
