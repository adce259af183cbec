package sql

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// explain fails a query whose conditions choose none of hosts, at the one most likely to be wrong.
func (ch *chooser) explain(r *report, stream string, hosts []*scrubv1.HostInfo) {
	var at span
	var hint string
	for _, term := range ch.terms {
		path, wanted := hostCondition(term)
		if path == nil {
			continue
		}
		values := hostValues(path, hosts)
		absent := slices.IndexFunc(wanted, func(e *expr) bool { return !slices.Contains(values, e.value.Text()) })
		known := "the values of " + strings.Join(path, ".") + " are " + list(values)
		if len(values) == 0 {
			at, hint = term.span, labelHint(path[len(path)-1], hosts)
			break
		}
		if absent >= 0 {
			at, hint = wanted[absent].span, known
			if best := Nearest(wanted[absent].value.Text(), values); best != "" {
				hint = didYouMean(quote(best))
			}
			break
		}
		// A value that was asked for and exists is the least likely to be wrong.
		if hint == "" || len(wanted) == 0 {
			at, hint = term.span, known
		}
	}
	r.fail(at, fmt.Sprintf("WHERE chooses none of the hosts that have %s (there are %d)", stream, len(hosts)), hint)
}

// hostCondition finds the first host column in e and, if e asks that it equal constants, those.
func hostCondition(e *expr) (path []string, wanted []*expr) {
	if e.op == opInput && isHostColumn(e.path) {
		return e.path, nil
	}
	for _, arg := range e.args {
		if arg.op == opLiteral && (e.op == opEqual || e.op == opIn) {
			wanted = append(wanted, arg)
		} else if path == nil {
			path, _ = hostCondition(arg)
		}
	}
	return path, wanted
}

func hostValues(path []string, hosts []*scrubv1.HostInfo) (values []string) {
	for _, h := range hosts {
		if v, _ := hostValue(path, h); !v.IsNull() {
			values = append(values, v.Text())
		}
	}
	slices.Sort(values)
	return slices.Compact(values)
}

func labelHint(label string, hosts []*scrubv1.HostInfo) string {
	known := map[string]string{}
	for _, h := range hosts {
		maps.Copy(known, h.GetLabels())
	}
	return strings.TrimSuffix("none has the label "+shorten(label)+"; "+suggest(label, "labels", slices.Collect(maps.Keys(known))), "; ")
}
