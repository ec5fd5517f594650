package rest

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/regionstack/regionstack/internal/errkind"
)

// The kinds that Classify finds. Packages regions and servergroups export and describe them.
var (
	ErrQuota          = errors.New("a quota of the project is used up")
	ErrGroupFull      = errors.New("the server group may have no more members")
	ErrNoCapacity     = errors.New("the region has no capacity left")
	ErrOutcomeUnknown = errors.New("the write may or may not have happened")
)

// OpenStack has no code for these failures, so only its messages tell them. All are in lower case.
var phrases = []struct {
	text string
	kind error
}{
	{"quota exceeded", ErrQuota},                   // Nova, Neutron and Neutron-LBaaS
	{"maximum number of ports exceeded", ErrQuota}, // Nova, for Neutron's quota
	{"is over a limit", ErrQuota},                  // Nova with unified limits
	{"quota has been met", ErrQuota},               // Octavia
	{"volumelimitexceeded", ErrQuota},              // Cinder
	{"exceedsavailablequota", ErrQuota},            // Cinder
	{"too many servers in group", ErrGroupFull},

	{"no valid host", ErrNoCapacity},
	{"exhausted all hosts", ErrNoCapacity},
	{"no more ip addresses available", ErrNoCapacity},
	{"no fixed ip addresses available", ErrNoCapacity},
	{"unable to find any ip address", ErrNoCapacity},
	{"no tenant network is available", ErrNoCapacity},
	{"no project network is available", ErrNoCapacity},
}

// Classify returns err, which then also matches the kinds that fit it. err may be nil.
func Classify(err error) error {
	if err == nil {
		return nil
	}
	// In gophercloud's older versions, the error after a second login does not wrap its cause.
	cause := err
	if again, ok := errors.AsType[*gophercloud.ErrErrorAfterReauthentication](err); ok {
		cause = again.ErrOriginal
	}
	var kinds []error
	// A 404 or a 400 can quote a name that the user has chosen, but a 400 is also Neutron's answer for a full network.
	if reply, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](cause); ok && reply.Actual != http.StatusNotFound {
		kinds = KindsIn(string(reply.Body))
		if reply.Actual == http.StatusBadRequest {
			kinds = slices.DeleteFunc(kinds, func(kind error) bool { return !errors.Is(kind, ErrNoCapacity) })
		}
	}
	if len(kinds) == 0 && mayHaveWritten(cause) {
		kinds = []error{ErrOutcomeUnknown}
	}
	if len(kinds) == 0 {
		return err
	}
	return errkind.With(err, kinds...)
}

// KindsIn returns those that a message of OpenStack shows.
func KindsIn(message string) (kinds []error) {
	message = strings.ToLower(message)
	for _, phrase := range phrases {
		if strings.Contains(message, phrase.text) {
			kinds = append(kinds, phrase.kind)
		}
	}
	return kinds
}

func mayHaveWritten(err error) bool {
	if NeverArrived(err) {
		return false
	}
	if unanswered, ok := errors.AsType[*url.Error](err); ok {
		return isWrite(unanswered.Op)
	}
	if reply, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); ok {
		// A gateway can give any of these after it has passed the request on.
		return isWrite(reply.Method) && IsServerFailure(reply.Actual)
	}
	return isBrokenReply(err)
}

// NeverArrived reports whether a request has failed before its service could act on it.
func NeverArrived(err error) bool {
	connection, isOfConnection := errors.AsType[*net.OpError](err)
	couldNotConnect := isOfConnection && (connection.Op == "dial" || connection.Op == "proxyconnect")
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return errors.Is(err, errkind.ErrNotSent) || couldNotConnect || isUntrusted
}

// IsServerFailure is true for a 5xx. It is false for 501, which only says that the service lacks a feature.
func IsServerFailure(status int) bool {
	return status >= http.StatusInternalServerError && status != http.StatusNotImplemented
}

func isWrite(method string) bool {
	return slices.Contains([]string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}, strings.ToUpper(method))
}

// isBrokenReply reports whether gophercloud could not read a body. Its error then does not name the method.
func isBrokenReply(err error) bool {
	_, isOfConnection := errors.AsType[*net.OpError](err)
	_, isNotJSON := errors.AsType[*json.SyntaxError](err)
	wasInterrupted := errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
	return isOfConnection || isNotJSON || wasInterrupted || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
}
