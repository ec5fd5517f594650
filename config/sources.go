package config

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/gophercloud/utils/v2/openstack/clientconfig"
)

// FromSecret reads the data of an identity Secret of Cluster API Provider
// OpenStack: the key clouds.yaml, and the CA in the key cacert, which wins over
// opts.CAPEM unless it is blank. Pass identityRef's cloudName in opts.Clouds, and
// its region, which the entry need not list, in opts.Region.
//
// It opens no file: paths in the YAML are ignored, and so is opts.Environ.
func FromSecret(data map[string][]byte, opts Options) (*Config, error) {
	const key = "clouds.yaml"
	if _, ok := data[key]; !ok {
		return nil, fmt.Errorf("the Secret has no key %s; add it, with the entry of the cloud", key)
	}
	if ca := string(data["cacert"]); strings.TrimSpace(ca) != "" {
		opts.CAPEM = ca
	}
	opts.Environ = nil
	l := &loader{opts: opts, secret: data, anyRegion: true}
	return l.finish(key, l.fromClouds(l.findClouds(place{}, key, "")))
}

// FromCloud reads an entry of clouds.yaml that is decoded already, as Cluster
// API Provider OpenStack holds one. opts.Region need not be among its regions,
// and opts.Clouds is not used. That type has no fields for OpenID Connect, so such a login needs [FromSecret].
//
// A field that names a file is an error, unless opts has AllowFiles or an Environ.
func FromCloud(cloud clientconfig.Cloud, opts Options) (*Config, error) {
	const name = "cloud"
	if isOIDC(AuthMethod(cloud.AuthType)) {
		return nil, fmt.Errorf("%s: auth_type: a clientconfig.Cloud has dropped the keys that %s needs; "+
			"pass the YAML itself to FromSecret or Parse", name, cloud.AuthType)
	}
	data, err := json.Marshal(cloud)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	l := loaderOfText(opts)
	l.anyRegion = true
	root, ok := l.readYAML(name, data)
	if !ok {
		return l.finish(name, nil)
	}
	root.line = 0
	c := &clouds{loader: l, name: name, plain: map[string]setting{name: root}}
	return l.finish(name, l.fromEntries(c.merge(name)))
}
