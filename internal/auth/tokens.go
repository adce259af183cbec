package auth

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	minTokenLength = 16
	hashPrefix     = "sha256:"
)

var (
	// The length is checked apart: with {0,127} here, compiling this costs every command 4 ms.
	validName  = regexp.MustCompile(`^[\pL\pN][\pL\pN\pM._@+/:-]*$`)
	validToken = regexp.MustCompile(`^[!-~]+$`) // what a header can carry
	comma      = regexp.MustCompile(`\s*,\s*`)
)

type digest [sha256.Size]byte

func digestOf(token string) *digest { return new(digest(sha256.Sum256([]byte(token)))) }

// Tokens is the content of a tokens file. It keeps only hashes, and does not change.
type Tokens struct{ entries []entry }

type entry struct {
	Identity
	digest digest
}

// ParseTokens reads lines of "NAME ROLE[,ROLE...] TOKEN", where a token may be given as "sha256:" and
// its hash in hex. A name may have several tokens. Errors name the line and never repeat a token.
func ParseTokens(file []byte) (*Tokens, error) {
	text := strings.TrimPrefix(string(file), "\uFEFF")
	if strings.ContainsRune(text, 0) {
		return nil, errors.New("the file is not UTF-8 text: save it as UTF-8")
	}
	tokens, lines := &Tokens{}, map[digest]int{}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		fields := strings.Fields(comma.ReplaceAllString(line, ","))
		if comment := slices.IndexFunc(fields, func(f string) bool { return f[0] == '#' }); comment >= 0 {
			fields = fields[:comment]
		}
		if len(fields) == 0 {
			continue
		}
		e, err := parseEntry(fields)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		if first, seen := lines[e.digest]; seen {
			return nil, fmt.Errorf("line %d: the same token is on line %d; give it all its roles on one line", i+1, first)
		}
		lines[e.digest] = i + 1
		tokens.entries = append(tokens.entries, e)
	}
	if len(tokens.entries) == 0 {
		return nil, errors.New(`the file has no token: make one with "scrub token NAME ROLES"`)
	}
	return tokens, nil
}

func parseEntry(fields []string) (e entry, err error) {
	if len(fields) != 3 {
		return e, fmt.Errorf("want NAME ROLES TOKEN with spaces between them, but there are %d fields", len(fields))
	}
	if e.Name = fields[0]; !validName.MatchString(e.Name) || utf8.RuneCountInString(e.Name) > 128 {
		return e, errors.New("a name is at most 128 letters, digits and . _ - @ + / : in UTF-8, and starts with a letter or a digit")
	}
	if e.Roles, err = parseRoles(fields[1]); err != nil {
		return e, err
	}
	token := fields[2]
	if hash, hashed := strings.CutPrefix(strings.ToLower(token), hashPrefix); hashed {
		sum, err := hex.DecodeString(hash)
		if err != nil || len(sum) != len(e.digest) {
			return e, errors.New(hashPrefix + " must be followed by 64 hex digits")
		}
		if e.digest = digest(sum); e.digest == *digestOf("") {
			return e, errors.New("this is the hash of an empty token")
		}
		return e, nil
	}
	if !validToken.MatchString(token) || strings.ContainsAny(token, `"',`) {
		return e, errors.New("a token is printable ASCII, with no quotes or commas")
	}
	if len(token) < minTokenLength {
		return e, fmt.Errorf(`a token of fewer than %d characters could be guessed: make one with "scrub token"`, minTokenLength)
	}
	e.digest = *digestOf(token)
	return e, nil
}

func parseRoles(list string) (roles Role, err error) {
	for name := range strings.SplitSeq(list, ",") {
		bit := slices.Index(roleNames, strings.ToLower(name))
		if bit < 0 {
			what := fmt.Sprintf("%q", name)
			if len(name) >= minTokenLength {
				what = "the second field" // It may be a token in the wrong place.
			}
			return 0, fmt.Errorf("%s is not a role: the roles are %s", what, strings.Join(roleNames, ", "))
		}
		roles |= 1 << bit
	}
	return roles.implied(), nil
}

// Line returns the line of a tokens file that gives a name and roles to a token, which it hashes.
func Line(name, roles, token string) (string, error) {
	e, err := parseEntry([]string{name, roles, token})
	return fmt.Sprintf("%s %s %s%x", name, strings.ToLower(roles), hashPrefix, e.digest), err
}

// Identities returns the name and the roles of each token, in the file's order.
func (t *Tokens) Identities() []Identity {
	ids := make([]Identity, len(t.entries))
	for i, e := range t.entries {
		ids[i] = e.Identity
	}
	return ids
}

// find takes the same time wherever a token is in the file, and however near a wrong one comes.
func (t *Tokens) find(d *digest) Identity {
	found := -1
	for i := range t.entries {
		found = subtle.ConstantTimeSelect(subtle.ConstantTimeCompare(t.entries[i].digest[:], d[:]), i, found)
	}
	if found < 0 {
		return Identity{}
	}
	return t.entries[found].Identity
}
