package conformance_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest"
)

const (
	pageSize  = 2
	unknownID = "0e0e0e0e-0e0e-4e0e-8e0e-0e0e0e0e0e0e"

	accessIPv4 = "192.0.2.7"
	accessIPv6 = "2001:db8::7"
	storageV4  = "10.77.0.0/24"
	storageV6  = "fd00:77::/64"
)

// The names of the suite's servers, oldest first, after cloud.prefix.
const (
	plainName   = "node-1"   // on "private", with a floating IP, metadata and access addresses
	trunkName   = "Node-1"   // on a trunk's parent port on "storage", with a subport there
	stoppedName = "node-10"  // SHUTOFF, and of a flavor that was deleted
	oddName     = "a+b.c_d"  // on "storage"
	deletedName = "deleted"  // gone
	foreignName = "node-1-x" // in the other project
)

// cloud is a region that has been set up for the suite. Its project may hold
// the resources of others too.
type cloud struct {
	region, projectID string
	// prefix starts the name of each server, of the network "storage" and of the flavor "gone".
	prefix  string
	logins  map[openstacktest.AuthMode]config.Auth
	servers map[string]string // IDs by name

	zone, floatingIP, storageID, subportID, freePortID, goneFlavorID string

	deleteServer                func(id string)
	setPassword                 func(password string)
	revokeApplicationCredential func()
	limitRules                  func(quota int) (restore func())

	keystone, nova, neutron, token string // found by run
}

func run(t *testing.T, c *cloud) {
	c.keystone = strings.TrimSuffix(strings.TrimSuffix(c.logins[openstacktest.AuthPassword].URL, "/"), "/v3")
	login := c.login(t, c.logins[openstacktest.AuthPassword]).is(http.StatusCreated)
	c.token, c.nova, c.neutron = login.token(), c.endpoint(login, "compute", "public"), c.endpoint(login, "network", "public")
	require.Len(t, c.get(t, c.nova+"/servers").list("servers"), pageSize, "the lab must be started with LAB_PAGE_SIZE=2")

	for _, test := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"discovery", c.testDiscovery},
		{"catalog", c.testCatalog},
		{"logins", c.testLogins},
		{"refused logins", c.testRefusedLogins},
		{"tokens", c.testTokens},
		{"microversions", c.testMicroversions},
		{"server", c.testServer},
		{"missing servers", c.testMissingServers},
		{"server filters", c.testServerFilters},
		{"server pages", c.testServerPages},
		{"flavors", c.testFlavors},
		{"ports", c.testPorts},
		{"port filters", c.testPortFilters},
		{"port pages", c.testPortPages},
		{"networks", c.testNetworks},
		{"missing in Neutron", c.testMissingInNeutron},
		{"long requests", c.testLongRequests},
		// These change the cloud.
		{"Octavia", c.testOctavia},
		{"Neutron writes", c.testNeutronWrites},
		{"deletion", c.testDeletion},
		{"changed credentials", c.testChangedCredentials},
	} {
		t.Run(test.name, test.run)
	}
}

type object = map[string]any

type response struct {
	t      *testing.T
	about  string
	status int
	header http.Header
	raw    []byte
	body   any
}

// send makes one request. The headers are pairs of name and value.
func send(t *testing.T, method, url string, body any, headers ...string) *response {
	t.Helper()
	var data []byte
	if body != nil {
		var err error
		data, err = json.Marshal(body)
		require.NoError(t, err)
		headers = append(headers, "Content-Type", "application/json")
	}
	req, err := http.NewRequestWithContext(t.Context(), method, url, bytes.NewReader(data))
	require.NoError(t, err)
	req.Close = true // The lab's Keystone drops a connection after each reply, without saying so.
	req.Header.Set("Accept", "application/json")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := http.DefaultTransport.RoundTrip(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	r := &response{t: t, about: method + " " + url[:min(len(url), 200)], status: resp.StatusCode, header: resp.Header}
	r.raw, err = io.ReadAll(resp.Body)
	require.NoError(t, err)
	_ = json.Unmarshal(r.raw, &r.body) // Some bodies are not JSON.
	return r
}

func (c *cloud) get(t *testing.T, url string, headers ...string) *response {
	t.Helper()
	return send(t, http.MethodGet, url, nil, append([]string{"X-Auth-Token", c.token}, headers...)...)
}

func (c *cloud) compute(t *testing.T, microversion, path string) *response {
	t.Helper()
	return c.get(t, c.nova+path, "OpenStack-API-Version", "compute "+microversion)
}

// all follows the next links of a list, and returns the values at a path in each item.
func (c *cloud) all(t *testing.T, url, key, path string, headers ...string) []any {
	t.Helper()
	values := []any{}
	for url != "" {
		page := c.get(t, url, headers...).is(http.StatusOK)
		for _, item := range page.list(key) {
			values = append(values, at(item, path))
		}
		url = page.link(key, "next")
	}
	return values
}

func (c *cloud) ids(names ...string) []any {
	ids := []any{}
	for _, name := range names {
		ids = append(ids, c.servers[name])
	}
	return ids
}

// absent is what at returns for a path that leads nowhere. A JSON null is nil.
const absent = "(absent)"

// at walks a path of keys and indexes, such as "servers/0/id".
func at(value any, path string) any {
	for step := range strings.SplitSeq(path, "/") {
		found := false
		switch v := value.(type) {
		case object:
			value, found = v[step]
		case []any:
			if i, err := strconv.Atoi(step); err == nil && i < len(v) {
				value, found = v[i], true
			}
		}
		if !found {
			return absent
		}
	}
	return value
}

func (r *response) is(status int) *response {
	r.t.Helper()
	assert.Equal(r.t, status, r.status, "%s: %.300s", r.about, r.raw)
	return r
}

// has checks the value at a path, as JSON.
func (r *response) has(path string, want any) *response {
	r.t.Helper()
	wanted, _ := json.Marshal(want)
	got, _ := json.Marshal(at(r.body, path))
	assert.Equal(r.t, string(wanted), string(got), "%s in %s: %.300s", path, r.about, r.raw)
	return r
}

func (r *response) text(path string) string {
	text, _ := at(r.body, path).(string)
	return text
}

func (r *response) list(path string) []any {
	r.t.Helper()
	list, ok := at(r.body, path).([]any)
	assert.True(r.t, ok, "no list at %s in %s: %.300s", path, r.about, r.raw)
	return list
}

func (r *response) link(key, rel string) string {
	links, _ := at(r.body, key+"_links").([]any)
	for _, l := range links {
		if at(l, "rel") == rel {
			return at(l, "href").(string)
		}
	}
	return ""
}

func (r *response) token() string { return r.header.Get("X-Subject-Token") }
