package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/regionstack/regionstack/openstacktest"
)

// readSecret makes a Secret's data of the user's clouds.yaml and a CA file.
func readSecret(caPath string) (data map[string][]byte, err error) {
	paths := []string{os.Getenv("OS_CLIENT_CONFIG_FILE")}
	if paths[0] == "" {
		paths = []string{"clouds.yaml", filepath.Join(os.Getenv("HOME"), ".config/openstack/clouds.yaml"), "/etc/openstack/clouds.yaml"}
	}
	data = map[string][]byte{}
	for _, path := range paths {
		if data["clouds.yaml"], err = os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if err != nil {
		return nil, fmt.Errorf("set OS_CLIENT_CONFIG_FILE to a clouds.yaml: %w", err)
	}
	if caPath != "" {
		data["cacert"], err = os.ReadFile(caPath)
	}
	return data, err
}

// aimAtFake fills in what a machine needs to boot in a region of the fake.
func aimAtFake(m *machine, cloud *openstacktest.Cloud, region string) {
	r := cloud.Region(region)
	m.cluster.identity.cloudName = region
	m.cluster.identity.secret = map[string][]byte{"clouds.yaml": cloud.CloudsYAML()}
	m.image, m.flavor = r.AddImage(openstacktest.Image{Name: "node"}).ID, r.FlavorID("m1.small")
}
