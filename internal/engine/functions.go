package engine

// scalar computes a function of up to three arguments; absent ones are NULL. It must be pure, safe
// for concurrent use and never panic, whatever the kinds of its arguments.
type scalar func(a, b, c Value) Value

// function is an entry of the function table. The evaluator handles failed arguments itself.
type function struct {
	// call is the function, unless build is set.
	call scalar
	// build makes the function for one call site. constants has an entry for each argument, which
	// is nil unless the argument is the same for every event.
	build func(constants []*Value) (scalar, error)
	// takesNull is set if the function is called with NULL arguments. Otherwise they give NULL.
	takesNull bool
	// anySize is set if the function is cheap on arguments over MaxValueBytes. Otherwise they fail.
	anySize bool
}

// functions is the function table, by the name in a plan.
var functions = map[string]function{}
