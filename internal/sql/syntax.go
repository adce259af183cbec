package sql

import (
	"strings"
	"time"

	"github.com/scrub/scrub/internal/engine"
)

// query is the syntax tree of a whole query. A clause that is absent is nil.
type query struct {
	distinct bool
	items    []item
	from     source
	joins    []join
	where    *node
	groupBy  []*node
	having   *node
	orderBy  []sortKey
	limit    *uint64

	window, every, startIn, lifetime *period
	samples                          []sample
	into                             string

	// clauses has the place of the keyword of each optional clause that is present.
	clauses map[string]span
}

type item struct {
	expr  *node
	alias *name
}

// name is an identifier, or several joined by dots.
type name struct {
	span
	text   string
	quoted bool
}

// folded is the name that an alias gives, which as in PostgreSQL is in lower case unless quoted.
func (n name) folded() string {
	if n.quoted {
		return n.text
	}
	return strings.ToLower(n.text)
}

type source struct {
	stream name
	alias  *name
}

type join struct {
	source
	left   bool
	using  *name
	on     *node
	within *period
}

type sortKey struct {
	expr                   *node
	descending, nullsFirst bool
}

type period struct {
	span
	length time.Duration
}

type sample struct {
	span
	amount         float64
	percent, hosts bool
}

type nodeKind int

const (
	literalNode    nodeKind = iota // value
	parameterNode                  // :name
	columnNode                     // name
	fieldNode                      // args[0].name
	subscriptNode                  // args[0][args[1]]
	starNode                       // *, or args[0].*
	operatorNode                   // the operator name applied to args
	quantifiedNode                 // args[0] name ANY (args[1]), or ALL
	callNode                       // name(args)
	castNode                       // args[0] as the type name
	caseNode                       // conditions and results in pairs, then the ELSE
	simpleCaseNode                 // the subject, then as for caseNode with values for conditions
	arrayNode                      // ARRAY[args]
)

// node is the syntax tree of an expression.
type node struct {
	span
	kind  nodeKind
	name  name
	args  []*node
	value engine.Value
	// depth is the height of the tree.
	depth int

	all      bool  // of a quantifiedNode
	distinct bool  // of a callNode
	filter   *node // of a callNode

	parameter *parameter // of a parameterNode
}

// isOperator reports whether n applies the operator op.
func (n *node) isOperator(op string) bool { return n.kind == operatorNode && n.name.text == op }
