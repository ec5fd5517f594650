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
