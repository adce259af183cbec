package schema

import (
	"strings"
	"unicode"
)

// SnakeCase gives the column name of a Go field: UserID is user_id, HTTPStatus is http_status and
// ItemIDs is item_ids.
func SnakeCase(name string) string {
	runes := []rune(name)
	var out strings.Builder
	for i, r := range runes {
		if i > 0 && unicode.IsUpper(r) && startsWord(runes[i-1], runes[i+1:]) {
			out.WriteByte('_')
		}
		out.WriteRune(unicode.ToLower(r))
	}
	return out.String()
}

// startsWord reports whether a capital between previous and rest begins a word.
func startsWord(previous rune, rest []rune) bool {
	if !unicode.IsUpper(previous) {
		return unicode.IsLetter(previous) || unicode.IsDigit(previous)
	}
	if len(rest) == 0 || !unicode.IsLower(rest[0]) {
		return false
	}
	pluralOfAcronym := rest[0] == 's' && (len(rest) == 1 || !unicode.IsLower(rest[1]))
	return !pluralOfAcronym
}
