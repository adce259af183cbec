package diff

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/scrub/scrub/internal/event"
	"github.com/scrub/scrub/internal/schema"
	"github.com/scrub/scrub/replay/mask"
)

const (
	// maxShown is about how many bytes of a value a Field holds.
	maxShown = 160
	// maskReach is how far from an excerpt the name of a secret is looked for.
	maskReach = 4 << 10
)

const masked = `"` + schema.Redacted + `"`

func (s step) secret() bool { return s.hidden || s.index < 0 && mask.Secret(s.name) }

// showPair spells the two sides of a difference at w.path.
func (w *walker) showPair(was, now Value) (string, string) {
	a, wasText := was.(opaque)
	b, nowText := now.(opaque)
	if !wasText || !nowText || !utf8.Valid(a) || !utf8.Valid(b) || slices.ContainsFunc(w.path.steps, step.secret) {
		return w.show(was), w.show(now)
	}
	// Show where two texts part.
	start := max(0, commonPrefix(a, b)-maskReach)
	x, y := maskedFrom(a, start), maskedFrom(b, start)
	from := commonPrefix(x, y)
	if from == len(x) && from == len(y) { // they part in a secret
		from = strings.Index(x, schema.Redacted)
	}
	from = max(0, from-maxShown/4)
	return excerpt(x, from), excerpt(y, from)
}

func commonPrefix[T ~string | ~[]byte](a, b T) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// maskedFrom masks the part of a body that an excerpt may come from.
func maskedFrom(body []byte, start int) string {
	return mask.Text(string(body[start:min(len(body), start+2*maskReach)]))
}

func (w *walker) show(v Value) string {
	switch {
	case v == nil:
		return ""
	case slices.ContainsFunc(w.path.steps, step.secret):
		return masked
	}
	return cut(string(w.appendValue(nil, v, maxShown)), maxShown)
}

// Masked returns v as JSON, whole, with its secrets masked.
func Masked(v Value) string {
	w := walker{rules: &noRules}
	return string(w.appendValue(nil, v, math.MaxInt))
}

// appendValue appends v as JSON, and stops soon after b is limit bytes long.
// What the recording host redacted is masked too, as the host may know of
// secrets that the default list does not.
func (w *walker) appendValue(b []byte, v Value, limit int) []byte {
	switch {
	case len(w.path.steps) > maxDepth:
		return append(b, masked...)
	case v.shape() == shapeObject:
		b = append(b, '{')
		for i, m := range v.members() {
			if len(b) > limit {
				break
			}
			b = append(event.AppendString(appendComma(b, i), m.name), ':')
			b = w.appendAt(b, m.step(), m.value, limit)
		}
		return append(b, '}')
	case v.shape() > shapeObject:
		b = append(b, '[')
		for i, item := range v.items() {
			if len(b) > limit {
				break
			}
			b = w.appendAt(appendComma(b, i), itemStep(v.shape(), i), item, limit)
		}
		return append(b, ']')
	case v.shape() == shapeString:
		// A string may be a URL with a secret parameter, or JSON in its turn.
		if text := mask.Text(v.key()); text != v.key() {
			return event.AppendString(b, text)
		}
	}
	return append(b, v.text()...)
}

func (w *walker) appendAt(b []byte, s step, v Value, limit int) []byte {
	w.path.push(s)
	defer w.path.pop()
	if s.secret() || w.rules.hides(&w.path) {
		return append(b, masked...)
	}
	return w.appendValue(b, v, limit)
}

func appendComma(b []byte, i int) []byte {
	if i > 0 {
		return append(b, ',')
	}
	return b
}

// excerpt quotes text from the given offset.
func excerpt(text string, from int) string {
	if text = strings.ToValidUTF8(text[from:], ""); from > 0 {
		text = "…" + text
	}
	return string(event.AppendString(nil, cut(text, maxShown)))
}

func (v opaque) text() string {
	if !utf8.Valid(v) {
		return fmt.Sprintf("(%d bytes)", len(v))
	}
	return excerpt(maskedFrom(v, 0), 0)
}

func cut(s string, n int) string {
	if len(s) <= n {
		return s
	}
	return strings.ToValidUTF8(s[:n], "") + "…"
}
