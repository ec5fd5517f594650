package rest_test

import (
	"net/url"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/internal/rest"
)

func TestURLCannotBeWidened(t *testing.T) {
	c := &gophercloud.ServiceClient{Endpoint: "https://api.invalid/"}
	got, err := rest.URL(c, url.Values{"name": {"a&b=c"}}, "ports", "a?b#c")
	require.NoError(t, err)
	assert.Equal(t, "https://api.invalid/ports/a%3Fb%23c?name=a%26b%3Dc", got)

	for _, id := range []string{"", ".", "..", "a/b"} {
		_, err := rest.URL(c, nil, "ports", id)
		require.ErrorContains(t, err, "not an ID")
	}
	for _, values := range [][]string{nil, {""}, {"a", ""}} {
		_, err := rest.URL(c, url.Values{"device_id": values}, "ports")
		require.ErrorContains(t, err, "device_id")
	}
}
