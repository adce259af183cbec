package engine

import (
	"slices"

	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// MayPass reports whether an event could pass filter, given the values of some inputs. known
// returns an input's value, or false if it varies.
func MayPass(filter *scrubv1.Expr, known func(input int) (Value, bool)) bool {
	c := &compiler{input: func(i int) (Input, bool) {
		if v, ok := known(i); ok {
			return Constant(v), true
		}
		return Loaded(nil), true
	}}
	root := c.condition(filter)
	return c.err != nil || mayPass(root)
}

func mayPass(n node) bool {
	switch n.op {
	case opConstant:
		return n.value.IsTrue() || n.value.Failed()
	case opAnd:
		return !slices.ContainsFunc(n.args, func(term node) bool { return !mayPass(term) })
	case opOr:
		return slices.ContainsFunc(n.args, mayPass)
	}
	return true
}

// ChoosesHost reports whether the plan's conditions on _service, _host and _labels let host run it.
// A filter that passes nothing anywhere, such as FALSE, rules out no host: the answer is empty, not missing.
func ChoosesHost(plan *scrubv1.Plan, host *scrubv1.HostInfo) bool {
	onHost := func(i int) (Value, bool) {
		if i >= len(plan.GetInputs()) {
			return Value{}, false
		}
		return HostColumn(plan.GetInputs()[i].GetPath(), host)
	}
	anywhere := func(int) (Value, bool) { return Value{}, false }
	return plan.GetStream() == schema.EventsStream || MayPass(plan.GetFilter(), onHost) || !MayPass(plan.GetFilter(), anywhere)
}

// HostColumn returns the value of path, if it is one of the columns that describe the host.
func HostColumn(path []string, host *scrubv1.HostInfo) (Value, bool) {
	switch {
	case len(path) == 0:
	case path[0] == schema.ServiceColumn:
		return String(host.GetService()), true
	case path[0] == schema.HostColumn:
		return String(host.GetName()), true
	case path[0] == schema.LabelsColumn && len(path) > 1:
		if label, ok := host.GetLabels()[path[1]]; ok {
			return String(label), true
		}
		return Value{}, true
	case path[0] == schema.LabelsColumn:
		var entries []Entry
		for name, label := range host.GetLabels() {
			entries = append(entries, Entry{name, String(label)})
		}
		return Map(entries), true
	}
	return Value{}, false
}
