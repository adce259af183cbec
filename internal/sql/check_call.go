package sql

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
)

// variadics take any number of arguments, so the checker builds them from other operations.
var variadics = []string{"coalesce", "concat", "greatest", "least"}

const (
	percentileHint = "write percentile(x, 99)"
	distinctHint   = "write count(DISTINCT x)"
	clockHint      = "a query has no one present moment; _time is when each event was logged"
)

// foreignFunctions says what to write for functions that other dialects have.
var foreignFunctions = map[string]string{
	"now": clockHint, "current_timestamp": clockHint, "current_date": clockHint,
	"percentile_cont": percentileHint, "percentile_disc": percentileHint, "quantile": percentileHint,
	"p50": percentileHint, "p95": percentileHint, "p99": percentileHint,
	"approx_count_distinct": distinctHint, "count_distinct": distinctHint, "uniq": distinctHint,
	"ifnull": didYouMean("coalesce"), "nvl": didYouMean("coalesce"), "mean": didYouMean("avg"), "len": didYouMean("length"),
	"if": "write CASE WHEN c THEN a ELSE b END", "count_if": "write count(*) FILTER (WHERE c)",
	"contains": "write x LIKE '%text%', or x = ANY(list)", "any": "ANY follows a comparison: x = ANY(list)",
	"array_length": didYouMean("cardinality"), "random": "a query gives the same answer for the same events",
}

// functionNames lists all that can be called.
func functionNames() []string {
	return slices.Concat(engine.FunctionNames(), variadics, []string{"nullif"}, slices.Collect(maps.Keys(aggregates)))
}

func (c *checker) call(n *node) *expr {
	function := n.name.text
	if _, ok := aggregates[function]; ok {
		return c.aggregate(n)
	}
	switch {
	case !slices.Contains(c.callable(), function):
		hint := foreignFunctions[function]
		if best := Nearest(function, c.callable()); hint == "" && best != "" {
			hint = didYouMean(best)
		}
		return c.reject(n.name.span, "unknown function "+c.source(n.name.span), hint)
	case n.distinct || n.filter != nil:
		return c.reject(n.span, function+" is not an aggregate, so it takes neither DISTINCT nor FILTER", "")
	}
	args := c.checkAll(n.args)
	switch {
	case slices.Contains(variadics, function):
		return c.variadic(n, args)
	case function == "nullif":
		return c.nullIf(n, args)
	case function == "round" && len(args) == 1:
		args[0] = c.roundDecimal(args[0])
	case function == "substring" && len(args) == 2 && args[1].kind == schema.String:
		function = "regexp_extract"
	case function == "regexp_replace" && len(args) == 4:
		return c.replaceWithFlags(n.span, args[:3], args[3])
	}
	return c.resolve(n.span, function, args)
}

// replaceWithFlags checks regexp_replace with a fourth argument, which no function of a plan can have.
func (c *checker) replaceWithFlags(at span, args []*expr, flags *expr) *expr {
	letters := flags.value.Text()
	if flags.value.Kind() != schema.String || strings.Trim(letters, "gi") != "" {
		return c.reject(flags.span, "the flags are constant text: g for all matches, i to ignore case", "")
	}
	if strings.Contains(letters, "i") {
		args[1] = c.resolve(args[1].span, "||", []*expr{c.literal(at, engine.String("(?i)")), args[1]})
	}
	if strings.Contains(letters, "g") {
		return c.resolve(at, "regexp_replace_all", args)
	}
	return c.resolve(at, "regexp_replace", args)
}

func (c *checker) callable() []string {
	if c.functions == nil {
		c.functions = functionNames()
	}
	return c.functions
}

func (c *checker) variadic(n *node, args []*expr) *expr {
	function := n.name.text
	if len(args) == 0 {
		return c.reject(n.span, function+" needs at least one argument", "")
	}
	if function == "concat" {
		args = append([]*expr{c.literal(n.span, engine.String(""))}, args...)
		return c.pairwise(n.span, "CONCAT", schema.String, args)
	}
	kind := c.commonKind(args, function)
	for i, arg := range args {
		args[i] = c.coerce(arg, kind)
	}
	if function == "coalesce" || len(args) == 1 {
		return c.apply(n.span, opCoalesce, kind, args...)
	}
	return c.pairwise(n.span, strings.ToUpper(function), kind, args)
}

// pairwise combines args with an associative function of two, in a balanced tree.
func (c *checker) pairwise(at span, function string, kind schema.Kind, args []*expr) *expr {
	if len(args) == 1 {
		return args[0]
	}
	half := len(args) / 2
	return c.invoke(at, function, kind, c.pairwise(at, function, kind, args[:half]), c.pairwise(at, function, kind, args[half:]))
}

func (c *checker) nullIf(n *node, args []*expr) *expr {
	if len(args) != 2 {
		return c.reject(n.span, "nullif takes two arguments", "")
	}
	args = c.comparable(args...)
	return c.apply(n.span, opCase, args[0].kind, c.apply(n.span, opEqual, schema.Bool, args...), c.null(n.span), args[0])
}

// matching returns the signatures of a function that take args, the best first.
func matching(function string, args []*expr) (found []engine.Signature) {
	for _, s := range engine.Signatures(function) {
		if distance(s, args) >= 0 {
			found = append(found, s)
		}
	}
	slices.SortStableFunc(found, func(a, b engine.Signature) int { return distance(a, args) - distance(b, args) })
	return found
}

// distance is how much args must be converted to fit s, or -1 if they cannot be.
func distance(s engine.Signature, args []*expr) (total int) {
	if len(s.Params()) != len(args) {
		return -1
	}
	for i, kind := range s.Params() {
		switch arg := args[i]; {
		case !converts(arg, kind):
			return -1
		case arg.kind == kind:
		case arg.untyped && kind != schema.Dynamic && engine.Cast(arg.value, kind).Failed():
			total += 100 // Taken only if nothing else fits, for the error that says what is wrong with the text.
		case arg.untyped:
			total += 2
		default:
			total++
		}
	}
	return total
}

// resolve calls a function of the engine's table. With dynamic arguments several signatures may fit;
// where they differ, the function decides for each event.
func (c *checker) resolve(at span, function string, args []*expr) *expr {
	found := matching(function, args)
	if len(found) == 0 {
		return c.noSignature(at, function, args)
	}
	best := found[0]
	if !slices.ContainsFunc(args, func(e *expr) bool { return e.kind == schema.Dynamic }) {
		found = found[:1]
	}
	agreed := func(i int) schema.Kind {
		if slices.ContainsFunc(found, func(s engine.Signature) bool { return s[i] != best[i] }) {
			return schema.Dynamic
		}
		return best[i]
	}
	for i, arg := range args {
		switch {
		case arg.untyped:
			args[i] = c.coerce(arg, best[i])
		case arg.kind == schema.Dynamic:
			args[i] = c.coerce(arg, agreed(i))
		case arg.kind == schema.Int && agreed(i) == schema.Float:
			args[i] = c.coerce(arg, schema.Float)
		}
	}
	return c.invoke(at, function, agreed(len(args)), args...)
}

func (c *checker) noSignature(at span, function string, args []*expr) *expr {
	kinds := make([]schema.Kind, len(args))
	for i, arg := range args {
		kinds[i] = arg.kind
	}
	var forms []string
	for _, s := range engine.Signatures(function) {
		forms = append(forms, form(function, s.Params()))
	}
	hint := "there is " + strings.Join(forms, ", ")
	if function == "+" && slices.Contains(kinds, schema.String) {
		hint = "|| joins text"
	}
	return c.reject(at, "there is no "+form(function, kinds), hint)
}

// form shows a call with kinds for its arguments: "lower(text)", or "int + int".
func form(function string, kinds []schema.Kind) string {
	names := make([]string, len(kinds))
	for i, k := range kinds {
		if names[i] = schema.KindName(k); k == schema.Dynamic {
			names[i] = "any"
		}
	}
	switch {
	case function == signFunctions["+"]:
		return "+" + names[0]
	case function == signFunctions["-"]:
		return "-" + names[0]
	case 'a' <= function[0] && function[0] <= 'z':
		return function + "(" + strings.Join(names, ", ") + ")"
	case len(names) == 3:
		return fmt.Sprintf("%s %s %s ESCAPE %s", names[0], function, names[1], names[2])
	}
	return strings.Join(names, " "+function+" ")
}
