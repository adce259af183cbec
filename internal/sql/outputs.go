package sql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scrub/scrub/internal/schema"
)

// maxOutputs is the most columns in a result, and the most keys of GROUP BY or ORDER BY.
const maxOutputs = 1000

// output is a column of the result.
type output struct {
	name string
	// long is the name to use if two outputs would share one. It is empty for an alias.
	long string
	// at is where the name comes from.
	at   span
	expr *expr
}

var addedColumns = []string{windowStartColumn, windowEndColumn, completeColumn}

func findOutput(outputs []output, n name) *output {
	i := slices.IndexFunc(outputs, func(o output) bool { return o.name == n.folded() })
	if i < 0 {
		i = slices.IndexFunc(outputs, func(o output) bool { return strings.EqualFold(o.name, n.text) })
	}
	if i < 0 {
		return nil
	}
	return &outputs[i]
}

// selectList checks the items of SELECT, and gives each a name of its own.
func (c *checker) selectList(items []item) (outputs []output) {
	for _, it := range items {
		switch n := it.expr; {
		case n.kind == starNode && it.alias != nil:
			c.fail(it.alias.span, "* stands for several columns, so it takes no alias", "")
		case n.kind == starNode:
			outputs = append(outputs, c.star(n)...)
		case it.alias != nil:
			outputs = append(outputs, output{name: it.alias.folded(), at: it.alias.span, expr: c.check(n)})
		default:
			e := c.check(n)
			outputs = append(outputs, output{name: c.defaultName(n, e), long: c.source(n.span), at: n.span, expr: e})
		}
		if len(outputs) > maxOutputs {
			c.fail(it.expr.span, fmt.Sprintf("a result has at most %d columns", maxOutputs), "")
			return nil
		}
	}
	c.settleNames(outputs)
	return outputs
}

// defaultName is the last step of a path, or a function's name, or else the expression as written.
func (c *checker) defaultName(n *node, e *expr) string {
	for n.kind == castNode && n.args[0].kind != literalNode {
		if n = n.args[0]; n.kind != castNode {
			e = c.check(n)
		}
	}
	switch {
	case e.op == opWindowEdge:
		return strings.TrimPrefix(e.function, "_")
	case n.kind == callNode:
		return strings.ToLower(strings.Trim(c.source(n.name.span), `"`))
	case e.op == opInput && e.path[len(e.path)-1] != "":
		return e.path[len(e.path)-1]
	case n.kind == fieldNode:
		return n.name.text
	}
	return c.source(n.span)
}

func (c *checker) settleNames(outputs []output) {
	uses, taken := map[string]int{}, map[string]bool{}
	for _, name := range addedColumns {
		uses[name], taken[name] = 1, true
	}
	for _, o := range outputs {
		uses[o.name]++
		switch {
		case o.long != "":
			continue
		case slices.Contains(addedColumns, o.name):
			c.fail(o.at, "results have a column "+o.name+" of their own", "choose another name")
		case taken[o.name]:
			c.fail(o.at, "two columns are named "+shorten(o.name), "give each a name of its own")
		}
		taken[o.name] = true
	}
	for i := range outputs {
		o := &outputs[i]
		if o.long == "" {
			continue
		}
		if uses[o.name] > 1 {
			o.name = o.long
		}
		for n := 2; taken[o.name]; n++ {
			o.name = fmt.Sprintf("%s_%d", o.long, n)
		}
		taken[o.name] = true
	}
	for _, o := range outputs {
		if base, ok := strings.CutSuffix(o.name, "_ci95"); ok && taken[base] {
			c.fail(o.at, fmt.Sprintf("results use the name %s when %s is an estimate", shorten(o.name), shorten(base)), "choose another name")
		}
	}
}

// star expands * to the stream's own columns, and x.* to the fields of x. Both leave secrets out.
func (c *checker) star(n *node) (outputs []output) {
	if len(n.args) == 0 || c.isQualifier(n.args[0]) {
		if c.scope.sides != nil {
			return c.joinStar(n)
		}
		for _, column := range c.scope.columnNames(func(t *table) bool { return t.schema != nil && t.method == "" }) {
			if isMessage := column == "request" || column == "response"; !isMessage || !strings.HasPrefix(c.scope.stream, "grpc.") {
				outputs = append(outputs, c.expanded(&node{kind: columnNode, span: n.span, name: name{n.span, column, true}}, column))
			}
		}
	} else {
		parent := c.walk(n.args[0])
		c.whole = c.whole || exposesMessage(parent)
		if parent.kind == schema.Map || parent.kind == schema.Dynamic {
			// The keys differ from event to event, so they cannot be columns.
			return []output{{name: c.defaultName(n.args[0], parent), long: c.source(parent.span), at: n.span, expr: c.check(n.args[0])}}
		}
		for _, field := range fieldNames(parent.shapes) {
			step := &node{kind: fieldNode, span: n.span, name: name{n.span, field, true}, args: n.args}
			outputs = append(outputs, c.expanded(step, c.source(parent.span)+"."+field))
		}
	}
	if len(outputs) == 0 {
		c.fail(n.span, c.source(n.span)+" stands for no columns", "")
	}
	return outputs
}

func (c *checker) expanded(n *node, path string) output {
	e := c.walk(n)
	if len(e.shapes) > 0 {
		if message, hint := conflict(path, e.shapes); message != "" {
			c.fail(n.span, message, hint)
		}
	}
	return output{name: n.name.text, long: path, at: n.span, expr: e}
}
