package mask

import "testing"

func TestURL(t *testing.T) {
	for url, want := range map[string]string{
		"/a;jsessionid=s3/b?c=3&token=s3":             "/a;jsessionid=REDACTED/b?c=3&token=REDACTED",
		"/a?password[new]=s3&b=1":                     "/a?password[new]=REDACTED&b=1",
		"/a?variables=%7B%22pin%22+%3A+1%7D&b=1":      "/a?variables=REDACTED&b=1",
		`/a?v={"type":"token","token":null,"pin":""}`: `/a?v={"type":"token","token":null,"pin":""}`,
	} {
		if got := URL(url); got != want {
			t.Errorf("URL(%q) = %q, want %q", url, got, want)
		}
	}
}

func TestText(t *testing.T) {
	for text, want := range map[string]string{
		"nothing here: a=1":                             "nothing here: a=1",
		"/a?x=1&access_token=s3&page_token=p":           "/a?x=1&access_token=REDACTED&page_token=p",
		"see https://ann:s3@db/x now":                   "see https://REDACTED@db/x now",
		"/go?next=%2Fa%3Ftoken%3Ds3":                    "/go?next=REDACTED",
		"login failed, password=s3 user=ann":            "login failed, password=REDACTED user=ann",
		`{"apiKey": "s\"3", "n": 1, "pin":1234}`:        `{"apiKey": "REDACTED", "n": 1, "pin":REDACTED}`,
		`<input name="csrf_token" type=x value="s3">`:   `<input name="csrf_token" type=x value="REDACTED">`,
		`<meta name='csrf-token' content='s3'>`:         `<meta name='csrf-token' content='REDACTED'>`,
		`<a id="x" data-token="s3" value="1">`:          `<a id="x" data-token="REDACTED" value="1">`,
		`<input type="hidden" name="token" value="s3">`: `<input type="hidden" name="token" value="REDACTED">`,
	} {
		if got := Text(text); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
}
