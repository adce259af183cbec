package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scrub/scrub/internal/auth"
	"github.com/scrub/scrub/internal/dial"
)

func (s *Server) serveHTTP(ctx context.Context, group *errgroup.Group, parts []Part) {
	s.Mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	s.Mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if err := Ready(ctx, parts...); err != nil {
			if !auth.Caller(r.Context()).Has(auth.Known) {
				err = errors.New("not ready") // The reason has the backends' addresses.
			}
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	server := &http.Server{
		Handler:           guard(&s.Mux.routes, dial.IsLoopback(s.httpListener.Addr().String())),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	listener := s.httpListener
	if s.tls != nil {
		// Probes have no certificate. The gate demands one for every other route.
		listener = tls.NewListener(listener, s.tls.config(tls.VerifyClientCertIfGiven, "h2", "http/1.1"))
	}
	group.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		<-ctx.Done()
		draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
		defer cancel()
		if server.Shutdown(draining) != nil {
			return server.Close()
		}
		return nil
	})
}

// guard keeps web pages out. Any page can send a request to loopback, which its Origin gives away,
// or point its own name at 127.0.0.1, which its Host does.
func guard(next http.Handler, loopback bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		switch {
		case loopback && !dial.IsLoopback(r.Host):
			http.Error(w, "this server answers only to localhost and loopback addresses", http.StatusForbidden)
		case !sameOrigin(r):
			http.Error(w, "this server does not answer pages from another origin", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func sameOrigin(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	if origin == "" {
		return true
	}
	u, err := url.Parse(origin)
	return err == nil && u.Host != "" && strings.EqualFold(u.Host, r.Host)
}
