package schema

import (
	"slices"
	"strings"
	"testing"
)

func TestSecretNames(t *testing.T) {
	secrets := NewSecrets([]string{"Date_Of_Birth", "line2", "--"})
	for name := range strings.FieldsSeq(`password new_password NewPassword PASSWORD password2 passwords user[password]
		X-Api-Key apiKey api.key Set-Cookie cookies Proxy-Authorization access_token tokens token[0] auth-token-bin
		client_secret cardNumber X-Amz-Signature X-Amz-Credential private_key x-auth userPIN ssn
		X-Goog-IAP-JWT-Assertion Ocp-Apim-Subscription-Key PHPSESSID code_verifier sig authHeader
		dateOfBirth user_date_of_birth address_line2`) {
		if !secrets.Has(name) {
			t.Errorf("%q is not secret", name)
		}
	}
	for name := range strings.FieldsSeq(`page_token nextPageToken page-tokens continuation_token max_tokens token_count
		password_length secretary key keys user_id method author oauth spin status address_line1 -bin 7 s`) {
		if secrets.Has(name) {
			t.Errorf("%q is secret", name)
		}
	}
}

func TestRedactQuery(t *testing.T) {
	for _, c := range []struct {
		query, want string
		names       []string
	}{
		{"a=1&b=%zz&c", "a=1&b=%zz&c", nil},
		{"token=x&a=1&api%5Fkey=y=z", "token=REDACTED&a=1&api%5Fkey=REDACTED", []string{"token", "api_key"}},
		{"token=&page_token=3", "token=&page_token=3", nil},
		{"key=k8s-cluster-production&key=reports/2026-01-02T10", "key=k8s-cluster-production&key=reports/2026-01-02T10", nil},
		{"key=NoTaReAlKeYbUtShApEdLiKeOnE&q=1", "key=REDACTED&q=1", []string{"key"}},
		{"code=4%2F0ab12cd34ef56ab78cd90ef", "code=REDACTED", []string{"code"}},
		{"u=%2Fmap%3Fkey%3D0123456789abcdef0123456789abcdef%26z%3D1.5", "u=REDACTED", []string{"u"}},
		{"key=new_checkout_flow_for_v2&key=Photos/2026/Beach_Day.jpg&code=ResourceNotFoundException", "key=new_checkout_flow_for_v2&key=Photos/2026/Beach_Day.jpg&code=ResourceNotFoundException", nil},
		{"a=1;password=x", "a=REDACTED", []string{"a"}},
		{"next=%2Fhome%3Ftoken%3Dx&n=%2Fhome%3Fa%3Db", "next=REDACTED&n=%2Fhome%3Fa%3Db", []string{"next"}},
	} {
		if got, names := (Secrets{}).RedactQuery(c.query); got != c.want || !slices.Equal(names, c.names) {
			t.Errorf("%q gave %q and %q, want %q and %q", c.query, got, names, c.want, c.names)
		}
	}
}

func TestRedactURL(t *testing.T) {
	for text, want := range map[string]string{
		"https://a.example/p?q=1#top":           "https://a.example/p?q=1#top",
		"https://a.example/p?token=x&q=1#top":   "https://a.example/p?token=REDACTED&q=1#top",
		"/cb#access_token=x&state=1":            "/cb#access_token=REDACTED&state=1",
		"/cb?state=1#access_token=x":            "/cb?state=1#access_token=REDACTED",
		"postgres://me:p@ss@db.example/x@y":     "postgres://REDACTED@db.example/x@y",
		"amqp://a:x@one/,amqp://b:y@two/":       "amqp://REDACTED@one/,amqp://REDACTED@two/",
		"app:p@s/s@tcp(db:3306)/shop?tls=true":  "REDACTED@tcp(db:3306)/shop?tls=true",
		"app:x@/shop":                           "REDACTED@/shop",
		"host=db password='a b' dbname=shop":    "host=db password=REDACTED",
		"Server=db;User Id=me;Pwd={a;b}":        "Server=db;User Id=me;Pwd=REDACTED",
		"https://a.example/cart;jsessionid=x":   "https://a.example/cart;jsessionid=REDACTED",
		"a=1&api%5Fkey=x":                       "a=1&api%5Fkey=REDACTED",
		"/p?credentials[0][value]=x&a=1":        "/p?credentials[0][value]=REDACTED&a=1",
		"/p?a=1&token=&b=2":                     "/p?a=1&token=&b=2",
		"see http://a.example or ann@a.example": "see http://a.example or ann@a.example",
		"mailto:ann@a.example":                  "mailto:ann@a.example",
		"text/html; charset=utf-8":              "text/html; charset=utf-8",
		"c2VjcmV0/pin==":                        "c2VjcmV0/pin==",
		"Mozilla/5.0 (+http://a.example/bot?)":  "Mozilla/5.0 (+http://a.example/bot?)",
	} {
		if got := (Secrets{}).RedactURL(text); got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func FuzzRedactURL(f *testing.F) {
	f.Add("https://u@a.example/p?x=1", "&y=2#z")
	f.Fuzz(func(t *testing.T, before, after string) {
		const secret = "hunter2hunter2"
		got := (Secrets{}).RedactURL(before + "?a=1&token=" + secret + "&" + after)
		if strings.Contains(got, secret) && !strings.Contains(before+after, secret) {
			t.Errorf("the secret is still in %q", got)
		}
	})
}

func TestSnakeCase(t *testing.T) {
	for name, want := range map[string]string{
		"Price": "price", "UserID": "user_id", "HTTPStatus": "http_status", "ItemIDs": "item_ids", "IDsSeen": "ids_seen",
		"ID": "id", "P99Latency": "p99_latency", "Already_Snake": "already_snake", "ÜberGröße": "über_größe",
	} {
		if got := SnakeCase(name); got != want {
			t.Errorf("%s gave %s, want %s", name, got, want)
		}
	}
}
