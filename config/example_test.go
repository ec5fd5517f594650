package config_test

import (
	"fmt"
	"log"

	"github.com/regionstack/regionstack/config"
)

func ExampleParse() {
	cfg, err := config.Parse([]byte(`
[Global]
auth-url = https://keystone.example/v3
application-credential-id = 0a1b
application-credential-secret = "s3cret"
region = east
regions = west

[Global "edge"]
auth-url = https://edge.example/v3
application-credential-id = 2c3d
application-credential-secret = "0ther"
region = RegionOne

[Instances]
provider-id-format = regional

[LoadBalancer "edge"]
internal-lb = true
`), config.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, r := range cfg.Regions {
		fmt.Println(r.Name(), r.KeystoneRegion, r.Auth.URL, r.LoadBalancer.Internal)
	}
	// Output:
	// east east https://keystone.example/v3 false
	// west west https://keystone.example/v3 false
	// edge RegionOne https://edge.example/v3 true
}

func ExampleConfig_Validate() {
	cfg := config.Config{Regions: []config.Region{{
		KeystoneRegion: "east",
		Auth:           config.Auth{UserID: "0a1b"},
	}}}
	fmt.Println(cfg.Validate())
	// Output:
	// region "east": [Global] auth-url: is missing; set it to Keystone's URL, such as https://keystone.example/v3
	// region "east": [Global] password: is missing; set it to the user's password
}

// A platform such as Kubermatic turns its datacenter settings into cloud.conf,
// with use-octavia chosen for each region.
func ExampleConfig_MarshalCloudConf() {
	datacenters := []struct {
		AuthURL, Region, FloatingNetwork string
		UseOctavia                       *bool
	}{
		{"https://keystone.example/v3", "east", "7e57", new(true)},
		{"https://keystone.example/v3", "west", "3e57", new(false)},
	}

	cfg := config.Config{BlockStorage: map[string]string{"ignore-volume-az": "true"}}
	for _, dc := range datacenters {
		cfg.Regions = append(cfg.Regions, config.Region{
			KeystoneRegion: dc.Region,
			Auth:           config.Auth{URL: dc.AuthURL, ApplicationCredentialID: "0a1b", ApplicationCredentialSecret: `s3"cr#t`},
			Instances:      config.Instances{ProviderIDFormat: config.ProviderIDRegional},
			LoadBalancer: config.LoadBalancer{
				UseOctavia:           dc.UseOctavia,
				ManageSecurityGroups: true,
				Networks:             config.Networks{FloatingNetworkID: &dc.FloatingNetwork},
			},
		})
	}
	data, err := cfg.MarshalCloudConf()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s", data)
	// Output:
	// [Global]
	// auth-url = "https://keystone.example/v3"
	// region = "east"
	// application-credential-id = "0a1b"
	// application-credential-secret = "s3\"cr#t"
	//
	// [Global "west"]
	// auth-url = "https://keystone.example/v3"
	// region = "west"
	// application-credential-id = "0a1b"
	// application-credential-secret = "s3\"cr#t"
	//
	// [Instances]
	// provider-id-format = "regional"
	//
	// [LoadBalancer]
	// manage-security-groups = true
	// floating-network-id = "7e57"
	//
	// [LoadBalancer "east"]
	// use-octavia = true
	//
	// [LoadBalancer "west"]
	// use-octavia = false
	// floating-network-id = "3e57"
	//
	// [BlockStorage]
	// ignore-volume-az = "true"
}

func ExampleFromSecret() {
	data := map[string][]byte{"cacert": []byte("\n"), "clouds.yaml": []byte(`
clouds:
  capi:
    auth:
      auth_url: https://{region_name}.example/v3
      application_credential_id: 0a1b
      application_credential_secret: s3cret
    region_name: east
`)}
	// The options are the cloudName and region of an identityRef.
	cfg, err := config.FromSecret(data, config.Options{Clouds: []string{"capi"}, Region: "west"})
	if err != nil {
		log.Fatal(err)
	}
	r := cfg.Regions[0]
	fmt.Println(r.Name(), r.Auth.URL, r.Auth.ApplicationCredentialSecret)
	// Output: west https://west.example/v3 [redacted]
}

func ExampleFromEnv() {
	environ := []string{"OS_AUTH_URL=https://keystone.example/v3", "OS_USER_ID=0a1b", "OS_PASWORD=s3cret"} // or os.Environ()
	_, err := config.FromEnv(environ, config.Options{})
	fmt.Println(err)
	// Output:
	// environment: OS_PASSWORD: is missing; set it to the user's password
	// warning: environment: OS_PASWORD: unknown key, which is ignored; did you mean OS_PASSWORD?
}

// A vendor reads a key of its own, and lets the region go without credentials
// because it logs in through regions.Options.Login.
func ExampleExtraKeys_Get() {
	cfg, err := config.Parse([]byte(`
[Global]
auth-url = https://keystone.example/v3
region = east

[Acme]
api-key = "s3cret"
`), config.Options{KeepExtraKeys: true, ExternalLogin: true})
	if err != nil {
		log.Fatal(err)
	}
	key, _ := cfg.Extra.Get("Acme", "east", "api-key")
	fmt.Println(cfg.Regions[0].Auth.Method(), key, len(key))
	// Output: external [redacted] 6
}

// A controller that serves several tenants must not let one choose among its files.
func ExampleParse_files() {
	_, err := config.Parse([]byte(`
clouds:
  tenant:
    auth: {auth_url: "https://keystone.example/v3", token: t}
    cacert: /etc/controller/ca.pem
`), config.Options{})
	fmt.Println(err)
	// Output: clouds.yaml:5: clouds.tenant.cacert: would have a file read, which is not allowed here; remove it, or have the program set Options.AllowFiles
}
