package rest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
)

// Post creates body under key at path, and returns what was made.
func Post[T, Body any](ctx context.Context, c *gophercloud.ServiceClient, key string, body Body, path ...string) (T, error) {
	var reply envelope
	err := write(ctx, c, http.MethodPost, nil, path, gophercloud.RequestOpts{JSONBody: map[string]Body{key: body}, JSONResponse: &reply})
	if err != nil {
		var zero T
		return zero, err
	}
	return member[T](reply, key, path)
}

// Put sends body under key to path.
func Put[Body any](ctx context.Context, c *gophercloud.ServiceClient, key string, body Body, path ...string) error {
	return PutWith(ctx, c, nil, key, body, path...)
}

// PutWith is Put with a query.
func PutWith[Body any](ctx context.Context, c *gophercloud.ServiceClient, query url.Values, key string, body Body, path ...string) error {
	return write(ctx, c, http.MethodPut, query, path, gophercloud.RequestOpts{JSONBody: map[string]Body{key: body}})
}

// PutEmpty sends a PUT without a body.
func PutEmpty(ctx context.Context, c *gophercloud.ServiceClient, path ...string) error {
	return write(ctx, c, http.MethodPut, nil, path, gophercloud.RequestOpts{})
}

// PutIf is Put on the condition that Neutron's revision, if there is one, is
// still current. If it is not, the status is 412. It returns what the reply has under key.
func PutIf[T, Body any](ctx context.Context, c *gophercloud.ServiceClient, revision *int, key string, body Body, path ...string) (T, error) {
	var reply envelope
	opts := gophercloud.RequestOpts{JSONBody: map[string]Body{key: body}, JSONResponse: &reply}
	if revision != nil {
		opts.MoreHeaders = map[string]string{"If-Match": "revision_number=" + strconv.Itoa(*revision)}
	}
	if err := write(ctx, c, http.MethodPut, nil, path, opts); err != nil {
		var zero T
		return zero, err
	}
	return member[T](reply, key, path)
}

// Delete removes what is at path. It succeeds if the service says that there is no such thing.
func Delete(ctx context.Context, c *gophercloud.ServiceClient, query url.Values, path ...string) error {
	if err := write(ctx, c, http.MethodDelete, query, path, gophercloud.RequestOpts{}); !errors.Is(err, ErrNotFound) {
		return err
	}
	return nil
}

// Refused reports whether a request certainly had no effect, and failed for a
// reason of its own. After any other error, a write may have happened.
func Refused(err error) bool {
	switch Status(err) {
	case http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound, http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusNotImplemented:
		return true
	}
	return false
}

func write(ctx context.Context, c *gophercloud.ServiceClient, method string, query url.Values, path []string, opts gophercloud.RequestOpts) error {
	target, err := URL(c, query, path...)
	if err != nil {
		return err
	}
	opts.OkCodes = []int{http.StatusOK, http.StatusCreated, http.StatusAccepted, http.StatusNoContent}
	resp, err := c.Request(ctx, method, target, &opts) //nolint:bodyclose // gophercloud closes it
	// Go follows a 301, 302 or 303 with a GET, whose answer says nothing about the write.
	if resp != nil && resp.Request != nil && resp.Request.Method != method {
		return fmt.Errorf("%s /%s: a redirect turned it into a %s: check the endpoint and its proxy",
			method, strings.Join(path, "/"), resp.Request.Method)
	}
	return Explain(err)
}
