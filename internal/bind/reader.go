package bind

import (
	"strconv"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
)

// The limits on reading one column of one event.
const (
	maxDepth = 32
	maxSteps = 1 << 16
)

var (
	tooDeep = engine.Fail("a value is nested more than " + strconv.Itoa(maxDepth) + " levels deep")
	tooMany = engine.Fail("a value has more than " + strconv.Itoa(maxSteps) + " parts")
)

// Cycle stands for a value that contains itself, where it would be repeated.
const Cycle = "(cycle)"

// reader reads one column of one event. Its methods take the rest of the column's path, and with none
// left give the whole value. The rules that Go values and protobuf messages share are in this file.
type reader struct {
	*Binder
	depth, steps int
	// inURL is set below a name that holds URLs.
	inURL bool
	// logged is set for a log's attributes, which the program did not write for Scrub to read.
	logged bool
	// open holds the Go pointers, maps and slices that are being read whole.
	open []reference
}

// child reads a part of a value, within the limits.
func (r *reader) child(url bool, read func() engine.Value) engine.Value {
	switch r.steps++; {
	case r.steps > maxSteps:
		return tooMany
	case r.depth == maxDepth:
		return tooDeep
	}
	outer := r.inURL
	r.depth, r.inURL = r.depth+1, outer || url
	v := read()
	r.depth, r.inURL = r.depth-1, outer
	return v
}

// keyed reads the value under a key that is known only now, and so may be secret.
func (r *reader) keyed(key string, read func() engine.Value) engine.Value {
	if len(key) > engine.MaxValueBytes {
		return engine.TooLarge
	}
	if r.secrets.Has(key) {
		return r.child(false, func() engine.Value { return engine.Value{} })
	}
	return r.child(schema.HoldsURL(key), read)
}

func (r *reader) text(s string) engine.Value {
	switch {
	case !r.inURL:
		return engine.String(s)
	case len(s) > engine.MaxValueBytes:
		return engine.TooLarge
	}
	return engine.String(r.secrets.RedactURL(s))
}

// list reads n elements. If a path goes on into them, lists that it finds there are joined into one.
func (r *reader) list(n int, path []string, element func(i int, path []string) engine.Value) engine.Value {
	var list engine.ListBuilder
	for i, more := 0, true; i < n && more; i++ {
		v := r.child(false, func() engine.Value {
			return r.element(path, func(path []string) engine.Value { return element(i, path) })
		})
		if len(path) == 0 || v.Kind() != schema.List {
			more = list.Add(v)
			continue
		}
		for inner := range v.Elements() {
			more = list.Add(inner)
		}
	}
	return list.Value()
}

// object gathers the entries of a map, or the fields of a struct. The first few cost no allocation.
type object struct {
	few    [8]engine.Entry
	all    []engine.Entry // once few is full
	n      int
	size   int
	failed engine.Value
}

// add reports whether there is any point in adding more.
func (o *object) add(key string, v engine.Value) bool {
	switch o.size += len(key) + len(v.Text()); {
	case v.Failed():
		o.failed = v
	case o.size > engine.MaxValueBytes:
		o.failed = engine.TooLarge
	case o.n < len(o.few):
		o.few[o.n] = engine.Entry{Key: key, Value: v}
	case o.n == len(o.few):
		o.all = append(make([]engine.Entry, 0, 4*o.n), o.few[:]...)
		fallthrough
	default:
		o.all = append(o.all, engine.Entry{Key: key, Value: v})
	}
	o.n++
	return !o.failed.Failed()
}

func (o *object) value() engine.Value {
	switch {
	case o.failed.Failed():
		return o.failed
	case o.all != nil:
		return engine.Map(o.all)
	}
	return engine.Map(o.few[:o.n])
}

// record reads a struct or a message, whose fields read gives.
func record[F any](r *reader, fs *fields[F], path []string, read func(at F, path []string) engine.Value) engine.Value {
	value := func(f *field[F], path []string) engine.Value {
		if f == nil || f.secret {
			return engine.Value{}
		}
		return r.child(f.url, func() engine.Value { return read(f.at, path) })
	}
	if len(path) > 0 {
		return value(fs.find(path[0]), path[1:])
	}
	var o object
	for _, f := range fs.list {
		if !o.add(f.name, value(f, nil)) {
			break
		}
	}
	return o.value()
}

// shortFloat widens a float32 to the float64 that is written the same, so that 0.1 stays 0.1.
func shortFloat(f float64) engine.Value {
	var buf [24]byte
	f, _ = strconv.ParseFloat(string(strconv.AppendFloat(buf[:0], f, 'g', -1, 32)), 64)
	return engine.Float(f)
}
