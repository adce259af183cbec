package importer

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// The parts of a Link header, as in RFC 8288: targets, each with its parameters.
var (
	linkValue = regexp.MustCompile(`<([^>]*)>((?:\s*;\s*[^\s;,=]*(?:\s*=\s*(?:"(?:[^"\\]|\\.)*"|[^;,]*))?)*)`)
	linkParam = regexp.MustCompile(`;\s*([^\s;,=]*)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^;,]*)))?`)
)

// nextPage returns the URL that a response's header gives as rel=next, or "" if it gives none.
func nextPage(current string, header http.Header) (string, error) {
	for _, link := range linkValue.FindAllStringSubmatch(strings.Join(header.Values("Link"), ","), -1) {
		for _, param := range linkParam.FindAllStringSubmatch(link[2], -1) {
			if strings.EqualFold(param[1], "rel") && slices.Contains(strings.Fields(strings.ToLower(param[2]+param[3])), "next") {
				return resolve(current, strings.TrimSpace(link[1]))
			}
		}
	}
	return "", nil
}

// resolve keeps to the origin of the current page, so that a server cannot send us, or our credentials, elsewhere.
func resolve(current, target string) (string, error) {
	base, err := url.Parse(current)
	var next *url.URL
	if err == nil {
		next, err = base.Parse(target)
	}
	if err != nil {
		return "", errors.New("its link to the next page is not a URL") // The cause would quote it, secrets and all.
	}
	if origin(next) != origin(base) {
		return "", fmt.Errorf("its next page is at another origin, %s, so it is not followed", origin(next))
	}
	next.User, next.Fragment = base.User, ""
	return next.String(), nil
}

func origin(u *url.URL) string {
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	return u.Scheme + "://" + strings.ToLower(u.Hostname()) + ":" + port
}

// A trail is the pages visited, in a few bytes each.
type trail map[[16]byte]bool

// add reports whether a page is new.
func (t *trail) add(location string) bool {
	sum := sha256.Sum256([]byte(location))
	key := [16]byte(sum[:])
	if *t == nil {
		*t = trail{}
	}
	had := (*t)[key]
	(*t)[key] = true
	return !had
}
