// Package console is the web console: a page and its modules, embedded as they are written, and a
// bridge that lets the page call the control API in JSON. It decides nothing itself. Every call is an
// RPC by whoever sent the request, so it has the CLI's roles, limits and audit record.
package console

import (
	"crypto/rand"
	"embed"
	"net/http"
	"strings"

	"github.com/scrub/scrub/internal/serve"
	scrubv1 "github.com/scrub/scrub/proto/scrub/v1"
)

//go:embed index.html assets
var files embed.FS

// contentPolicy lets the page run only its own files and talk only to its own server. With Trusted
// Types required and no policy allowed, a browser refuses to parse any string as HTML.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Mount adds the console to a server that will run a control plane.
func Mount(server *serve.Server) {
	page := pageHandler()
	server.Mux.Handle("GET /{$}", page)
	server.Mux.Handle("GET /assets/", page)
	server.Mux.Handle("POST /api/{method}", bridge{
		conn: server.Local(), service: scrubv1.File_scrub_v1_control_proto.Services().ByName("ControlService"),
	})
}

func pageHandler() http.Handler {
	// The files cannot change while the process runs, so one tag serves for all of them.
	tag, static := `"`+rand.Text()+`"`, http.FileServerFS(files)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" && strings.HasSuffix(r.URL.Path, "/") {
			http.NotFound(w, r)
			return
		}
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-cache")
		h.Set("ETag", tag)
		static.ServeHTTP(w, r)
	})
}
