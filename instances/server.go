package instances

import (
	"context"
	"encoding/json"
	"net/url"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/regionstack/regionstack/internal/openstack/nova"
	"github.com/regionstack/regionstack/internal/openstack/rest"
)

const (
	active   = "ACTIVE"
	floating = "floating"
)

// server holds the fields of a Nova server that this package uses.
type server struct {
	nova.State
	ID         string `json:"id"`
	Name       string `json:"name"`
	Zone       string `json:"OS-EXT-AZ:availability_zone"`
	AccessIPv4 string `json:"accessIPv4"`
	AccessIPv6 string `json:"accessIPv6"`
	// Flavor has only a name from flavorNameVersion on, and only an ID in older microversions.
	Flavor struct {
		ID   string `json:"id"`
		Name string `json:"original_name"`
	} `json:"flavor"`
	Hostname  hostname                 `json:"metadata"`
	Addresses map[string][]novaAddress `json:"addresses"`
}

// hostname is the value of the key "hostname" in a server's metadata. The other
// keys are dropped, since they may be large.
type hostname string

func (h *hostname) UnmarshalJSON(data []byte) error {
	var metadata map[string]string
	err := json.Unmarshal(data, &metadata)
	*h = hostname(metadata["hostname"])
	return err
}

type novaAddress struct {
	Addr string `json:"addr"`
	Type string `json:"OS-EXT-IPS:type"`
}

func getServer(ctx context.Context, compute *gophercloud.ServiceClient, id string) (*server, error) {
	return rest.GetServer(ctx, compute, id, func(s *server) string { return s.ID })
}

// findNamed returns the one server that fits a Node's name.
func findNamed(ctx context.Context, compute *gophercloud.ServiceClient, nodeName string) (*server, error) {
	list, err := rest.Find[server](ctx, compute, "servers", url.Values{"name": {namePattern(nodeName)}}, "servers", "detail")
	if err != nil {
		return nil, err
	}
	return pickByName(nodeName, list)
}
