package bind

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strconv"

	"github.com/scrub/scrub/internal/engine"
)

var badJSON = engine.Fail("a value that should be JSON is not")

// json reads a JSON document. It is parsed, not passed on as bytes, because its keys may be secret.
func (r *reader) json(data []byte, path []string) engine.Value {
	switch {
	case len(data) == 0:
		return engine.Value{}
	case len(data) > engine.MaxValueBytes:
		return engine.TooLarge
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	var doc any
	if d.Decode(&doc) != nil {
		return badJSON
	}
	return r.goValue(reflect.ValueOf(doc), path)
}

// number reads a JSON number, exactly if it is an integer of 64 bits.
func number(text string) engine.Value {
	if i, err := strconv.ParseInt(text, 10, 64); err == nil {
		return engine.Int(i)
	}
	if u, err := strconv.ParseUint(text, 10, 64); err == nil {
		return engine.Uint(u)
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil {
		return engine.Float(f)
	}
	return engine.Value{}
}
