package auth

import (
	"context"
	"net/http"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Route puts the gate before the handler of a route. A request's context ends if its token is revoked.
func (g *Gate) Route(pattern string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := &call{gate: g, name: pattern, peer: r.RemoteAddr}
		if err := c.admit(c.identify(r.Header.Get("Authorization"), r.TLS)); err != nil {
			code := http.StatusForbidden
			if status.Code(err) == codes.Unauthenticated {
				code = http.StatusUnauthorized
				w.Header().Set("WWW-Authenticate", `Bearer realm="scrub"`)
			}
			http.Error(w, status.Convert(err).Message(), code)
			return
		}
		ctx, release := c.watch(context.WithValue(r.Context(), callKey{}, c))
		defer release()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}
