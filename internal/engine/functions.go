package engine

import (
	"maps"
	"slices"

	"github.com/scrub/scrub/internal/schema"
)

// scalar computes a function of up to three arguments; absent ones are NULL. It must be pure, safe
// for concurrent use and never panic, whatever the kinds of its arguments.
type scalar func(a, b, c Value) Value

// function is an entry of the function table. The evaluator handles failed arguments itself.
type function struct {
	// signatures are the calls that the checker accepts, the preferred ones first.
	signatures []Signature
	// call is the function, unless build is set.
	call scalar
	// build makes the function for one call site. constants has an entry for each argument, which
	// is nil unless the argument is the same for every event.
	build func(constants []*Value) (scalar, error)
	// weigh, if set, estimates the bytes that build's result holds.
	weigh func(constants []*Value) int
	// requires, if set, returns text that the first argument has whenever the call is TRUE. It may be empty.
	requires func(constants []*Value) string
	// takesNull is set if the function is called with NULL arguments. Otherwise they give NULL.
	takesNull bool
	// anySize is set if the function is cheap on arguments over MaxValueBytes. Otherwise they fail.
	anySize bool
}

// Signature is the kinds of a function's parameters and, last, of its result. Dynamic is any kind.
type Signature []schema.Kind

// Params returns the kinds of the parameters.
func (s Signature) Params() []schema.Kind { return s[:len(s)-1] }

// Short names, for signatures.
const (
	tBool     = schema.Bool
	tInt      = schema.Int
	tFloat    = schema.Float
	tText     = schema.String
	tBytes    = schema.Bytes
	tTime     = schema.Time
	tDuration = schema.Duration
	tList     = schema.List
	tMap      = schema.Map
	tAny      = schema.Dynamic
)

// functions is the function table, by the name in a plan. A name that begins with a small letter can
// be called in SQL; the others stand for operators and syntax.
var functions = func() map[string]function {
	all := map[string]function{}
	for _, group := range []map[string]function{
		arithmeticFunctions, numberFunctions, textFunctions, patternFunctions, timeFunctions, valueFunctions, castFunctions,
	} {
		maps.Copy(all, group)
	}
	return all
}()

// define makes a function that needs nothing but its arguments.
func define(call scalar, signatures ...Signature) function {
	return function{call: call, signatures: signatures}
}

// unary makes a function of one argument.
func unary(call func(Value) Value, signatures ...Signature) function {
	return define(func(a, _, _ Value) Value { return call(a) }, signatures...)
}

// cheap marks f as taking arguments of any size.
func (f function) cheap() function {
	f.anySize = true
	return f
}

// withNulls marks f as taking NULL arguments.
func (f function) withNulls() function {
	f.takesNull = true
	return f
}

// requiring gives f its requires.
func (f function) requiring(text func(constants []*Value) string) function {
	f.requires = text
	return f
}

// FunctionNames lists, in order, the functions that SQL calls by name.
func FunctionNames() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(functions)), func(name string) bool { return name[0] < 'a' || name[0] > 'z' })
}

// Signatures returns the calls that a function accepts. The caller must not change them.
func Signatures(name string) []Signature { return functions[name].signatures }

// CheckCall reports what is wrong with a call's constant arguments, such as a pattern, or else about
// how many bytes the call holds once compiled. constants has an entry for each argument, which is nil
// unless the argument is constant.
func CheckCall(name string, constants []*Value) (bytes int, err error) {
	f := functions[name]
	if f.build != nil {
		_, err = f.build(constants)
	}
	if f.weigh != nil && err == nil {
		bytes = f.weigh(constants)
	}
	return bytes, err
}

// constantAt returns argument i of a call, if it is there, constant and not NULL.
func constantAt(constants []*Value, i int) (Value, bool) {
	if i >= len(constants) || constants[i] == nil {
		return Value{}, false
	}
	return *constants[i], !constants[i].IsNull()
}

// wrongKind is the failure of a function on a dynamic value of a kind that it does not take.
func wrongKind(name string, v Value) Value {
	return Fail(name + " does not take " + schema.KindName(v.kind) + "; CAST the value first")
}
