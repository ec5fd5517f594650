// Package rest makes typed OpenStack calls through gophercloud, and adds the
// checks on which our safety rests: IDs and filters cannot change what is
// asked, a reply must hold what was asked for, and only the service itself can
// say that something does not exist.
package rest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/regionstack/regionstack/internal/transport"
)

// maxItems ends a list that never does.
const maxItems = 100_000

// Get reads the object under key at path. A 404 of the service's own is ErrNotFound.
func Get[T any](ctx context.Context, c *gophercloud.ServiceClient, key string, path ...string) (T, error) {
	reply, err := get(transport.AsRead(ctx, time.Time{}), c, nil, path)
	if err != nil {
		var zero T
		return zero, Explain(err)
	}
	return member[T](reply, key, path)
}

// Find returns a list that its filters keep short. All its pages together have
// the timeout of a single read.
func Find[T any](ctx context.Context, c *gophercloud.ServiceClient, key string, filters url.Values, path ...string) ([]T, error) {
	return List[T](transport.AsOneRead(ctx), c, key, filters, path...)
}

// List returns every page of the list under key at path.
func List[T any](ctx context.Context, c *gophercloud.ServiceClient, key string, filters url.Values, path ...string) ([]T, error) {
	var all []T
	for page, err := range Pages[T](ctx, c, key, filters, path...) {
		if err != nil {
			return nil, err
		}
		all = append(all, page...)
	}
	return all, nil
}

// Pages yields the pages of a list, or an error last. That is never ErrNotFound.
func Pages[T any](ctx context.Context, c *gophercloud.ServiceClient, key string, filters url.Values, path ...string) iter.Seq2[[]T, error] {
	return func(yield func([]T, error) bool) {
		query := url.Values{}
		maps.Copy(query, filters)
		seen, items := map[string]bool{}, 0
		for {
			page, marker, err := getPage[T](ctx, c, key, query, path)
			items += len(page)
			if err == nil && (seen[marker] || items > maxItems) {
				err = fmt.Errorf("GET /%s: the pages of the list do not end", strings.Join(path, "/"))
			}
			if !yield(page, err) || err != nil || marker == "" {
				return
			}
			seen[marker] = true
			query.Set("marker", marker)
		}
	}
}

// getPage takes only the marker from the next link: Octavia's drops the
// filters, and behind a proxy any may name the wrong host.
func getPage[T any](ctx context.Context, c *gophercloud.ServiceClient, key string, query url.Values, path []string) (page []T, marker string, err error) {
	reply, err := get(ctx, c, query, path)
	if err != nil {
		err = Explain(err)
		if e, ok := errors.AsType[*Error](err); ok {
			e.gone = false // Neutron's 404 for a list is about the marker.
		}
		return nil, "", err
	}
	page, err = member[[]T](reply, key, path)
	if err != nil || len(page) == 0 || reply[key+"_links"] == nil {
		return page, "", err
	}
	links, err := member[[]gophercloud.Link](reply, key+"_links", path)
	for _, link := range links {
		if link.Rel == "next" {
			next, err := url.Parse(link.Href)
			if err != nil || next.Query().Get("marker") == "" {
				return nil, "", fmt.Errorf("GET /%s: the link to the next page has no marker", strings.Join(path, "/"))
			}
			return page, next.Query().Get("marker"), nil
		}
	}
	return page, "", err
}

type envelope map[string]json.RawMessage

func get(ctx context.Context, c *gophercloud.ServiceClient, query url.Values, path []string) (envelope, error) {
	target, err := URL(c, query, path...)
	if err != nil {
		return nil, err
	}
	var reply envelope
	_, err = c.Get(ctx, target, &reply, nil) //nolint:bodyclose // gophercloud closes it
	return reply, err
}

func member[T any](reply envelope, key string, path []string) (T, error) {
	var value T
	raw := reply[key]
	if raw == nil || string(raw) == "null" && !strings.HasSuffix(key, "_links") {
		return value, fmt.Errorf("the reply from /%s %w %q", strings.Join(path, "/"), ErrLacksKey, key)
	}
	if err := json.Unmarshal(raw, &value); err != nil {
		return value, fmt.Errorf("the %q in the reply from /%s: %w", key, strings.Join(path, "/"), err)
	}
	return value, nil
}

// URL returns the address of path. It refuses an empty segment or filter, since
// either would widen the request to things that were not meant.
func URL(c *gophercloud.ServiceClient, query url.Values, path ...string) (string, error) {
	escaped := make([]string, len(path))
	for i, segment := range path {
		if strings.Trim(segment, ".") == "" || strings.Contains(segment, "/") {
			return "", fmt.Errorf("%q is not an ID, in /%s", segment, strings.Join(path, "/"))
		}
		escaped[i] = url.PathEscape(segment)
	}
	for name, values := range query {
		if len(values) == 0 || slices.Contains(values, "") {
			return "", fmt.Errorf("the filter %s of /%s is empty", name, strings.Join(path, "/"))
		}
	}
	target := c.ServiceURL(escaped...)
	if len(query) > 0 {
		target += "?" + query.Encode()
	}
	return target, nil
}
