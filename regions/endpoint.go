package regions

import (
	"cmp"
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
func (r *Region) findEndpoint(tok *token, want gophercloud.EndpointOpts) (*url.URL, error) {
	kind, settings := want.Type, r.settings.Load()
	override := overrideFor(settings, kind, want.Version)
	if override.URL != "" {
		return parseEndpoint(kind, strings.NewReplacer("%(project_id)s", tok.project, "%(tenant_id)s", tok.project).Replace(override.URL))
	}
	region := cmp.Or(want.Region, override.KeystoneRegion, settings.KeystoneRegion)
	iface := string(cmp.Or(config.Interface(want.Availability), override.Interface, settings.Interface, config.InterfacePublic))
	want.ApplyDefaults(kind)

	var others []string
	for _, entry := range entriesFor(tok.catalog, kind, want) {
		for _, e := range entry.Endpoints {
			if !mayServe(e.URL, want.Version) {
				continue
			}
			in := cmp.Or(e.RegionID, e.Region)
			if e.Interface == iface && region == "" {
				region = r.settle(kind, in)
			}
			if e.Interface == iface && (region == in || region != "" && region == e.Region) {
				return parseEndpoint(kind, e.URL)
			}
			others = append(others, e.Interface+" in "+in)
		}
	}
	if len(others) == 0 {
		return nil, fmt.Errorf("%w: the catalog has no %s service", ErrNoEndpoint, kind)
	}
	slices.Sort(others)
	return nil, fmt.Errorf("%w: the catalog has no %s %s endpoint in %q, only %s: check region and os-endpoint-type",
		ErrNoEndpoint, iface, kind, region, strings.Join(others, ", "))
}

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

// settle returns the Keystone region of a service for which the config names
// none: the first one offered. A later catalog may begin with another region,
// and to that one every server looks deleted.
func (r *Region) settle(kind, offered string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, ok := r.settled[kind]; !ok {
		r.settled[kind] = offered
	}
	return r.settled[kind]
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
