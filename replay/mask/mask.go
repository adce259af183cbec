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
	// The path goes first, since RedactURL drops all that follows a secret there.
	if path, _, _ := strings.Cut(url, "?"); strings.Contains(path, "=") {
		url = values(pairPattern, path) + url[len(path):]
	}
	return secrets.RedactURL(url)
}

// Form masks the secret keys of a URL-encoded form.
func Form(form string) string {
	form, _ = secrets.RedactQuery(form)
	return form
}

// Text masks what can be recognised in free text: the secrets in URLs, and the
// values in name=value, "name": "value" and HTML's name="..." value="..." pairs.
func Text(text string) string {
	if !strings.ContainsAny(text, "=:") {
		return text
	}
	return values(pairPattern, values(tagPattern, urlPattern.ReplaceAllStringFunc(text, URL)))
}

var (
	urlPattern = regexp.MustCompile(`(?:[a-zA-Z]+://|\?)[^\s"'<>]+`)
	// Each of these is a name and what parts it from the value that would follow.
	pairPattern  = regexp.MustCompile(`([\w.\[\]-]+)(?:=|"\s*:\s*)`)
	tagPattern   = regexp.MustCompile(`\bname=["']?([\w.\[\]-]+)[^<>]*?\s(?:value|content)=`)
	valuePattern = regexp.MustCompile(`^(?:"(?:\\.|[^"\\])*"?|'[^']*'?|[^\s"'<>&;,/?#}]+)`)
)

// values masks what follows each secret name that the pattern finds.
func values(names *regexp.Regexp, text string) string {
	var out strings.Builder
	copied := 0
	for _, m := range names.FindAllStringSubmatchIndex(text, -1) {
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
