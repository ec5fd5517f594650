package openstacktest_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/regionstack/regionstack/openstacktest"
)

// What the services answer is tested in internal/rigs/conformance, against real ones too.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// client is logged in to one region.
type client struct {
	t         testing.TB
	transport http.RoundTripper
	region    *openstacktest.Region
	token     string
}

type answer struct {
	status int
	header http.Header
	body   string
}

func connect(t testing.TB, cloud *openstacktest.Cloud, region string) *client {
	t.Helper()
	c := &client{t: t, transport: cloud.Transport(), region: cloud.Region(region)}
	a, err := c.login()
	require.NoError(t, err)
	require.Equal(t, http.StatusCreated, a.status)
	c.token = a.header.Get("X-Subject-Token")
	return c
}

func inMemory(t testing.TB, opts openstacktest.Options) (*openstacktest.Cloud, *client) {
	opts.InMemory = true
	cloud := openstacktest.NewWithOptions(t, opts)
	return cloud, connect(t, cloud, cloud.Config().Regions[0].Name())
}

func (c *client) login() (answer, error) {
	auth := c.region.Auth(openstacktest.AuthApplicationCredential)
	return c.do(c.t.Context(), http.MethodPost, auth.URL+"/auth/tokens", fmt.Sprintf(
		`{"auth":{"identity":{"methods":["application_credential"],"application_credential":{"id":%q,"secret":%q}}}}`,
		auth.ApplicationCredentialID, string(auth.ApplicationCredentialSecret)))
}

func (c *client) do(ctx context.Context, method, url, body string, headers ...string) (answer, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	req.Header.Set("X-Auth-Token", c.token)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Close = true // On a used connection, net/http would repeat a GET that gets no answer.
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, resp.Header, string(data)}, err
}

func (c *client) get(service openstacktest.Service, path string, headers ...string) (answer, error) {
	return c.do(c.t.Context(), http.MethodGet, c.region.URL(service)+path, "", headers...)
}

// status is zero if there is no whole answer.
func (c *client) status(service openstacktest.Service, path string, headers ...string) int {
	a, err := c.get(service, path, headers...)
	if err != nil {
		return 0
	}
	return a.status
}

func (c *client) read(service openstacktest.Service, path string, into any) {
	c.t.Helper()
	a, err := c.get(service, path)
	require.NoError(c.t, err)
	require.Equal(c.t, http.StatusOK, a.status, a.body)
	require.NoError(c.t, json.Unmarshal([]byte(a.body), into))
}

// panicOf returns the text of the panic that f ends in, or "<nil>".
func panicOf(f func()) (text string) {
	defer func() { text = fmt.Sprint(recover()) }()
	f()
	return ""
}

const (
	identity = openstacktest.Identity
	compute  = openstacktest.Compute
	network  = openstacktest.Networking
)
