package api

import (
	"encoding/json"
	"net/http"
	"strconv"
)

// Reply is the answer to a call. A function that may refuse a call returns the
// zero value if it does not.
type Reply struct {
	Status int
	// Body is nil, HTML, Verbatim, or something to encode as JSON.
	Body any
}

type (
	// Object is a JSON object.
	Object = map[string]any
	// HTML is the body of a reply in HTML.
	HTML string
	// Verbatim is the body of a reply that has set its own Content-Type.
	Verbatim []byte
)

// OK returns a reply with the status 200.
func OK(body Object) Reply { return Reply{http.StatusOK, body} }

// Link returns a link in the form that all services use.
func Link(rel, href string) Object { return Object{"rel": rel, "href": href} }

// IsError reports whether the reply refuses the call.
func (r Reply) IsError() bool { return r.Status >= http.StatusBadRequest }

// Encode returns the bytes of the body, and sets the headers that describe them.
func (r Reply) Encode(header http.Header) []byte {
	var data []byte
	switch body := r.Body.(type) {
	case nil:
	case Verbatim:
		data = body
	case HTML:
		header.Set("Content-Type", "text/html")
		data = []byte(body)
	default:
		header.Set("Content-Type", "application/json")
		data, _ = json.Marshal(body) // Handlers give plain data.
	}
	header.Set("Content-Length", strconv.Itoa(len(data)))
	return data
}
