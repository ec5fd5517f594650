package rest_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/internal/openstack/rest"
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

func TestARedirectedWriteCountsOnlyIfItKeepsItsMethod(t *testing.T) {
	for status, done := range map[int]bool{301: false, 302: false, 303: false, 307: true, 308: true} {
		t.Run(strconv.Itoa(status), func(t *testing.T) {
			mux := http.NewServeMux()
			mux.Handle("/floatingips/", http.RedirectHandler("/moved", status))
			mux.HandleFunc("/moved", func(http.ResponseWriter, *http.Request) {})
			proxy := httptest.NewServer(mux)
			defer proxy.Close()
			c := &gophercloud.ServiceClient{ProviderClient: &gophercloud.ProviderClient{HTTPClient: *proxy.Client()}, Endpoint: proxy.URL + "/"}

			for _, err := range []error{
				rest.Delete(t.Context(), c, nil, "floatingips", "a"),
				rest.Put(t.Context(), c, "floatingip", struct{}{}, "floatingips", "a"),
			} {
				if done {
					require.NoError(t, err)
				} else {
					require.ErrorContains(t, err, "redirect")
					assert.False(t, rest.Refused(err))
				}
			}
		})
	}
}
