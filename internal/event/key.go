package event

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxKeySize is the longest key in bytes, which is AMQP's limit.
const MaxKeySize = 255

// CapturePrefix starts the key of every captured call.
const CapturePrefix = "capture."

// IsCapture reports whether key belongs to a captured call.
func IsCapture(key string) bool { return strings.HasPrefix(key, CapturePrefix) }

// CheckKey returns an error unless key is words joined by dots. A word is
// printable text without spaces, quotes, backslashes or the wildcards * and #.
func CheckKey(key string) error {
	if err := checkWords(key, false); err != nil {
		return fmt.Errorf("bad key %.64q: %w", key, err)
	}
	return nil
}

// CheckPublishKey is CheckKey for a sender, who may not forge a capture.
func CheckPublishKey(key string) error {
	if IsCapture(key) {
		return fmt.Errorf("bad key %.64q: keys under %q are reserved for captured calls", key, CapturePrefix)
	}
	return CheckKey(key)
}

func checkWords(s string, wildcards bool) error {
	switch {
	case s == "":
		return errors.New("it is empty")
	case len(s) > MaxKeySize:
		return fmt.Errorf("it has %d bytes, and the limit is %d", len(s), MaxKeySize)
	case !utf8.ValidString(s):
		return errors.New("it is not valid UTF-8")
	}
	for word := range strings.SplitSeq(s, ".") {
		if word == "" {
			return errors.New("it has an empty word; write words joined by single dots, as in ui.webapp.click")
		}
		if wildcards && (word == "*" || word == "#") {
			continue
		}
		for _, r := range word {
			switch {
			case (r == '*' || r == '#') && wildcards:
				return fmt.Errorf("%q must be a whole word, as in ui.%c", r, r)
			case r == '*' || r == '#' || r == ' ' || r == '"' || r == '\\' || !unicode.IsPrint(r):
				return fmt.Errorf("%q is not allowed", r)
			}
		}
	}
	return nil
}
