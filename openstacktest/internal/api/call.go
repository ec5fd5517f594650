package api

import (
	"net/http"
	"net/url"
	"slices"
)

// Call is a request on its way to a handler.
type Call struct {
	Method string
	// Path lacks the API version and the project: "/servers/detail".
	Path                string
	Query               url.Values
	Header, ReplyHeader http.Header
	Body                []byte

	// Root is the URL of the service without a version. Base is the URL that Path is relative to.
	Root, Base string
	// PathProject is the project ID that the URL has after the version, if any.
	PathProject string
	// Args holds what each "*" of the route stands for.
	Args []string
	// ProjectID is the project of the caller's token. It is empty for an unscoped token, which owns nothing.
	ProjectID string
	// UserID is the user of the caller's token.
	UserID string
	// Microversion is the minor version that a call to Nova asks for.
	Microversion int

	// NotImplemented returns the reply to a part of a call, such as a field, that the real service
	// may well honour, and the fake does not. A 404 could pass for an answer, so it is 501 and fails the test.
	NotImplemented func(what string) Reply
	// NotServed is NotImplemented for a whole call.
	NotServed func(what string) Reply
}

// LastValue returns the value of a query parameter that cannot be repeated.
func (c *Call) LastValue(key string) string {
	if values := c.Query[key]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// PageURL returns the URL of this call with other paging parameters.
func (c *Call) PageURL(edit func(url.Values)) string {
	query := CloneQuery(c.Query)
	edit(query)
	return c.Base + c.Path + "?" + query.Encode()
}

// CloneQuery returns a deep copy of a query.
func CloneQuery(query url.Values) url.Values {
	clone := make(url.Values, len(query))
	for key, values := range query {
		clone[key] = slices.Clone(values)
	}
	return clone
}
