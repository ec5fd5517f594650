// Package providerid reads and writes the provider IDs of Kubernetes Nodes that
// run on OpenStack.
//
// Four forms are read, and the first two are written:
//
//	openstack:///SERVER
//	openstack://REGION/SERVER
//	/SERVER
//	REGION/SERVER
//
// A Node's provider ID cannot be changed, and Cluster API compares it as text,
// so an [ID] keeps the spelling that it was parsed from.
package providerid

import (
	"errors"
	"fmt"
	"strings"
)

const scheme = "openstack"

// The reasons why text is no ID. None of them says that a server is gone.
var (
	// ErrEmpty is the error for the empty string, which a Node has until it is initialised.
	ErrEmpty = errors.New("provider ID is empty")
	// ErrForeign is the error for an ID with another provider's scheme.
	ErrForeign = errors.New("provider ID belongs to another provider")
	// ErrMalformed is the error for all other text.
	ErrMalformed = errors.New("provider ID is malformed")
)

// ID names a server, and perhaps its region. Two IDs are == if they are spelled
// alike; [ID.SameServer] looks past the spelling. The zero ID names nothing.
type ID struct {
	text, region, server string
}

// Parse reads a provider ID. Its error wraps exactly one of [ErrEmpty],
// [ErrForeign] and [ErrMalformed].
func Parse(s string) (ID, error) {
	if s == "" {
		return ID{}, ErrEmpty
	}
	path := s
	if prefix, rest, ok := strings.Cut(s, "://"); ok {
		switch {
		case prefix == scheme:
			path = rest
		case isScheme(prefix) && !strings.EqualFold(prefix, scheme):
			return ID{}, fmt.Errorf("%w: %q", ErrForeign, s)
		default:
			return ID{}, malformed(s, "it must start with "+scheme+"://")
		}
	}
	region, server, ok := strings.Cut(path, "/")
	if !ok {
		return ID{}, malformed(s, "want openstack:///SERVER or openstack://REGION/SERVER")
	}
	return build(s, region, server)
}

// New returns the ID openstack://REGION/SERVER. The region may be empty. Its
// error wraps [ErrMalformed].
func New(region, server string) (ID, error) {
	return build(scheme+"://"+region+"/"+server, region, server)
}

func build(text, region, server string) (ID, error) {
	if strings.Contains(region, "/") {
		return ID{}, malformed(text, "the region holds a slash")
	}
	if !isServer(server) {
		return ID{}, malformed(text, fmt.Sprintf("%q is not the ID of a server", server))
	}
	return ID{text: text, region: region, server: server}, nil
}

func malformed(text, why string) error {
	return fmt.Errorf("%w: %q: %s", ErrMalformed, text, why)
}

const (
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits  = "0123456789"
)

func isScheme(s string) bool {
	return s != "" && strings.Trim(s, letters+digits+"+-._") == ""
}

// isServer reports whether /servers/s is the URL of one server, as it stands.
// The 404 of any other URL could pass for a deleted server.
func isServer(s string) bool {
	if s == "detail" { // Nova's list of servers
		return false
	}
	return strings.Trim(s, ".") != "" && strings.Trim(s, letters+digits+"-._~") == ""
}

// Region returns the region that id names, or "" if it names none.
func (id ID) Region() string { return id.region }

// Server returns Nova's ID of the server. It needs no escaping in a URL.
func (id ID) Server() string { return id.server }

// String returns id as it was parsed, byte for byte, or "" for the zero ID.
func (id ID) String() string { return id.text }

// IsZero reports whether id is the zero ID.
func (id ID) IsZero() bool { return id == ID{} }

// SameServer reports whether both IDs name one server: their servers are equal,
// and so are their regions if both have one. It is false for a zero ID. An ID
// knows no aliases; where a region has two names, compare [ID.Server] instead.
func (id ID) SameServer(other ID) bool {
	return !id.IsZero() && id.server == other.server &&
		(id.region == other.region || id.region == "" || other.region == "")
}

// MarshalText returns what [ID.String] returns.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.text), nil }

// UnmarshalText is like [Parse], except that empty text gives the zero ID. On
// an error, id stays as it was.
func (id *ID) UnmarshalText(text []byte) error {
	parsed, err := Parse(string(text))
	if err != nil && !errors.Is(err, ErrEmpty) {
		return err
	}
	*id = parsed
	return nil
}
