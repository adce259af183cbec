package engine

import (
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/scrub/scrub/internal/schema"
)

func callFunction(t testing.TB, name string, args ...Value) Value {
	t.Helper()
	constants := make([]*Value, len(args))
	for i := range args {
		constants[i] = &args[i]
	}
	f, padded := functions[name], append(args[:len(args):len(args)], Value{}, Value{}, Value{})
	if f.build != nil {
		var err error
		if f.call, err = f.build(constants); err != nil {
			return Fail(err.Error())
		}
	}
	return f.call(padded[0], padded[1], padded[2])
}

func TestFunctionsSurviveAnyArguments(t *testing.T) {
	var list ListBuilder
	list.Add(String("x"))
	list.Add(Map([]Entry{{"x", Int(1)}}))
	awkward := []Value{
		{}, Bool(true), Int(0), Int(-1), Int(math.MinInt64), Uint(math.MaxUint64), Float(math.NaN()), Float(math.Inf(-1)), Float(5e-324),
		String(""), String("x\xff\\"), String("day"), String("="), Bytes("\xff"), list.Value(),
		Duration(math.MinInt64), Duration(time.Second), {kind: tTime, num: math.MaxInt64},
	}
	for name := range functions {
		for _, a := range awkward {
			for _, b := range awkward {
				for _, c := range awkward {
					if v := callFunction(t, name, a, b, c); len(v.str) > MaxValueBytes {
						t.Fatalf("%s(%v, %v, %v) has %d bytes", name, a, b, c, len(v.str))
					}
				}
			}
		}
	}
}

func TestFunctionsGiveTheKindsOfTheirSignatures(t *testing.T) {
	var list ListBuilder
	list.Add(Int(1))
	samples := map[schema.Kind]Value{
		tBool: Bool(true), tInt: Int(2), tFloat: Float(2.5), tText: String("1"), tBytes: Bytes("a"),
		tTime: Time(time.Unix(1e9, 0)), tDuration: Duration(time.Hour), tList: list.Value(),
		tMap: Map([]Entry{{"x", Int(1)}}), tAny: Int(3),
	}
	words := map[string]string{"date_trunc": "day", "date_part": "day", "encode": "hex", CastFunction(tTime): "2026-11-26"}
	for name, f := range functions {
		for _, s := range f.signatures {
			var args []Value
			for i, kind := range s.Params() {
				arg := samples[kind]
				if word, ok := words[name]; ok && kind == tText {
					arg = String(word)
				} else if i == 2 && kind == tText { // An ESCAPE character, among others.
					arg = String("#")
				}
				args = append(args, arg)
			}
			if got := callFunction(t, name, args...); got.kind != s[len(args)] {
				t.Errorf("%s %v gives %v", name, s, got)
			}
		}
	}
}

func bigOf(v Value) *big.Int {
	if v.big {
		return new(big.Int).SetUint64(v.num)
	}
	return big.NewInt(v.Int())
}

func TestIntegerArithmeticIsExactOrFails(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func() Value {
		u := uint64(1)<<random.IntN(65) + uint64(random.IntN(5)-2)
		return []Value{Uint(u), Int(int64(u)), Int(-int64(u)), Uint(random.Uint64())}[random.IntN(4)]
	}
	oracles := map[string]func(z, x, y *big.Int) *big.Int{
		"+": (*big.Int).Add, "-": (*big.Int).Sub, "*": (*big.Int).Mul, "%": (*big.Int).Rem, "div": (*big.Int).Quo,
	}
	for range 20000 {
		a, b := pick(), pick()
		for name, oracle := range oracles {
			if b.num == 0 {
				continue
			}
			got, want := callFunction(t, name, a, b), oracle(new(big.Int), bigOf(a), bigOf(b))
			if fits := want.IsInt64() || want.IsUint64(); got.Failed() == fits || fits && bigOf(got).Cmp(want) != 0 {
				t.Fatalf("%v %s %v = %v, want %v", bigOf(a), name, bigOf(b), got, want)
			}
		}
	}
}

func TestLikeAgreesWithRegexp(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	word := func(letters ...string) (s string) {
		for range random.IntN(7) {
			s += letters[random.IntN(len(letters))]
		}
		return s
	}
	translate := strings.NewReplacer(`\%`, "%", "%", ".*", "_", ".")
	for range 2000 {
		pattern := word("a", "É", "%", "%", "_", `\%`)
		for name, flags := range map[string]string{"LIKE": "", "ILIKE": "(?i)"} {
			oracle := regexp.MustCompile(flags + "^" + translate.Replace(pattern) + "$")
			varying, _ := functions[name].build([]*Value{nil, nil})
			for range 10 {
				text := word("a", "a", "É", "é", "%")
				want := Bool(oracle.MatchString(text))
				if callFunction(t, name, String(text), String(pattern)) != want || varying(String(text), String(pattern), Value{}) != want {
					t.Fatalf("%q %s %q is not %v", text, name, pattern, want.IsTrue())
				}
			}
		}
	}
}

// FuzzCast holds that what is read from text reads the same after it is written again.
func FuzzCast(f *testing.F) {
	for _, seed := range []string{"-1h30m", "1 day -01:00:30.5 ago", "2026-11-26 10:30+02", "-9223372036854775808", "1e-7", `\x00`, "on"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for kind := tBool; kind <= tDuration; kind++ {
			v := Cast(String(text), kind)
			if v.Failed() || kind == tTime && (v.Time().Year() < 0 || v.Time().Year() > 9999) {
				continue
			}
			if again := Cast(Cast(v, tText), kind); Compare(v, again) != 0 {
				t.Errorf("%q as %v is %v, and then %v", text, kind, v, again)
			}
		}
	})
}
