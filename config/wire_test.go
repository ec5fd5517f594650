package config_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/utils/v2/openstack/clientconfig"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
	ost "github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

// keys are settings by their names in clouds.yaml.
type keys map[string]string

func loginKeys(a config.Auth) keys {
	return keys{
		"auth_url": a.URL, "region_name": "east", "user_id": a.UserID, "username": a.Username, "password": string(a.Password),
		"user_domain_id": a.UserDomainID, "user_domain_name": a.UserDomainName, "project_id": a.ProjectID, "project_name": a.ProjectName,
		"project_domain_id": a.ProjectDomainID, "project_domain_name": a.ProjectDomainName, "trust_id": a.TrustID, "token": string(a.Token),
		"application_credential_id": a.ApplicationCredentialID, "application_credential_name": a.ApplicationCredentialName,
		"application_credential_secret": string(a.ApplicationCredentialSecret),
	}
}

func (k keys) with(pairs ...string) keys {
	for i := 0; i < len(pairs); i += 2 {
		k[pairs[i]] = pairs[i+1]
	}
	return k
}

func (k keys) yaml() string {
	text := "clouds:\n  a:\n"
	for name, value := range k {
		text += fmt.Sprintf("    %s: %q\n", name, value)
	}
	return text
}

// eachSource hands test the Config that each source makes of k.
func (k keys) eachSource(t *testing.T, test func(*testing.T, *config.Config)) {
	var environ []string
	for name, value := range k {
		environ = append(environ, "OS_"+strings.ToUpper(name)+"="+value)
	}
	fromEnv, err := config.FromEnv(environ, quiet)
	require.NoError(t, err)
	sources := map[string]*config.Config{"environment": fromEnv, "clouds.yaml": parse(t, k.yaml())}
	if k["verify"] == "" {
		sources["use-clouds"] = parse(t, fmt.Sprintf("[Global]\ncloud = a\nclouds-file = %q", write(t, t.TempDir(), "clouds.yaml", k.yaml())))
	}
	if fromEnv.Regions[0].Endpoints == nil {
		sources["cloud.conf"] = parse(t, string(marshal(t, fromEnv)))
	}
	for name, cfg := range sources {
		t.Run(name, func(t *testing.T) { test(t, cfg) })
	}
}

// listServers goes through the real transport to the fake on loopback.
func listServers(t *testing.T, cfg *config.Config) error {
	pool, err := regions.New(cfg, regions.Options{})
	require.NoError(t, err)
	nova, err := pool.Default().Compute(t.Context())
	if err != nil {
		return err
	}
	_, err = nova.Get(t.Context(), nova.ServiceURL("servers", "detail"), new(any), nil)
	return err
}

func works(t *testing.T, cfg *config.Config) { require.NoError(t, listServers(t, cfg)) }

func fails(want string) func(*testing.T, *config.Config) {
	return func(t *testing.T, cfg *config.Config) { require.ErrorContains(t, listServers(t, cfg), want) }
}

func TestLoginsReachTheWire(t *testing.T) {
	east := ost.New(t, "east").Region("east")
	for _, mode := range []ost.AuthMode{ost.AuthPassword, ost.AuthApplicationCredential, ost.AuthApplicationCredentialByName, ost.AuthTrust, ost.AuthToken} {
		t.Run(string(mode), func(t *testing.T) { loginKeys(east.Auth(mode)).eachSource(t, works) })
	}
}

func TestEndpointSettingsReachTheWire(t *testing.T) {
	cloud := ost.New(t, "east", "west")
	for setting, c := range map[string]struct{ value, want string }{
		"region_name":               {"west", "west public"},
		"interface":                 {"internal", "east internal"},
		"endpoint_type":             {"internalURL", "east internal"},
		"compute_interface":         {"internal", "east internal"},
		"network_interface":         {"internal", "east public"},
		"compute_region_name":       {"west", "west public"},
		"compute_endpoint_override": {cloud.Region("west").URL(ost.Compute), "west public"},
	} {
		t.Run(setting, func(t *testing.T) {
			loginKeys(cloud.Region("east").Auth(ost.AuthPassword)).with(setting, c.value).eachSource(t, func(t *testing.T, cfg *config.Config) {
				works(t, cfg)
				log := cloud.Requests()
				assert.Equal(t, c.want, fmt.Sprint(log[len(log)-1].Region, " ", log[len(log)-1].Interface))
			})
		})
	}
}

func TestTimeoutsReachTheWire(t *testing.T) {
	east := ost.New(t, "east").Region("east")
	east.Fail(ost.Fault{Service: ost.Compute, Delay: 2 * time.Second})
	loginKeys(east.Auth(ost.AuthPassword)).with("api_timeout", "0.02").eachSource(t, func(t *testing.T, cfg *config.Config) {
		require.Error(t, listServers(t, cfg))
	})
}

func TestTLSReachesTheWire(t *testing.T) {
	start := func(t *testing.T, opts ost.Options) (config.Auth, config.TLS) {
		opts.Regions = []ost.RegionOptions{{Name: "east"}}
		r := ost.NewWithOptions(t, opts).Config().Regions[0]
		if r.TLS.CAPEM == "" {
			pem, err := os.ReadFile(r.TLS.CAFile)
			require.NoError(t, err)
			r.TLS.CAPEM = string(pem)
		}
		r.TLS.CAFile = write(t, t.TempDir(), "ca.pem", r.TLS.CAPEM)
		return r.Auth, r.TLS
	}
	t.Run("private CA", func(t *testing.T) {
		auth, tls := start(t, ost.Options{TLS: true})
		loginKeys(auth).eachSource(t, fails("unknown authority"))
		loginKeys(auth).with("cacert", tls.CAFile).eachSource(t, works)

		cfg, err := config.FromSecret(map[string][]byte{"clouds.yaml": []byte(loginKeys(auth).yaml()), "cacert": []byte(tls.CAPEM)}, quiet)
		require.NoError(t, err)
		works(t, cfg)
		cfg, err = config.FromCloud(clientconfig.Cloud{CACertFile: "gone.pem", AuthInfo: &clientconfig.AuthInfo{
			AuthURL: auth.URL, UserID: auth.UserID, Username: auth.Username, Password: string(auth.Password), ProjectID: auth.ProjectID,
			ProjectName: auth.ProjectName, DomainName: auth.UserDomainName, DomainID: auth.UserDomainID,
		}}, config.Options{CAPEM: tls.CAPEM, Region: "east"})
		require.NoError(t, err)
		works(t, cfg)
	})
	t.Run("verify false", func(t *testing.T) {
		auth, _ := start(t, ost.Options{TLS: true})
		loginKeys(auth).with("verify", "false", "cacert", "gone.pem").eachSource(t, works)
	})
	t.Run("client certificate", func(t *testing.T) {
		auth, tls := start(t, ost.Options{ClientCertificate: true})
		k := loginKeys(auth).with("cacert", tls.CAFile)
		k.eachSource(t, func(t *testing.T, cfg *config.Config) { require.Error(t, listServers(t, cfg)) })
		k.with("cert", tls.CertFile, "key", tls.KeyFile).eachSource(t, works)
		both := write(t, t.TempDir(), "both.pem", string(read(t, tls.CertFile))+string(read(t, tls.KeyFile)))
		k.with("cert", both, "key", "").eachSource(t, works)
	})
}
