package schema

import (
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
	"passworddigest", "passwordconfirm", "secretstring", "secretvalue", "privatekeypem", "masterkey", "subscriptionkey",
	"jwtassertion", "clientassertion", "codeverifier", "sessid", "authheader", "authorizationheader", "cookieheader",
}

// secretEndingsByLast has those by their last letter, which rules out most for any name.
var secretEndingsByLast = func() (byLast [256][]string) {
	for _, e := range secretEndings {
		byLast[e[len(e)-1]] = append(byLast[e[len(e)-1]], e)
	}
	return byLast
}()

// secretWords end too many ordinary words ("spin", "oauth") to count unless they are a whole word.
var secretWords = []string{"auth", "pin", "otp", "ssn", "sig"}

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
	if len(letters) > 0 && endsInAny(letters, secretEndingsByLast[letters[len(letters)-1]]) {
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
