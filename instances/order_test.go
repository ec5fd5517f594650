package instances_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/instances"
	"github.com/regionstack/regionstack/regions"
)

// backwards is a Neutron that lists ports in the opposite order.
type backwards struct{ http.RoundTripper }

func (b backwards) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := b.RoundTripper.RoundTrip(req)
	if err != nil || !strings.HasSuffix(req.URL.Path, "/ports") {
		return resp, err
	}
	var lists map[string][]json.RawMessage
	if err := errors.Join(json.NewDecoder(resp.Body).Decode(&lists), resp.Body.Close()); err != nil {
		return nil, err
	}
	slices.Reverse(lists["ports"])
	body, err := json.Marshal(lists)
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, err
}

func TestAddressesIgnoreTheOrderOfNeutronsList(t *testing.T) {
	run(t, "two networks", oneRegion, func(w *world) {
		s := w.east.AddServer("a", func(s *server) {
			s.Ports = []port{{ID: "port-1", FixedIPs: ips("10.1.0.5")}, {ID: "port-2", Network: "backup", FixedIPs: ips("10.2.0.5")}}
		})
		for _, neutron := range []http.RoundTripper{w.cloud.Transport(), backwards{w.cloud.Transport()}} {
			pool, err := regions.New(w.cloud.Config(), regions.Options{Transport: neutron})
			require.NoError(w, err)
			w.Instances = instances.New(pool, instances.Options{})
			assert.Equal(w, "InternalIP 10.1.0.5, InternalIP 10.2.0.5", w.addresses(s))
		}
	})
}
