package redact

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"io"
	"strings"

	"github.com/scrub/scrub/internal/bind/raw"
)

// Format is what an HTTP body's headers say of it.
type Format struct {
	media  media
	coding string
}

type media uint8

const (
	opaque media = iota
	// unsure is a type that programs also give to JSON, or that net/http guesses for it.
	unsure
	jsonMedia
	formMedia
)

// FormatOf reads a body's Content-Type and its Content-Encoding.
func FormatOf(contentType string, contentEncoding []string) Format {
	name, _, _ := strings.Cut(contentType, ";")
	f := Format{coding: strings.ToLower(strings.TrimSpace(strings.Join(contentEncoding, ",")))}
	switch name = strings.ToLower(strings.TrimSpace(name)); {
	case strings.HasSuffix(name, "/json") || strings.HasSuffix(name, "+json"):
		f.media = jsonMedia
	case name == "application/x-www-form-urlencoded":
		f.media = formMedia
	case name == "" || name == "text/plain":
		f.media = unsure
	}
	switch f.coding {
	case "identity":
		f.coding = ""
	case "", "gzip", "x-gzip", "deflate":
	default:
		// It cannot be undone, but middleware may have set the header for bytes that it has yet to compress.
		f.coding, f.media = "", min(f.media, unsure)
	}
	return f
}

// Searchable reports whether a body of this format that begins with start might be kept.
func (f Format) Searchable(start []byte) bool {
	if f.media == unsure && f.coding == "" {
		return len(bytes.TrimSpace(start)) == 0 || opensJSON(raw.String(start))
	}
	return f.media != opaque
}

// Compressed reports whether the body must be inflated. No gzip or zlib stream begins as JSON does.
func (f Format) Compressed(body []byte) bool { return f.coding != "" && !opensJSON(raw.String(body)) }

// Inflate writes the content of a compressed body to w.
func (f Format) Inflate(w io.Writer, body []byte) (err error) {
	var content io.Reader
	if f.coding == "deflate" {
		content, err = zlib.NewReader(bytes.NewReader(body))
	} else {
		content, err = gzip.NewReader(bytes.NewReader(body))
	}
	if err == nil {
		_, err = io.Copy(w, content)
	}
	return err
}

// Body cuts the secrets out of an HTTP body that is not compressed, or no longer is.
func (r *Redactor) Body(data []byte, f Format, omitted *Omissions) (kept []byte, failure Reason) {
	switch {
	case len(data) == 0:
		return data, Kept
	case f.media == jsonMedia || f.media != opaque && opensJSON(raw.String(data)):
		return r.JSON(data, omitted)
	case f.media == formMedia:
		return r.Form(data, omitted)
	}
	return nil, Unparsed
}
