package auth

import (
	"strings"
	"testing"
	"time"
)

const (
	annToken = "ann-0123456789abcdef"
	// As sha256sum gives it for "abc".
	abcHash = "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
)

func TestTokensAsPeopleSaveThem(t *testing.T) {
	clean := "ann capture,publish " + annToken + "\nweb host " + abcHash + "\n"
	for _, file := range []string{
		clean,
		"\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		strings.ReplaceAll(clean, "\n", "\r"),
		"# name roles token\n\n  ann\tCapture, PUBLISH   " + annToken + "  # until May\n\t\nweb host " + strings.ToUpper(abcHash),
	} {
		tokens, err := ParseTokens([]byte(file))
		if err != nil {
			t.Fatalf("%q: %v", file, err)
		}
		for token, want := range map[string]Identity{
			annToken: {"ann", Capture | Query | Publish | Known}, "abc": {"web", Host | Known},
			abcHash: {}, annToken[:19]: {}, annToken + "x": {}, strings.ToUpper(annToken): {}, "": {},
		} {
			if got := tokens.find(digestOf(token)); got != want {
				t.Errorf("%q: the token %q is %+v, want %+v", file, token, got, want)
			}
		}
	}
}

func TestABadTokensFileNamesTheLineAndNoToken(t *testing.T) {
	for file, want := range map[string]string{
		"# nobody\n":                                    "no token",
		"\nann " + annToken:                             "line 2: want NAME ROLES TOKEN",
		"ann qeury " + annToken:                         `line 1: "qeury" is not a role`,
		"ann " + annToken + " query":                    "the second field is not a role",
		"ann query short":                               "could be guessed",
		`ann query "` + annToken + `"`:                  "no quotes",
		"ann query sha256:" + annToken:                  "64 hex digits",
		"a\x1b[2J query " + annToken:                    "a name is",
		"\xff\xfea\x00n\x00n\x00":                       "save it as UTF-8",
		"a query " + annToken + "\nb admin " + annToken: "line 2: the same token is on line 1",
		"ann admin sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855": "an empty token",
	} {
		if _, err := ParseTokens([]byte(file)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), annToken) {
			t.Errorf("%q gave %v, want %q", file, err, want)
		}
	}
}

func TestStrangersCannotFloodTheAuditRecord(t *testing.T) {
	var th throttle
	now, records := time.Unix(100, 0), 0
	for range 1000 {
		if ok, _ := th.allow(now); ok {
			records++
		}
	}
	if ok, omitted := th.allow(now.Add(time.Second)); records != 20 || !ok || omitted != 980 {
		t.Errorf("%d records, and then %v with %d omitted", records, ok, omitted)
	}
}

func FuzzParseTokens(f *testing.F) {
	f.Add("ann query,host " + annToken + " # note\r\nweb admin " + abcHash)
	f.Fuzz(func(t *testing.T, file string) {
		tokens, err := ParseTokens([]byte(file))
		if err != nil {
			return
		}
		for _, e := range tokens.entries {
			if e.Name == "" || e.Roles&^Known == 0 || tokens.find(&e.digest) != e.Identity {
				t.Errorf("accepted %+v", e)
			}
		}
	})
}
