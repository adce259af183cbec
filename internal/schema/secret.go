package schema

import (
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// Redacted stands for a secret inside text, where NULL cannot.
const Redacted = "REDACTED"

// secretEndings are matched against the end of a name, ignoring case and separators.
var secretEndings = []string{
	"password", "passwd", "passphrase", "passcode", "passwordhash", "passwordconfirmation", "pwd",
	"secret", "token", "credential", "authorization", "cookie", "jwt", "bearer", "signature", "sessionid",
	"apikey", "accesskey", "secretkey", "privatekey", "signingkey", "encryptionkey", "sessionkey", "authkey",
	"cardnumber", "creditcard", "securitycode", "cvv", "cvc", "socialsecuritynumber",
}

// secretWords end too many ordinary words ("spin", "oauth") to count unless they are a whole word.
var secretWords = []string{"auth", "pin", "otp", "ssn"}

// pageTokens end in a secret word, but are positions in a listing.
var pageTokens = []string{"pagetoken", "paginationtoken", "continuationtoken", "nexttoken"}

// Secrets decides which names hold secrets. The zero value uses the default list.
type Secrets struct {
	extra []string
}

// NewSecrets adds names to the default list. Each is matched as the default ones are.
func NewSecrets(names []string) Secrets {
	var s Secrets
	for _, name := range names {
		if letters := appendLetters(nil, name); len(letters) > 0 {
			s.extra = append(s.extra, string(letters))
		}
	}
	return s
}

// Extra returns the names that were added to the default list.
func (s Secrets) Extra() []string { return s.extra }

// Has reports whether name ends in a secret word, in any case or word style. A plural, an index
// ("password2", "token[0]") and gRPC's "-bin" suffix make no difference.
func (s Secrets) Has(name string) bool {
	var buf [64]byte
	letters := appendLetters(buf[:0], name)
	if endsInAny(letters, s.extra) {
		return true
	}
	if n := len(name) - len("-bin"); n > 0 && strings.EqualFold(name[n:], "-bin") {
		return s.Has(name[:n])
	}
	name = strings.TrimRightFunc(name, func(r rune) bool { return !unicode.IsLetter(r) })
	letters = appendLetters(buf[:0], name)
	if n := len(letters); n > 0 && letters[n-1] == 's' && !isTokenCount(letters) {
		letters = letters[:n-1]
	}
	if endsInAny(letters, s.extra) {
		return true
	}
	if endsInAny(letters, secretEndings) {
		return !endsInAny(letters, pageTokens)
	}
	return endsInAny(letters, secretWords) && slices.Contains(secretWords, lastWord(name))
}

// isTokenCount recognises the plurals that count a language model's tokens.
func isTokenCount(letters []byte) bool {
	return endsInAny(letters, []string{
		"maxtokens", "inputtokens", "outputtokens", "prompttokens", "completiontokens", "totaltokens", "numtokens",
	})
}

func lastWord(name string) string {
	words := strings.FieldsFunc(SnakeCase(name), func(r rune) bool { return !unicode.IsLetter(r) })
	return words[len(words)-1]
}

func endsInAny(letters []byte, endings []string) bool {
	for _, e := range endings {
		if n := len(letters) - len(e); n >= 0 && letters[n] == e[0] && string(letters[n:]) == e {
			return true
		}
	}
	return false
}

// appendLetters appends name in lower case, without ASCII punctuation and spaces.
func appendLetters(dst []byte, name string) []byte {
	for i := range len(name) {
		switch c := name[i]; {
		case 'A' <= c && c <= 'Z':
			dst = append(dst, c+'a'-'A')
		case 'a' <= c && c <= 'z', '0' <= c && c <= '9', c >= 0x80:
			dst = append(dst, c)
		}
	}
	return dst
}

// RedactQuery replaces the values of secret parameters in a URL's query or a form, and of parameters
// that hold a URL with a secret in it. All other bytes stay as they are. It returns the names of
// the parameters that it changed.
func (s Secrets) RedactQuery(query string) (redacted string, names []string) {
	var out strings.Builder
	copied := 0
	for start := 0; start < len(query); {
		end := len(query)
		if i := strings.IndexByte(query[start:], '&'); i >= 0 {
			end = start + i
		}
		if name, value, ok := strings.Cut(query[start:end], "="); ok && value != "" {
			if name = unescape(name); s.Has(name) || s.nestsSecret(value) {
				out.WriteString(query[copied : end-len(value)])
				out.WriteString(Redacted)
				copied, names = end, append(names, name)
			}
		}
		start = end + 1
	}
	if names == nil {
		return query, nil
	}
	return out.String() + query[copied:], names
}

// nestsSecret reports whether a parameter's value has a secret parameter of its own, as a redirect
// target may, or follows on after a semicolon.
func (s Secrets) nestsSecret(value string) bool {
	value = unescape(unescape(value))
	for {
		name, rest, ok := strings.Cut(value, "=")
		if !ok {
			return false
		}
		if i := strings.LastIndexAny(name, "?&#;"); i >= 0 && s.Has(name[i+1:]) {
			return true
		}
		value = rest
	}
}

func unescape(s string) string {
	if plain, err := url.QueryUnescape(s); err == nil {
		return plain
	}
	return s
}

// RedactURL removes secret parameters from the query and the fragment of text that is or holds a
// URL, such as a header's value, and the user and password before its host.
func (s Secrets) RedactURL(text string) string {
	if scheme, rest, ok := strings.Cut(text, "://"); ok {
		authority := rest
		if end := strings.IndexAny(rest, "/?#"); end >= 0 {
			authority = rest[:end]
		}
		if at := strings.LastIndexByte(authority, '@'); at >= 0 {
			text = scheme + "://" + Redacted + rest[at:]
		}
	}
	if start := strings.IndexAny(text, "?#") + 1; start > 0 {
		query, fragment, hasFragment := strings.Cut(text[start:], "#")
		query, inQuery := s.RedactQuery(query)
		fragment, inFragment := s.RedactQuery(fragment)
		switch {
		case inQuery == nil && inFragment == nil:
		case hasFragment:
			return text[:start] + query + "#" + fragment
		default:
			return text[:start] + query
		}
	}
	return text
}

// HoldsURL reports whether text under this name is likely to be a URL, to be passed through RedactURL.
func HoldsURL(name string) bool {
	var buf [64]byte
	return endsInAny(appendLetters(buf[:0], name), urlEndings)
}

var urlEndings = []string{"url", "urls", "uri", "href", "referer", "referrer", "dsn"}
