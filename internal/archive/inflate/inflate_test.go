package inflate

import (
	"bytes"
	stdflate "compress/flate"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/flate"
)

func deflate(t testing.TB, plain []byte, level int, standard bool) []byte {
	var out bytes.Buffer
	var w io.WriteCloser
	if standard {
		w, _ = stdflate.NewWriter(&out, level)
	} else {
		w, _ = flate.NewWriter(&out, level)
	}
	if _, err := w.Write(plain); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return append(out.Bytes(), make([]byte, Padding)...)
}

func lines(rng *rand.Rand, n int) (b []byte) {
	for i := range n {
		b = fmt.Appendf(b, `{"id":"SENDER-%d","key":"ui.click","data":{"page":"/p/%d","user":%d}}`+"\n", i, rng.IntN(5000), rng.Int32())
	}
	return b
}

func TestAgreesWithTwoEncoders(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	noise, skewed := make([]byte, 100_000), make([]byte, 200_000)
	for i := range skewed {
		noise[i/2], skewed[i] = byte(rng.Int()), byte(rng.ExpFloat64()*3) // which needs long codes
	}
	var d Decoder
	for i, plain := range [][]byte{nil, []byte("a"), []byte("abcabcabcabcabcabcabc"), make([]byte, 70_000), noise, skewed,
		append(lines(rng, 3000), noise...), bytes.Repeat(noise[:32768], 3), bytes.Repeat(noise[:33], 99)} {
		for _, level := range []int{flate.HuffmanOnly, flate.NoCompression, 2, 6} {
			for _, standard := range []bool{false, true} {
				src := deflate(t, plain, level, standard)
				if got, ok := d.Decode(nil, src, len(plain)); !ok || !bytes.Equal(got, plain) {
					t.Errorf("input %d, level %d, standard %v: ok = %v", i, level, standard, ok)
				}
				if _, ok := d.Decode(nil, src, len(plain)+1); ok {
					t.Errorf("input %d: a wrong size passed", i)
				}
			}
		}
	}
}

func FuzzAgreesWithTheStandardLibrary(f *testing.F) {
	for _, level := range []int{0, 2, 9} {
		f.Add(deflate(f, lines(rand.New(rand.NewPCG(1, 2)), 1+level), level, true))
	}
	f.Fuzz(func(t *testing.T, src []byte) {
		var d Decoder
		d.Decode(nil, src, 1000) // must not panic
		want, err := io.ReadAll(stdflate.NewReader(bytes.NewReader(src)))
		got, ok := d.Decode(nil, append(bytes.Clone(src), make([]byte, Padding)...), len(want))
		if err == nil && (!ok || !bytes.Equal(got, want)) {
			t.Errorf("got %q, %v; want %q", got, ok, want)
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	plain := lines(rand.New(rand.NewPCG(1, 2)), 7000)
	src, dst := deflate(b, plain, 2, false), make([]byte, len(plain)+slack)
	b.Run("whole", func(b *testing.B) {
		b.SetBytes(int64(len(plain)))
		for d := new(Decoder); b.Loop(); {
			d.Decode(dst, src, len(plain))
		}
	})
	b.Run("klauspost", func(b *testing.B) {
		b.SetBytes(int64(len(plain)))
		for r := flate.NewReader(nil); b.Loop(); {
			_ = r.(flate.Resetter).Reset(bytes.NewReader(src), nil)
			_, _ = io.ReadFull(r, dst[:len(plain)])
		}
	})
}
