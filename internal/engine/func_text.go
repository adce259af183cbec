package engine

import (
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	oneText     = Signature{tText, tText}
	twoTexts    = Signature{tText, tText, tText}
	textTest    = Signature{tText, tText, tBool}
	textAndInt  = Signature{tText, tInt, tText}
	textAndInts = Signature{tText, tInt, tInt, tText}
	textSizes   = []Signature{{tText, tInt}, {tBytes, tInt}}
	padding     = []Signature{textAndInt, {tText, tInt, tText, tText}}
)

var textFunctions = map[string]function{
	"||":     define(concatenate, twoTexts, Signature{tBytes, tBytes, tBytes}, Signature{tText, tAny, tText}, Signature{tAny, tText, tText}),
	"CONCAT": define(func(a, b, c Value) Value { return concatenate(orEmpty(a), orEmpty(b), c) }).withNulls(),

	"lower":   mapText(strings.ToLower),
	"upper":   mapText(strings.ToUpper),
	"initcap": mapText(initcap),
	"reverse": mapText(reverse),
	"md5":     unary(md5Text, oneText, Signature{tBytes, tText}),
	"encode":  define(encodeBytes, Signature{tBytes, tText, tText}),
	"to_hex":  unary(func(v Value) Value { return String(strconv.FormatUint(v.num, 16)) }, Signature{tInt, tText}),

	"length":      unary(length, append([]Signature{{tList, tInt}, {tMap, tInt}}, textSizes...)...),
	"char_length": unary(length, textSizes[0]),
	"octet_length": unary(func(v Value) Value {
		if v.kind != tText && v.kind != tBytes {
			return wrongKind("octet_length", v)
		}
		return Int(int64(len(v.str)))
	}, textSizes...).cheap(),

	"trim":  trimming(strings.TrimFunc),
	"btrim": trimming(strings.TrimFunc),
	"ltrim": trimming(strings.TrimLeftFunc),
	"rtrim": trimming(strings.TrimRightFunc),
	"lpad":  define(func(s, n, fill Value) Value { return pad(s, n, fill, true) }, padding...),
	"rpad":  define(func(s, n, fill Value) Value { return pad(s, n, fill, false) }, padding...),

	"substr":     define(substring, textAndInt, textAndInts).cheap(),
	"substring":  define(substring, textAndInt, textAndInts).cheap(),
	"left":       define(func(s, n, _ Value) Value { return sized(s.str[:boundary(s.str, characters(n))]) }, textAndInt).cheap(),
	"right":      define(right, textAndInt).cheap(),
	"split_part": define(splitPart, Signature{tText, tText, tInt, tText}),
	"replace":    define(replace, Signature{tText, tText, tText, tText}),
	"repeat":     define(repeat, textAndInt),

	"strpos":      define(strpos, Signature{tText, tText, tInt}),
	"starts_with": define(func(s, part, _ Value) Value { return Bool(strings.HasPrefix(s.str, part.str)) }, textTest),
	"ends_with":   define(func(s, part, _ Value) Value { return Bool(strings.HasSuffix(s.str, part.str)) }, textTest),
}

// sized returns s, or a failure if it is over the limit.
func sized(s string) Value {
	if len(s) > MaxValueBytes {
		return TooLarge
	}
	return String(s)
}

func mapText(f func(string) string) function {
	return unary(func(v Value) Value { return sized(f(v.str)) }, oneText)
}

func orEmpty(v Value) Value {
	if v.IsNull() {
		return String("")
	}
	return v
}

func concatenate(a, b, _ Value) Value {
	if a.kind != tBytes || b.kind != tBytes {
		a, b = castToText(a), castToText(b)
	}
	switch {
	case a.Failed() || b.Failed():
		return unknown(a, b)
	case len(a.str)+len(b.str) > MaxValueBytes:
		return TooLarge
	}
	return Value{kind: a.kind, str: a.str + b.str}
}

func initcap(s string) string {
	inWord := false
	return strings.Map(func(r rune) rune {
		change := unicode.ToUpper
		if inWord {
			change = unicode.ToLower
		}
		inWord = unicode.IsLetter(r) || unicode.IsDigit(r)
		return change(r)
	}, s)
}

func reverse(s string) string {
	out := make([]byte, len(s))
	for s != "" {
		_, size := utf8.DecodeRuneInString(s)
		copy(out[len(s)-size:], s[:size])
		s = s[size:]
	}
	return string(out)
}

func md5Text(v Value) Value {
	if v.kind != tBytes {
		if v = castToText(v); v.Failed() {
			return v
		}
	}
	sum := md5.Sum([]byte(v.str))
	return String(hex.EncodeToString(sum[:]))
}

func encodeBytes(data, format, _ Value) Value {
	switch strings.ToLower(format.str) {
	case "hex":
		return sized(hex.EncodeToString([]byte(data.str)))
	case "base64":
		return sized(base64.StdEncoding.EncodeToString([]byte(data.str)))
	}
	return Fail("encode's formats are 'hex' and 'base64'")
}

func length(v Value) Value {
	switch v.kind {
	case tText:
		return Int(int64(utf8.RuneCountInString(v.str)))
	case tBytes:
		return Int(int64(len(v.str)))
	case tList, tMap:
		return cardinality(v)
	}
	return wrongKind("length", v)
}

// maxTrimmed bounds the set of characters to trim, which is searched for each character removed.
const maxTrimmed = 256

func trimming(trim func(string, func(rune) bool) string) function {
	return define(func(s, set, _ Value) Value {
		switch {
		case set.IsNull():
			return String(trim(s.str, func(r rune) bool { return r == ' ' }))
		case len(set.str) > maxTrimmed:
			return Fail("the characters to trim are over the limit of 256 bytes")
		}
		return String(trim(s.str, func(r rune) bool { return strings.ContainsRune(set.str, r) }))
	}, oneText, twoTexts)
}

// characters returns a count of characters. Any that is past every value's size is as good as another.
func characters(n Value) int { return clamped(n, 2*MaxValueBytes) }

// boundary returns the offset after the first n characters of s or, for a negative n, before the last -n.
func boundary(s string, n int) int {
	if n < 0 {
		for ; n < 0 && s != ""; n++ {
			_, size := utf8.DecodeLastRuneInString(s)
			s = s[:len(s)-size]
		}
		return len(s)
	}
	for i := range s {
		if n--; n < 0 {
			return i
		}
	}
	return len(s)
}

func right(s, n, _ Value) Value {
	switch count := characters(n); {
	case count == 0:
		return String("")
	case count < -MaxValueBytes && len(s.str) > MaxValueBytes:
		return TooLarge
	default:
		return sized(s.str[boundary(s.str, -count):])
	}
}

func substring(s, from, count Value) Value {
	skip := characters(from) - 1
	if skip > MaxValueBytes && len(s.str) > MaxValueBytes {
		return TooLarge
	}
	rest := s.str[boundary(s.str, max(0, skip)):]
	switch {
	case count.IsNull():
		return sized(rest)
	case count.Float() < 0:
		return Fail("a substring's length cannot be negative")
	}
	// Places before the first character count towards the length.
	take := characters(Float(count.Float() + min(0, from.Float()-1)))
	return sized(rest[:boundary(rest, max(0, take))])
}

func pad(s, n, fill Value, left bool) Value {
	width := max(0, characters(n))
	if fill.IsNull() {
		fill = String(" ")
	}
	missing := width - utf8.RuneCountInString(s.str)
	if missing <= 0 || fill.str == "" {
		return String(s.str[:boundary(s.str, width)])
	}
	each := utf8.RuneCountInString(fill.str)
	filler := repeat(fill, Int(int64(missing/each)), Value{})
	if filler.Failed() {
		return filler
	}
	text := filler.str + fill.str[:boundary(fill.str, missing%each)]
	if left {
		return sized(text + s.str)
	}
	return sized(s.str + text)
}

func repeat(s, n, _ Value) Value {
	count := max(0, characters(n))
	if int64(count)*int64(len(s.str)) > MaxValueBytes {
		return TooLarge
	}
	return String(strings.Repeat(s.str, count))
}

func replace(s, from, to Value) Value {
	if from.str == "" {
		return s
	}
	growth := int64(len(to.str) - len(from.str))
	if growth > 0 && int64(len(s.str))+growth*int64(strings.Count(s.str, from.str)) > MaxValueBytes {
		return TooLarge
	}
	return String(strings.ReplaceAll(s.str, from.str, to.str))
}

func splitPart(s, separator, n Value) Value {
	wanted := characters(n)
	switch {
	case wanted == 0:
		return Fail("split_part counts from 1, or back from -1")
	case separator.str == "" && (wanted == 1 || wanted == -1):
		return s
	case separator.str == "":
		return String("")
	case wanted < 0:
		wanted += strings.Count(s.str, separator.str) + 2
	}
	for part := range strings.SplitSeq(s.str, separator.str) {
		if wanted--; wanted == 0 {
			return String(part)
		}
	}
	return String("")
}

func strpos(s, part, _ Value) Value {
	i := strings.Index(s.str, part.str)
	if i < 0 {
		return Int(0)
	}
	return Int(int64(utf8.RuneCountInString(s.str[:i]) + 1))
}
