package schema

import (
	"bytes"
	"strings"
)

// Role is the part that a field plays in a pair such as {"name": "Authorization", "value": "..."}.
// A pair's value is secret if its label holds a secret name.
type Role uint8

// The roles. The zero value is none.
const (
	Label Role = iota + 1
	Labelled
)

// Labels are the usual spellings of the fields whose role is Label.
var Labels = [...]string{"name", "key", "Name", "Key", "NAME", "KEY"}

// RoleOf returns Label for name and key, and Labelled for what ends in value or values, in any case.
func RoleOf(field string) Role {
	if strings.EqualFold(field, "name") || strings.EqualFold(field, "key") {
		return Label
	}
	if n := len(field); n > 0 && field[n-1]|0x20 == 's' {
		field = field[:n-1]
	}
	if n := len(field) - len("value"); n >= 0 && strings.EqualFold(field[n:], "value") {
		return Labelled
	}
	return 0
}

// HasLabel is Has for a pair's label, which may be prose, and a value that may be a number. A chocolate
// chip cookie is no secret, nor is a count of tokens.
func (s Secrets) HasLabel(label string, number bool) bool {
	if !s.Has(label) {
		return false
	}
	letters := bytes.TrimSuffix(appendLetters(nil, label), []byte("s"))
	switch {
	case endsInAny(letters, s.extra):
	case strings.Contains(strings.TrimSpace(label), " ") && endsInAny(letters, everydayInProse):
		return false
	case number && endsInAny(letters, neverNumbers):
		return false
	}
	return true
}

var (
	everydayInProse = []string{"cookie", "pin", "signature", "bearer"}
	neverNumbers    = []string{"cookie", "token", "signature", "bearer", "credential"}
)
