package engine

import (
	"iter"
	"math"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/scrub/scrub/internal/schema"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

// The field numbers of scrubv1.Row, of a map's entry, and of the commonest kinds of scrubv1.Value.
const (
	rowValues, rowEstimates                      = 1, 2
	entryKey, entryValue                         = 1, 2
	valueBool, valueInt, valueFloat, valueString = 2, 3, 5, 6
)

// WireRows is Rows for a server that only passes them on: it yields each row in protobuf's encoding,
// which is valid until the next. Building and marshalling a Row's maps would cost ten times as much.
func WireRows(plan *scrubv1.Plan, data []byte) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		var w wireRow
		outputs := plan.GetOutputs()
		for d := newDecoder(data); d.more() && len(outputs) > 0; w.row = w.row[:0] {
			for _, out := range outputs {
				if estimate, value := d.estimate(), d.value(); d.err == nil && !out.GetHidden() {
					d.err = w.add(out.GetName(), value, estimate)
				}
			}
			if d.err != nil {
				yield(nil, d.err)
				return
			}
			if !yield(w.row, nil) {
				return
			}
		}
	}
}

type wireRow struct{ row, scratch []byte }

func (w *wireRow) add(name string, v Value, estimate *scrubv1.Estimate) (err error) {
	if w.scratch, err = appendWireValue(w.scratch[:0], v); err != nil {
		return err
	}
	if w.addEntry(rowValues, name); estimate != nil {
		w.scratch, err = proto.MarshalOptions{}.MarshalAppend(w.scratch[:0], estimate)
		w.addEntry(rowEstimates, name)
	}
	return err
}

// addEntry puts the message in scratch into one of the row's maps.
func (w *wireRow) addEntry(field protowire.Number, key string) {
	size := protowire.SizeTag(entryKey) + protowire.SizeBytes(len(key)) + protowire.SizeTag(entryValue) + protowire.SizeBytes(len(w.scratch))
	b := protowire.AppendVarint(protowire.AppendTag(w.row, field, protowire.BytesType), uint64(size))
	b = protowire.AppendString(protowire.AppendTag(b, entryKey, protowire.BytesType), key)
	w.row = protowire.AppendBytes(protowire.AppendTag(b, entryValue, protowire.BytesType), w.scratch)
}

func appendWireValue(b []byte, v Value) ([]byte, error) {
	switch {
	case v.kind == schema.Bool:
		return protowire.AppendVarint(protowire.AppendTag(b, valueBool, protowire.VarintType), protowire.EncodeBool(v.IsTrue())), nil
	case v.kind == schema.Int && !v.big:
		return protowire.AppendVarint(protowire.AppendTag(b, valueInt, protowire.VarintType), protowire.EncodeZigZag(v.Int())), nil
	case v.kind == schema.Float:
		return protowire.AppendFixed64(protowire.AppendTag(b, valueFloat, protowire.Fixed64Type), math.Float64bits(v.Float())), nil
	case v.kind == schema.String && utf8.ValidString(v.str):
		return protowire.AppendString(protowire.AppendTag(b, valueString, protowire.BytesType), v.str), nil
	}
	return proto.MarshalOptions{}.MarshalAppend(b, v.Proto())
}
