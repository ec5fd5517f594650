package regions

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/go-logr/logr"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/errkind"
	"github.com/regionstack/regionstack/internal/transport"
)

// Pauses between failed logins. Those after a refusal grow, because Keystone
// may lock an account that keeps giving a wrong password.
const (
	failedPause       = time.Second
	firstRefusedPause = 15 * time.Second
	maxRefusedPause   = 10 * time.Minute
	// hungPause follows a call of Options.Login that did not return. Callers fail at once meanwhile.
	hungPause = 30 * time.Second
)

// session keeps one login alive.
type session struct {
	// who is a function, so that printing a session shows no secret.
	who   func() identity
	print fingerprint
	login loginFunc
	// base carries the requests. unwrapped is the same without Options.WrapTransport.
	base, unwrapped http.RoundTripper

	mu        sync.Mutex
	current   *token
	ongoing   chan struct{}
	failure   error
	failedAt  time.Time
	notBefore time.Time
	pause     time.Duration
}

type loginFunc func(context.Context) (*token, error)

func (r *Region) newSession(who identity) (*session, error) {
	s := &session{who: func() identity { return who }, print: who.fingerprint()}
	var err error
	if s.unwrapped, err = baseTransport(r.opts.Transport, who.tls); err != nil {
		return nil, err
	}
	s.base = s.unwrapped
	if r.opts.WrapTransport != nil {
		if s.base = r.opts.WrapTransport(s.unwrapped); s.base == nil {
			return nil, errors.New("Options.WrapTransport returned nil: return the transport that it was given, or one around it")
		}
	}
	if who.auth.External && r.opts.Login == nil {
		return nil, errors.New("it has no credentials: set some in the config, or set Options.Login")
	}
	s.login = r.newLogin(who, s.base)
	return s, nil
}

// newLogin returns the function that gets a session's tokens.
func (r *Region) newLogin(who identity, base http.RoundTripper) loginFunc {
	address := identityURL(who.auth.URL)
	keystone := r.newProvider(r.newTransport("identity", rootOf(address), base))
	withKeystone := func(ctx context.Context, auth config.Auth) (*token, error) {
		return login(ctx, keystone, address.String(), auth)
	}
	fromConfig := func(ctx context.Context) (*token, error) { return withKeystone(ctx, who.auth) }
	if who.auth.OIDC.AuthType != "" {
		fromConfig = (&oidcLogin{region: r, auth: who.auth, base: base, keystone: keystone, transports: map[string]*transport.Transport{}}).login
	}
	if r.opts.Login == nil {
		return fromConfig
	}
	return (&hookLogin{region: r, who: who, base: base, withKeystone: withKeystone, fromConfig: fromConfig}).login
}

// last returns the latest token, which may have expired, or nil.
func (s *session) last() *token {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

// token returns a valid token. One that is near its end is renewed in the
// background, so that a Keystone outage costs nothing until it expires.
func (s *session) token(ctx context.Context) (*token, error) {
	s.mu.Lock()
	tok, now := s.current, time.Now()
	if !tok.isValid() {
		s.mu.Unlock()
		return s.replace(ctx, tok)
	}
	if now.After(tok.renewAt) {
		s.start(ctx)
	}
	s.mu.Unlock()
	return tok, nil
}

// isLockedOut reports whether there is no valid token, and the login has failed just now or may not be repeated yet.
func (s *session) isLockedOut() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	isRecent := time.Since(s.failedAt) < healthLife || time.Now().Before(s.notBefore)
	return s.failure != nil && isRecent && !s.current.isValid()
}

// reject is replace for a token that a service refused.
func (s *session) reject(ctx context.Context, stale *token) (*token, error) {
	tok, err := s.replace(ctx, stale)
	if errors.Is(err, ErrLoginRefused) {
		// Keystone agrees. Had it not answered, other services might still take the token.
		s.mu.Lock()
		stale.rejected = true
		s.mu.Unlock()
	}
	return tok, err
}

// replace returns a newer token than stale. One login serves all who wait.
func (s *session) replace(ctx context.Context, stale *token) (*token, error) {
	if ctx.Err() != nil {
		return nil, errkind.With(context.Cause(ctx), errkind.ErrNotSent)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == stale {
		s.start(ctx)
		if done := s.ongoing; done != nil {
			s.mu.Unlock()
			select {
			case <-done:
			case <-ctx.Done():
			}
			s.mu.Lock()
		}
	}
	switch {
	case s.current != stale:
		return s.current, nil
	case ctx.Err() != nil:
		return nil, errkind.With(context.Cause(ctx), errkind.ErrNotSent)
	}
	return nil, s.failure
}

// start begins a login, unless one is under way or it is too soon. It outlives
// the caller by read-timeout at most. The caller holds s.mu.
func (s *session) start(ctx context.Context) {
	if s.ongoing != nil || time.Now().Before(s.notBefore) {
		return
	}
	s.ongoing = make(chan struct{})
	go func() {
		tok, err := s.login(transport.AsRead(context.WithoutCancel(ctx), time.Now()))
		s.mu.Lock()
		defer s.mu.Unlock()
		s.finish(tok, err)
		if errors.Is(s.failure, ErrLoginRefused) {
			logr.FromContextOrDiscard(ctx).Error(s.failure, "OpenStack login failed", "retryAfter", s.pause)
		}
		close(s.ongoing)
		s.ongoing = nil
	}()
}

func (s *session) finish(tok *token, err error) {
	if err == nil && s.current != nil && tok.project != s.current.project {
		// To another project, every server looks deleted.
		err = fmt.Errorf("%w: it is now for project %s and was for %s; restart if that is meant",
			ErrLoginRefused, tok.project, s.current.project)
	}
	s.failure, s.failedAt = asLoginFailure(err), time.Now()
	switch {
	case err == nil:
		s.current, s.pause = tok, 0
	case errors.Is(err, ErrLoginRefused):
		s.pause = min(max(2*s.pause, firstRefusedPause), maxRefusedPause)
		s.notBefore = time.Now().Add(s.pause)
	case errors.Is(err, errLoginHangs):
		s.notBefore = time.Now().Add(hungPause)
	case !errors.Is(err, ErrPaused):
		s.notBefore = time.Now().Add(failedPause)
	}
}

// asLoginFailure gives err a status, unless it is nil or has one: 401 if only new credentials help, and otherwise 503.
func asLoginFailure(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrLoginRefused):
		return errkind.With(err, errkind.ErrNotSent, errkind.Status(http.StatusUnauthorized))
	}
	return errkind.With(err, errkind.ErrNotSent, errkind.Status(http.StatusServiceUnavailable))
}
