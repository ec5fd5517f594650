package openstacktest

import (
	"fmt"

	"go.yaml.in/yaml/v3"
)

// cloudsEntry is one cloud of a clouds.yaml.
type cloudsEntry struct {
	Auth struct {
		URL               string `yaml:"auth_url"`
		Username          string `yaml:"username"`
		UserDomainName    string `yaml:"user_domain_name"`
		Password          string `yaml:"password"`
		ProjectName       string `yaml:"project_name"`
		ProjectDomainName string `yaml:"project_domain_name"`
	} `yaml:"auth"`
	Region   string `yaml:"region_name"`
	CAFile   string `yaml:"cacert,omitempty"`
	CertFile string `yaml:"cert,omitempty"`
	KeyFile  string `yaml:"key,omitempty"`
}

// CloudsYAML returns a clouds.yaml with the logins of Config. Each region is a cloud of its own name.
//
// With Options.TLS, the keys cacert, cert and key name files that last until Close.
// A Secret that needs the CA as text finds it in the TLS.CAPEM of Config's regions.
func (c *Cloud) CloudsYAML() []byte {
	data, err := c.marshalCloudsYAML()
	if err != nil {
		panic(fmt.Sprintf("openstacktest: make a clouds.yaml: %v", err))
	}
	return data
}

func (c *Cloud) marshalCloudsYAML() (data []byte, err error) {
	var caFile string
	settings := c.wire.clientSettings
	if settings.CAPEM != "" {
		if caFile, err = c.wire.saveFile("ca.crt", []byte(settings.CAPEM)); err != nil {
			return nil, err
		}
	}
	clouds := map[string]cloudsEntry{}
	for _, r := range c.regions {
		auth := r.Auth(AuthPassword)
		entry := cloudsEntry{Region: r.opts.KeystoneRegion, CAFile: caFile, CertFile: settings.CertFile, KeyFile: settings.KeyFile}
		entry.Auth.URL = auth.URL
		entry.Auth.Username, entry.Auth.UserDomainName = auth.Username, auth.UserDomainName
		entry.Auth.Password = string(auth.Password)
		entry.Auth.ProjectName, entry.Auth.ProjectDomainName = auth.ProjectName, auth.ProjectDomainName
		clouds[r.opts.Name] = entry
	}
	return yaml.Marshal(map[string]map[string]cloudsEntry{"clouds": clouds})
}
