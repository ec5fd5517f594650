// Package regions holds OpenStack clients for several regions or independent
// installations, and asks them all at once.
//
// A lookup ends in one of three ways: found; absent, which is [ErrNotFound] and
// needs a "no" from every region asked; or unknown, which is any other error.
//
// A [Pool] logs in when it is first used, once for all regions that share a
// login, and renews the token before it expires. Each service of each region
// has its own timeouts, rate limit and circuit breaker, so that one which is
// down fails fast and delays no other. Nothing needs closing.
//
// Errors of our own match gophercloud's for a status, so that its retry code works unchanged:
// a timeout is a 504, a proxy's 404 is a 502, a login that fails for now is a 5xx, and a refused one is a 401.
//
// Loggers come from the context (logr). The package imports nothing from Kubernetes.
package regions
