package envelope

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/scrub/scrub/internal/jsonscan"
)

// setUTC reads a time that is spelled as AppendLine spells it, or reports false. A view that is reused
// for the lines of a file seldom has a new date to work out.
func (v *View) setUTC(text []byte) bool {
	const clock, fraction = len(v.date), len("2006-01-02T15:04:05")
	if len(text) <= fraction || len(text) > fraction+len(".999999999Z") || text[len(text)-1] != 'Z' {
		return false
	}
	if string(text[:clock]) != string(v.date[:]) || v.date[0] == 0 {
		day, err := time.Parse("2006-01-02T", string(text[:clock]))
		if err != nil {
			return false
		}
		v.date, v.midnight = [clock]byte(text), day.Unix()
	}
	c := text[clock:fraction]
	hour, minute, second := twoDigits(c[0], c[1]), twoDigits(c[3], c[4]), twoDigits(c[6], c[7])
	if hour > 23 || minute > 59 || second > 59 || c[2] != ':' || c[5] != ':' {
		return false
	}
	var nanos int64
	if digits := text[fraction : len(text)-1]; len(digits) > 0 {
		if digits[0] != '.' || len(digits) == 1 {
			return false
		}
		for i, c := range digits[1:] {
			if c-'0' > 9 {
				return false
			}
			nanos += int64(c-'0') * places[i]
		}
	}
	v.Time = time.Unix(v.midnight+hour*3600+minute*60+second, nanos).UTC()
	return true
}

var places = [...]int64{1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 100, 10, 1}

// twoDigits returns 100 if a or b is not a digit.
func twoDigits(a, b byte) int64 {
	if a-'0' > 9 || b-'0' > 9 {
		return 100
	}
	return int64(a-'0')*10 + int64(b-'0')
}

// appendRFC3339 respells a time as databases and dataframes export it: with a
// space for the T, and with a short zone or, for UTC, none.
func appendRFC3339(dst, text []byte) []byte {
	const date, dateTime = len("2006-01-02"), len("2006-01-02 15:04:05")
	if dst = append(dst, text...); len(dst) < dateTime {
		return dst
	}
	if dst[date] == ' ' {
		dst[date] = 'T'
	}
	zone := text[dateTime:]
	for len(zone) > 0 && (zone[0] == '.' || zone[0]-'0' <= 9) {
		zone = zone[1:]
	}
	switch len(zone) {
	case 0:
		return append(dst, 'Z')
	case len("+01"):
		return append(dst, ":00"...)
	case len("+0100"):
		return append(dst[:len(dst)-2], ':', zone[3], zone[4])
	}
	return dst
}

// maxUnix is the start of the year 10000. Milliseconds since 1978 exceed it.
const maxUnix = 253402300800

func timeField(value []byte) (t time.Time, err error) {
	switch value[0] {
	case 'n':
		return t, nil
	case '"':
		var buf [40]byte
		if t.UnmarshalText(appendRFC3339(buf[:0], jsonscan.Unquote(value))) == nil {
			return t, nil
		}
	default:
		if f, err := strconv.ParseFloat(string(value), 64); err == nil && f >= 0 && f < maxUnix {
			return time.UnixMicro(int64(math.Round(f * 1e6))).UTC(), nil
		}
	}
	return t, fmt.Errorf(`"time" must be like 2026-11-26T10:30:00Z, or seconds since 1970, not %.40q`, bytes.Trim(value, `"`))
}
