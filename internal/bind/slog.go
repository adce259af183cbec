package bind

import (
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/scrub/scrub/internal/engine"
	"github.com/scrub/scrub/internal/schema"
)

// ReadAttrs returns the value at path among a log record's attributes, or all of them as a map. As in
// slog's own handlers, a group with no key lends its attributes and an empty one is left out. Of
// attributes with one key the last wins, unless they are groups, which are merged.
func (b *Binder) ReadAttrs(attrs []slog.Attr, path []string) engine.Value {
	return b.attrReader().attrs(attrs, path)
}

// attrReader searches all text for URLs, since programs log them under any key.
func (b *Binder) attrReader() *reader { return &reader{Binder: b, inURL: true, logged: true} }

func (r *reader) attrs(attrs []slog.Attr, path []string) engine.Value {
	wanted := func(key string) bool { return len(path) == 0 || strings.EqualFold(key, path[0]) }
	found, ok := r.gatherAttrs(make([]slog.Attr, 0, 8), attrs, wanted, 0)
	switch {
	case !ok:
		return tooMany
	case len(path) == 0:
		var o object
		for _, a := range found {
			if !o.add(a.Key, r.attr(a, nil)) {
				break
			}
		}
		return o.value()
	case len(found) == 0:
		return engine.Value{}
	}
	exact := slices.IndexFunc(found, func(a slog.Attr) bool { return a.Key == path[0] })
	return r.attr(found[max(exact, 0)], path[1:])
}

// gatherAttrs adds to found the wanted attributes, resolved and with a key each of their own. It
// reports false if there are too many.
func (r *reader) gatherAttrs(found, attrs []slog.Attr, wanted func(string) bool, depth int) (_ []slog.Attr, ok bool) {
	for _, a := range attrs {
		// Finding a repeat takes a step for each attribute before it.
		if r.steps += 1 + len(found)/8; r.steps > maxSteps || depth > maxDepth {
			return nil, false
		}
		if a.Key != "" && !wanted(a.Key) {
			continue
		}
		a.Value = a.Value.Resolve()
		group := a.Value.Kind() == slog.KindGroup
		at := slices.IndexFunc(found, func(other slog.Attr) bool { return other.Key == a.Key })
		switch {
		case group && a.Key == "":
			if found, ok = r.gatherAttrs(found, a.Value.Group(), wanted, depth+1); !ok {
				return nil, false
			}
		case a.Key == "", group && len(a.Value.Group()) == 0:
		case at < 0:
			found = append(found, a)
		case group && found[at].Value.Kind() == slog.KindGroup:
			found[at].Value = slog.GroupValue(slices.Concat(found[at].Value.Group(), a.Value.Group())...)
		default:
			found[at] = a
		}
	}
	return found, true
}

func (r *reader) attr(a slog.Attr, path []string) engine.Value {
	if len(a.Key) > engine.MaxValueBytes {
		return engine.TooLarge
	}
	key := r.attrKeys.judge(a.Key, r.secrets)
	return r.child(key.url, func() engine.Value {
		switch v := a.Value; {
		case key.secret:
			return engine.Value{}
		case v.Kind() == slog.KindGroup:
			return r.attrs(v.Group(), path)
		case v.Kind() == slog.KindAny:
			if kept, ok := v.Any().(keptValue); ok {
				return kept.read(path)
			}
			return r.dynamic(reflect.ValueOf(v.Any()), path)
		case len(path) > 0:
			return engine.Value{}
		}
		return r.slogScalar(a.Value)
	})
}

// attrKeys remembers what recent keys are. A program logs few, and judging one costs more than reading its value.
type attrKeys [256]atomic.Pointer[field[struct{}]]

func (k *attrKeys) judge(key string, secrets schema.Secrets) *field[struct{}] {
	const longestKept = 128
	slot := &k[xxh3.HashString(key)%uint64(len(k))]
	known := slot.Load()
	if known == nil || known.name != key {
		if known = (&field[struct{}]{secret: secrets.Has(key), url: schema.HoldsURL(key)}); len(key) <= longestKept {
			known.name = strings.Clone(key)
			slot.Store(known)
		}
	}
	return known
}

func (r *reader) slogScalar(v slog.Value) engine.Value {
	switch v.Kind() {
	case slog.KindBool:
		return engine.Bool(v.Bool())
	case slog.KindInt64:
		return engine.Int(v.Int64())
	case slog.KindUint64:
		return engine.Uint(v.Uint64())
	case slog.KindFloat64:
		return engine.Float(v.Float64())
	case slog.KindDuration:
		return engine.Duration(v.Duration())
	case slog.KindTime:
		return engine.Time(v.Time())
	}
	return r.text(v.String())
}
