package regions

import (
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/regionstack/regionstack/internal/transport"
)

// distrust is how long a service that refused a fresh token causes no further login.
const distrust = 30 * time.Second

// service signs the requests to one endpoint with the current token.
type service struct {
	serviceKey
	root    *url.URL
	session *atomic.Pointer[session]
	next    http.RoundTripper

	refusedAt atomic.Pointer[time.Time]
}

// RoundTrip repeats a request once after a 401, writes too: a service checks
// the token before it does anything.
func (s *service) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, start := req.Context(), time.Now()
	tok, err := s.session.Load().token(ctx)
	if err != nil {
		return nil, transport.NotSent(req, err)
	}
	resp, err := s.next.RoundTrip(signed(req, tok))
	repeatable := req.Body == nil || req.GetBody != nil
	if err != nil || resp.StatusCode != http.StatusUnauthorized || !repeatable {
		return resp, err
	}
	if at := s.refusedAt.Load(); at != nil && time.Since(*at) < distrust {
		return resp, nil
	}
	_ = resp.Body.Close()

	if tok, err = s.session.Load().reject(ctx, tok); err != nil {
		return nil, err
	}
	again := signed(req, tok)
	if req.GetBody != nil {
		if again.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
	resp, err = s.next.RoundTrip(again)
	if err == nil && resp.StatusCode == http.StatusUnauthorized && !tok.obtained.Before(start) {
		s.refusedAt.Store(new(time.Now()))
	}
	return resp, err
}

func signed(req *http.Request, tok *token) *http.Request {
	req = req.Clone(req.Context())
	req.Header.Set("X-Auth-Token", string(tok.id))
	return req
}
