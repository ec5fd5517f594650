package servergroups

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/gophercloud/gophercloud/v2"

	"github.com/regionstack/regionstack/internal/openstack/rest"
	"github.com/regionstack/regionstack/internal/transport"
)

const (
	collection    = "os-server-groups"
	versionHeader = "X-OpenStack-Nova-API-Version"
)

// The minor parts of the microversions that matter.
const (
	base      = 1
	withSoft  = 15
	withRules = 64 // "policy" and "rules" replace "policies"
)

// nova is a copy of the caller's client, at a microversion of our choice.
type nova struct {
	client *gophercloud.ServiceClient
	minor  int
}

func at(compute *gophercloud.ServiceClient, minor int) (nova, error) {
	if compute == nil || compute.ProviderClient == nil {
		return nova{}, fmt.Errorf("%w: the compute client is nil, or has no ProviderClient", ErrInvalid)
	}
	client := *compute
	client.Type = "compute"
	client.Microversion = "2." + strconv.Itoa(minor)
	client.MoreHeaders = maps.Clone(compute.MoreHeaders)
	maps.DeleteFunc(client.MoreHeaders, func(name, _ string) bool {
		return strings.EqualFold(name, versionHeader) || strings.EqualFold(name, "OpenStack-API-Version")
	})
	return nova{&client, minor}, nil
}

// connect asks for the latest microversion, and reads in the reply which that
// is. The version document would not do: its URL has to be guessed from an
// endpoint that ends in a project ID.
func connect(ctx context.Context, compute *gophercloud.ServiceClient) (nova, error) {
	probe, err := at(compute, base)
	if err != nil {
		return nova{}, err
	}
	probe.client.Microversion = "latest"
	resp, err := probe.client.Get(transport.AsRead(ctx, time.Time{}), compute.ServiceURL(collection)+"?limit=1", nil, nil)
	if err != nil {
		// Not %w for a 404, which is about the path and must not pass for ErrNotFound.
		if err = rest.Explain(err); errors.Is(err, ErrNotFound) {
			err = errors.New(err.Error())
		}
		return nova{}, err
	}
	// An endpoint of API v2.0 names no version, and behaves as 2.1.
	newest, _ := strconv.Atoi(strings.TrimPrefix(resp.Header.Get(versionHeader), "2."))
	return at(compute, min(max(newest, base), withRules))
}

// wireGroup has the fields of every microversion.
type wireGroup struct {
	ID       string   `json:"id,omitempty"`
	Name     string   `json:"name"`
	Policies []Policy `json:"policies,omitempty"`
	Policy   Policy   `json:"policy,omitempty"`
	Rules    rules    `json:"rules,omitzero"`
	Members  []string `json:"members,omitempty"`
}

type rules struct {
	MaxServerPerHost int `json:"max_server_per_host"`
}

func (w wireGroup) group() (Group, error) {
	if len(w.Policies) > 0 {
		w.Policy = w.Policies[0]
	}
	if !isID(w.ID) || w.Members == nil {
		return Group{}, fmt.Errorf("the reply from /%s holds a group without its ID or members", collection)
	}
	spec := specNamed(w.Name)
	spec.MaxServersPerHost = w.Rules.MaxServerPerHost
	spec = spec.normal()
	spec.Policy = w.Policy // Very old groups may have none, which is not our default.
	return Group{ID: w.ID, Spec: spec, Members: w.Members}, nil
}

func isID(id string) bool { return len(id) == len(uuid.Nil.String()) && uuid.Validate(id) == nil }

func (n nova) get(ctx context.Context, id string) (Group, error) {
	w, err := rest.Get[wireGroup](ctx, n.client, "server_group", collection, id)
	if err != nil {
		return Group{}, err
	}
	return w.group()
}

func (n nova) create(ctx context.Context, spec Spec) (Group, error) {
	needs := base
	if spec.MaxServersPerHost > 0 {
		needs = withRules
	} else if spec.Policy == SoftAntiAffinity || spec.Policy == SoftAffinity {
		needs = withSoft
	}
	if n.minor < needs {
		return Group{}, fmt.Errorf("%w: %s needs compute microversion 2.%d, and %s stops at 2.%d: ask for plain %s or %s, or use a newer endpoint",
			ErrUnsupported, spec.placement(), needs, n.client.Endpoint, n.minor, AntiAffinity, Affinity)
	}
	body := wireGroup{Name: spec.novaName(), Policy: spec.Policy, Rules: rules{spec.MaxServersPerHost}}
	if n.minor < withRules {
		body = wireGroup{Name: spec.novaName(), Policies: []Policy{spec.Policy}}
	}
	made, err := rest.Post[wireGroup](ctx, n.client, "server_group", body, collection)
	if err = rest.Classify(err); errors.Is(err, ErrQuota) {
		return Group{}, fmt.Errorf("%w; delete a group that is not needed, or have the project's server_groups quota raised", err)
	}
	if err != nil {
		return Group{}, err
	}
	return made.group()
}

var errShifted = errors.New("the list of server groups kept changing while it was read; try again")

func (n nova) list(ctx context.Context) (groups []Group, err error) {
	for range 3 {
		if groups, err = n.listOnce(transport.AsOneRead(ctx)); !errors.Is(err, errShifted) {
			break
		}
	}
	return groups, err
}

// listOnce pages by offset, and only a page with nothing new tells the end. A
// deletion between two pages would hide a group, and Ensure would make its twin.
// So each page starts with the last group of the one before, if it has room.
func (n nova) listOnce(ctx context.Context) ([]Group, error) {
	var all []Group
	for overlap := 0; ; {
		offset := url.Values{"offset": {strconv.Itoa(len(all) - overlap)}}
		page, err := rest.List[wireGroup](ctx, n.client, "server_groups", offset, collection)
		switch {
		case err != nil:
			return nil, err
		case overlap > 0 && (len(page) == 0 || page[0].ID != all[len(all)-1].ID):
			return nil, errShifted
		case len(page) == overlap:
			return all, nil
		}
		for _, w := range page[overlap:] {
			group, err := w.group()
			if err != nil {
				return nil, err
			}
			if slices.ContainsFunc(all, func(g Group) bool { return g.ID == group.ID }) {
				return nil, errShifted
			}
			all = append(all, group)
		}
		overlap = min(1, len(page)-1)
	}
}
