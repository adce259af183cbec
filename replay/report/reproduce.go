package report

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/scrub/scrub/internal/schema"
	"github.com/scrub/scrub/internal/textout"
	"github.com/scrub/scrub/replay/diff"
	"github.com/scrub/scrub/replay/mask"
	"github.com/scrub/scrub/replay/request"
	"github.com/scrub/scrub/replay/score"
	"github.com/scrub/scrub/replay/send"
)

// maxInline is the largest body that a command holds.
const maxInline = 16 << 10

// Reproduce returns a curl or grpcurl command, on one line, that sends r as it
// was sent. A secret reads REDACTED. A body that is large, or that cannot be
// searched for secrets, is left out, and a comment says where it was recorded.
func Reproduce(c *send.Config, r *request.Record) string {
	body, whole := bodyText(r)
	var words []string
	if r.Protocol == request.GRPC {
		words = grpcurl(c, r, body)
	} else {
		words = curl(c, r, body)
	}
	for i, word := range words {
		words[i] = shellQuote(word)
	}
	if !whole {
		words = append(words, "# add the body from", shellQuote(r.Origin.String()))
	}
	return strings.Join(words, " ")
}

func curl(c *send.Config, r *request.Record, body string) []string {
	words := []string{"curl", "-i"}
	switch {
	case r.Method == http.MethodHead:
		words[1] = "-I"
	case r.Method != http.MethodGet || body != "":
		words = append(words, "-X", r.Method)
	}
	words = appendTLS(words, c, "--")
	if host := c.HostOf(r); host != c.Target.Authority {
		words = append(words, "-H", "Host: "+host)
	}
	for h := range c.HeadersOf(r) {
		words = append(words, "-H", headerText(r, h))
		if strings.EqualFold(h.Name, "accept-encoding") {
			words = append(words, "--compressed")
		}
	}
	if body != "" {
		words = append(words, "--data-raw", body)
	}
	target := string(send.AppendTarget(nil, mask.URL(r.Target)))
	// In a URL, curl would expand, cut, resolve or encode these.
	if strings.ContainsAny(target, "#[]{}\\") || strings.Contains(target, "/.") || target == "*" ||
		strings.ContainsFunc(target, func(c rune) bool { return c >= utf8.RuneSelf }) {
		return append(words, "--request-target", target, c.Target.String())
	}
	return append(words, c.Target.String()+target)
}

func grpcurl(c *send.Config, r *request.Record, body string) []string {
	words := appendTLS([]string{"grpcurl"}, c, "-")
	if !c.Target.TLS {
		words = append(words, "-plaintext")
	}
	if host := c.HostOf(r); host != c.Target.Authority {
		words = append(words, "-authority", host)
	}
	for h := range c.HeadersOf(r) {
		if !strings.EqualFold(h.Name, "user-agent") { // grpcurl sets its own
			words = append(words, "-H", headerText(r, h))
		}
	}
	if body != "" {
		words = append(words, "-d", body)
	}
	return append(words, c.Target.Addr(), strings.TrimPrefix(r.Method, "/"))
}

// headerText masks a header. One that stands in for a redacted one is a secret
// whatever its name, since a host may know of more secrets than the default list.
func headerText(r *request.Record, h request.Header) string {
	wasRedacted := slices.ContainsFunc(r.Redacted, func(lost request.Redaction) bool { return strings.EqualFold(lost.Name, h.Name) })
	switch {
	case wasRedacted || mask.Secret(h.Name):
		h.Value = schema.Redacted
	case r.Protocol == request.GRPC && send.IsBinary(h.Name):
		h.Value = base64.StdEncoding.EncodeToString([]byte(h.Value))
	default:
		h.Value = mask.Text(h.Value)
	}
	return h.Name + ": " + h.Value
}

func appendTLS(words []string, c *send.Config, dashes string) []string {
	for _, file := range [][2]string{{"cacert", c.TLS.CA}, {"cert", c.TLS.Cert}, {"key", c.TLS.Key}} {
		if file[1] != "" && c.Target.TLS {
			words = append(words, dashes+file[0], file[1])
		}
	}
	return words
}

// bodyText returns a request's body or messages as masked text, or reports that
// there is something that it cannot show.
func bodyText(r *request.Record) (text string, whole bool) {
	if r.Protocol == request.GRPC {
		return messagesText(r)
	}
	contentType, _ := r.Header("content-type")
	switch {
	case len(r.Body) == 0:
		return "", true
	case len(r.Body) > maxInline:
		return "", false
	case json.Valid(r.Body):
		if masked := diff.Masked(diff.HTTP(r.Body)); strings.Contains(masked, schema.Redacted) {
			return masked, true
		}
		return string(r.Body), true
	case strings.HasPrefix(strings.ToLower(contentType), "application/x-www-form-urlencoded") && !bytes.ContainsAny(r.Body, "\x00\"<"):
		return mask.Form(string(r.Body)), true
	}
	return "", false
}

func messagesText(r *request.Record) (text string, whole bool) {
	if r.Descriptor == nil || r.Descriptor.Input().IsPlaceholder() {
		return "", false
	}
	t := score.TypeOf(r.Descriptor, r.Descriptor.Input())
	options := protojson.MarshalOptions{UseProtoNames: true, Resolver: dynamicpb.NewTypes(t.Files)}
	var texts []string
	size := 0
	for _, data := range r.Messages {
		if size += len(data) + 1; size > maxInline {
			return "", false
		}
		// Only protojson spells every well-known type as grpcurl reads it, but it
		// knows nothing of secrets.
		text := diff.Masked(diff.Message(data, t))
		if message := dynamicpb.NewMessage(t.Message); !strings.Contains(text, schema.Redacted) && proto.Unmarshal(data, message) == nil {
			var compact bytes.Buffer
			if exact, err := options.Marshal(message); err == nil && json.Compact(&compact, exact) == nil {
				text = compact.String()
			}
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, " "), true
}

// shellQuote makes s one word to a shell, with no byte that a terminal acts on.
func shellQuote(s string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:"
	if s != "" && strings.Trim(s, plain) == "" {
		return s
	}
	if textout.Safe(s) == s {
		return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
	}
	b := []byte("$'")
	for _, c := range []byte(s) {
		if c < ' ' || c > '~' || c == '\'' || c == '\\' || c == '!' {
			b = fmt.Appendf(b, `\x%02x`, c)
		} else {
			b = append(b, c)
		}
	}
	return string(b) + "'"
}
