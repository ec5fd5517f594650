package regions

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"github.com/regionstack/regionstack/config"
)

// catalogRefresh is how old a catalog must be before a missing endpoint renews it.
const catalogRefresh = 10 * time.Second

var versionSegment = regexp.MustCompile(`/v(\d+)(\.\d+)?(/|$)`)

// findEndpoint needs no discovery request, unlike gophercloud's own search.
func (r *Region) findEndpoint(ctx context.Context, tok *token, want gophercloud.EndpointOpts) (*url.URL, error) {
	kind, settings := want.Type, r.settings.Load()
	override := overrideFor(settings, kind, want.Version)
	if override.URL != "" {
		return parseEndpoint(kind, strings.NewReplacer("%(project_id)s", tok.project, "%(tenant_id)s", tok.project).Replace(override.URL))
	}
	offered, others := endpointsOf(tok, settings, want)
	region := cmp.Or(want.Region, override.KeystoneRegion, settings.KeystoneRegion)
	isChosen := region == ""
	var novas []string
	if isChosen {
		novas = novaRegions(tok, settings)
		var err error
		if region, err = r.chooseRegion(ctx, novas); err != nil {
			return nil, err
		}
	}
	at := slices.IndexFunc(offered, func(e tokens.Endpoint) bool { return region == regionOf(e) || region != "" && region == e.Region })
	if at < 0 && isChosen {
		// A region without a Nova is no other site. It holds services that the sites share.
		at = slices.IndexFunc(offered, func(e tokens.Endpoint) bool { return !slices.Contains(novas, regionOf(e)) })
	}
	if at >= 0 {
		return parseEndpoint(kind, offered[at].URL)
	}
	if len(others) == 0 {
		return nil, fmt.Errorf("%w: the catalog has no %s service", ErrNoEndpoint, kind)
	}
	slices.Sort(others)
	return nil, fmt.Errorf("%w: the catalog has no %s %s endpoint in %q, only %s: check region and os-endpoint-type",
		ErrNoEndpoint, interfaceFor(settings, want), kind, region, strings.Join(others, ", "))
}

// endpointsOf returns a service's endpoints that have the wanted interface, and a description of all that it has.
func endpointsOf(tok *token, settings *config.Region, want gophercloud.EndpointOpts) (offered []tokens.Endpoint, all []string) {
	kind, iface := want.Type, interfaceFor(settings, want)
	want.ApplyDefaults(kind)
	for _, entry := range entriesFor(tok.catalog, kind, want) {
		for _, e := range entry.Endpoints {
			if !mayServe(e.URL, want.Version) {
				continue
			}
			all = append(all, e.Interface+" in "+regionOf(e))
			if e.Interface == iface {
				offered = append(offered, e)
			}
		}
	}
	return offered, all
}

func interfaceFor(settings *config.Region, want gophercloud.EndpointOpts) string {
	override := overrideFor(settings, want.Type, want.Version)
	return string(cmp.Or(config.Interface(want.Availability), override.Interface, settings.Interface, config.InterfacePublic))
}

func regionOf(e tokens.Endpoint) string { return cmp.Or(e.RegionID, e.Region) }

// overrideFor also looks under the type's aliases: clouds.yaml has block-storage
// where catalogs and callers say volumev3.
func overrideFor(settings *config.Region, kind string, major int) config.Endpoint {
	var known gophercloud.EndpointOpts
	known.ApplyDefaults(kind)
	for _, name := range append([]string{kind}, known.Types()...) {
		if override, ok := settings.Endpoints[name]; ok && (name == kind || mayServe(override.URL, major)) {
			return override
		}
	}
	return config.Endpoint{}
}

// entriesFor puts the type that was asked for first, and then its aliases from
// the newest down: a catalog may have volumev2 before volumev3.
func entriesFor(catalog []tokens.CatalogEntry, kind string, want gophercloud.EndpointOpts) []tokens.CatalogEntry {
	entries := slices.DeleteFunc(slices.Clone(catalog), func(e tokens.CatalogEntry) bool {
		return !slices.Contains(want.Types(), e.Type) || want.Name != "" && want.Name != e.Name
	})
	rank := func(e tokens.CatalogEntry) int { return slices.Index([]string{want.Type, kind}, e.Type) }
	slices.SortStableFunc(entries, func(a, b tokens.CatalogEntry) int {
		return cmp.Or(rank(b)-rank(a), strings.Compare(b.Type, a.Type))
	})
	return entries
}

// mayServe is false for an endpoint that names another major version. Zero means any.
func mayServe(endpoint string, major int) bool {
	u, err := url.Parse(endpoint)
	if err != nil || major == 0 {
		return true
	}
	named := versionSegment.FindAllStringSubmatch(u.Path, -1)
	return named == nil || named[len(named)-1][1] == strconv.Itoa(major)
}

func parseEndpoint(kind, address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return nil, fmt.Errorf("the %s endpoint %q is not a URL", kind, address)
	}
	return u, nil
}

// rootOf returns the endpoint without its version and what follows that.
func rootOf(endpoint *url.URL) *url.URL {
	path := endpoint.Path
	if at := versionSegment.FindAllStringIndex(path, -1); at != nil {
		path = path[:at[len(at)-1][0]]
	}
	return &url.URL{Scheme: endpoint.Scheme, Host: endpoint.Host, Path: strings.TrimSuffix(path, "/") + "/"}
}

// versioned adds the version that catalogs commonly leave out. The endpoint ends in a slash.
func versioned(kind, endpoint string) string {
	if u, err := url.Parse(endpoint); err != nil || versionSegment.MatchString(u.Path) {
		return endpoint
	}
	switch kind {
	case "compute":
		return endpoint + "v2.1/"
	case "network", "load-balancer":
		return endpoint + "v2.0/"
	case "key-manager":
		return endpoint + "v1/"
	case "image", "dns":
		return endpoint + "v2/"
	case "identity":
		return endpoint + "v3/"
	}
	return endpoint
}

// identityURL returns Keystone's v3 API for an auth-url that has been validated.
func identityURL(authURL string) *url.URL {
	u, _ := url.Parse(authURL)
	return rootOf(u).JoinPath("v3/")
}
