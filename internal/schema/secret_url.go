package schema

import (
	"net/url"
	"regexp"
	"strings"
)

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
			if name = unescape(name); s.HasParameter(name) || IsOpaqueKey(name, value) || s.nestsSecret(value) {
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

// HasParameter is Has for a parameter's name. In a nested one, such as credentials[0][value], any step may be secret.
func (s Secrets) HasParameter(name string) bool {
	for step := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '[' || r == ']' || r == '.' }) {
		if len(step) < len(name) && s.Has(step) {
			return true
		}
	}
	return s.Has(name)
}

// IsOpaqueKey reports whether a parameter is an API key or an OAuth code. The names key and code are too
// common to be secret by themselves, so the value must look random: at least 20 characters of base64 or
// hexadecimal, with a letter after a digit (in two places, if it has separators), or in mixed case with more capitals than words would have.
func IsOpaqueKey(name, value string) bool {
	if len(value) < 20 || !strings.EqualFold(name, "key") && !strings.EqualFold(name, "code") {
		return false
	}
	if end := strings.IndexAny(value, "&#;\"' "); end >= 0 {
		value = value[:end]
	}
	value = unescape(value)
	var capitals, jumbles int
	var lower, afterDigit bool
	for _, c := range []byte(value) {
		digit, letter := c-'0' <= 9, c|0x20-'a' < 26
		if !digit && !letter && strings.IndexByte("-_+/= ", c) < 0 {
			return false
		}
		if letter && c < 'a' {
			capitals++
		}
		if letter && afterDigit {
			jumbles++
		}
		lower, afterDigit = lower || letter && c >= 'a', digit
	}
	return len(value) >= 20 && (jumbles >= 2 || jumbles == 1 && !strings.ContainsAny(value, "-_/ ") || lower && 4*capitals >= len(value))
}

// nestsSecret reports whether a parameter's value has a secret parameter of its own, as a redirect
// target may, or follows on after a semicolon, or is JSON with a secret member.
func (s Secrets) nestsSecret(value string) bool {
	value = unescape(unescape(value))
	if s.HoldsSecretMember(value) {
		return true
	}
	for {
		name, rest, ok := strings.Cut(value, "=")
		if !ok {
			return false
		}
		if i := strings.LastIndexAny(name, "?&#;"); i >= 0 && (s.Has(name[i+1:]) || IsOpaqueKey(name[i+1:], rest[:min(len(rest), 256)])) {
			return true
		}
		value = rest
	}
}

// HoldsSecretMember looks for a secret that is neither null nor empty in text that is or quotes JSON,
// such as GraphQL's variables. The JSON need not be well-formed.
func (s Secrets) HoldsSecretMember(text string) bool {
	for {
		name, rest, ok := strings.Cut(text, `"`)
		if !ok {
			return false
		}
		value, isKey := strings.CutPrefix(strings.TrimSpace(rest), ":")
		if value = strings.TrimSpace(value); isKey && !strings.HasPrefix(value, "null") && !strings.HasPrefix(value, `""`) && s.Has(name) {
			return true
		}
		text = rest
	}
}

func unescape(s string) string {
	if plain, err := url.QueryUnescape(s); err == nil {
		return plain
	}
	return s
}

// RedactURL removes the secrets from text that is or holds URLs, a bare query or a database's
// connection string: secret parameters and settings, and any user and password before a host.
func (s Secrets) RedactURL(text string) string {
	if strings.IndexByte(text, '@') >= 0 {
		text = redactLogins(text)
	}
	if strings.IndexByte(text, '=') < 0 {
		return text
	}
	return s.redactSettings(s.redactParameters(text))
}

// mysqlLogin matches the start of a MySQL driver's address, which has no scheme: user:password@tcp(host)/db.
var mysqlLogin = regexp.MustCompile(`^[\w.@-]+:\S*@(\w+\(|/)`)

// redactLogins replaces what stands before the @ of each host.
func redactLogins(text string) string {
	if strings.Contains(text, "@/") || strings.Contains(text, ")/") {
		if at := mysqlLogin.FindStringSubmatchIndex(text); at != nil && !strings.Contains(text[:at[2]], "://") {
			text = Redacted + text[at[2]-1:]
		}
	}
	parts := strings.Split(text, "://")
	for i := 1; i < len(parts); i++ {
		authority := parts[i]
		if end := strings.IndexAny(authority, "/?#"); end >= 0 {
			authority = authority[:end]
		}
		if host, _, _ := strings.Cut(authority, " "); !strings.Contains(host, ":") {
			authority = host // Prose follows. After a colon, it could be a password.
		}
		if at := strings.LastIndexByte(authority, '@'); at >= 0 {
			parts[i] = Redacted + parts[i][at:]
		}
	}
	return strings.Join(parts, "://")
}

// redactSettings cuts text off at its first secret name=value that is not dealt with yet, as in
// "host=db password=x" or "/cart;jsessionid=x". Each dialect ends a value in its own way, so all the rest goes.
func (s Secrets) redactSettings(text string) string {
	for from := 0; ; {
		before, value, ok := strings.Cut(text[from:], "=")
		if !ok || value == "" {
			return text
		}
		from += len(before) + 1
		name := before[strings.LastIndexAny(before, " ;&,")+1:]
		if value[0] == '=' || strings.HasPrefix(value, Redacted) || value[0] == '&' || strings.ContainsFunc(name, notInName) {
			continue
		}
		if s.HasParameter(unescape(name)) || IsOpaqueKey(name, value[:min(len(value), 256)]) {
			return text[:from] + Redacted
		}
	}
}

func notInName(r rune) bool { return r <= ' ' || r > 'z' || r == '/' }

func (s Secrets) redactParameters(text string) string {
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

var urlEndings = []string{
	"url", "urls", "uri", "uris", "href", "referer", "referrer", "headers", "rawquery", "querystring",
	"dsn", "connectionstring", "connstring",
}
