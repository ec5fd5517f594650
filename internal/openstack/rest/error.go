package rest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
)

// ErrNotFound means that the service itself said that the thing does not exist.
var ErrNotFound = errors.New("not found")

// ErrLacksKey means that a reply has nothing, or null, under the key that was asked for.
var ErrLacksKey = errors.New("holds no")

// ErrAmbiguous means that a name belongs to more than one thing.
var ErrAmbiguous = errors.New("ambiguous")

// Error is a refusal by a service. Of the reply's body, it holds the service's
// own message only.
type Error struct {
	Method, URL string
	Status      int
	// Kind is Nova's or Neutron's name for the fault.
	Kind    string
	Message string

	gone bool
}

func (e *Error) Error() string {
	text := fmt.Sprintf("%s %s: %d %s", e.Method, e.URL, e.Status, http.StatusText(e.Status))
	if e.Message != "" {
		text += ": " + e.Message
	}
	return text
}

// Is makes the service's own 404 an ErrNotFound.
func (e *Error) Is(target error) bool { return e.gone && target == ErrNotFound }

// Unwrap returns gophercloud's error for the status, by which code for gophercloud decides whether to try again.
// It returns nil for a 404 that is not the service's own, since such code takes any 404 for "deleted".
func (e *Error) Unwrap() error {
	if e.Status == http.StatusNotFound && !e.gone {
		return nil
	}
	return gophercloud.ErrUnexpectedResponseCode{Method: e.Method, URL: e.URL, Actual: e.Status, Body: []byte(e.Message)}
}

// Status returns the HTTP status of an Error, and zero for any other error.
func Status(err error) int {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Status
	}
	return 0
}

// Explain turns gophercloud's error for a status into an Error, and returns any
// other as it is. It looks at err itself, never down the chain: a 404 there
// may be Keystone's.
func Explain(err error) error {
	if again, ok := err.(*gophercloud.ErrErrorAfterReauthentication); ok { //nolint:errorlint // see above
		err = again.ErrOriginal
	}
	refusal, ok := err.(gophercloud.ErrUnexpectedResponseCode) //nolint:errorlint // see above
	if !ok {
		return err
	}
	address, _, _ := strings.Cut(refusal.URL, "?")
	e := &Error{Method: refusal.Method, URL: address, Status: refusal.Actual}
	e.Kind, e.Message = readFault(refusal.Body)
	e.gone = e.Status == http.StatusNotFound && namesMissingResource(e.Kind, e.Message)
	const maxMessage = 400
	e.Message = strings.Join(strings.Fields(e.Message), " ")
	if len(e.Message) > maxMessage {
		e.Message = strings.ToValidUTF8(e.Message[:maxMessage], "") + "…"
	}
	return e
}

const octaviaFault = "faultstring"

// readFault understands {"faultstring": …} and {KIND: {"message": …, "type": …}}.
func readFault(body []byte) (kind, message string) {
	var reply envelope
	if json.Unmarshal(body, &reply) != nil {
		return "", ""
	}
	if json.Unmarshal(reply[octaviaFault], &message) == nil {
		return octaviaFault, message
	}
	for key, raw := range reply {
		var fault struct{ Type, Message string }
		if len(reply) == 1 && json.Unmarshal(raw, &fault) == nil {
			return cmp.Or(fault.Type, key), fault.Message
		}
	}
	return "", ""
}

// namesMissingResource tells "no such server" from "no such path".
func namesMissingResource(kind, message string) bool {
	if kind == octaviaFault {
		return strings.Contains(message, " not found")
	}
	return strings.HasSuffix(kind, "NotFound") && kind != "HTTPNotFound"
}
