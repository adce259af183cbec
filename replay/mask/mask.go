// Package mask hides secrets in the text that a replay shows. Access logs and
// live answers, unlike captures, reach it with their secrets still in them.
package mask

import (
	"regexp"
	"strings"

	"github.com/scrub/scrub/internal/schema"
)

var secrets schema.Secrets

// Secret reports whether a field, key or header of this name holds a secret.
func Secret(name string) bool { return secrets.Has(name) }

// URL masks the secret parameters of a URL or a request target, those in its
// path (";jsessionid=") included.
func URL(url string) string {
	if strings.IndexByte(url, '=') < 0 && strings.IndexByte(url, '@') < 0 {
		return url
	}
	url = secrets.RedactURL(url)
	if path, _, _ := strings.Cut(url, "?"); strings.Contains(path, "=") {
		return pairs(path) + url[len(path):]
	}
	return url
}

// Form masks the secret keys of a URL-encoded form.
func Form(form string) string {
	form, _ = secrets.RedactQuery(form)
	return form
}

// Header masks a header's value: all of it if the name is secret, or else the
// secret parameters of any URL in it.
func Header(name, value string) string {
	if Secret(name) {
		return schema.Redacted
	}
	return Text(value)
}

// Text masks what can be recognised in free text: the secrets in URLs, and the
// values in name=value, "name": "value" and HTML's name="..." value="..." pairs.
func Text(text string) string {
	if !strings.ContainsAny(text, "=:") {
		return text
	}
	return pairs(urlPattern.ReplaceAllStringFunc(text, URL))
}

var (
	urlPattern = regexp.MustCompile(`(?:[a-zA-Z]+://|\?)[^\s"'<>]+`)
	// The name and the separator, then the value that would follow them.
	namePattern  = regexp.MustCompile(`(?:name=["'])?([\w.\[\]-]+)(?:=|"\s*:\s*|["'][^<>]*?\s(?:value|content)=)`)
	valuePattern = regexp.MustCompile(`^(?:"(?:\\.|[^"\\])*"?|'[^']*'?|[^\s"'<>&;,/?#}]+)`)
)

func pairs(text string) string {
	var out strings.Builder
	copied := 0
	for _, m := range namePattern.FindAllStringSubmatchIndex(text, -1) {
		if m[0] < copied || !Secret(text[m[2]:m[3]]) {
			continue
		}
		value := valuePattern.FindString(text[m[1]:])
		if value == "" {
			continue
		}
		quote := ""
		if value[0] == '"' || value[0] == '\'' {
			quote = value[:1]
		}
		out.WriteString(text[copied:m[1]] + quote + schema.Redacted + quote)
		copied = m[1] + len(value)
	}
	return out.String() + text[copied:]
}
