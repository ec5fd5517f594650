package config_test

import (
	"bytes"
	"encoding/json"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
)

// expectation is the expect.json of a case. A field that it lacks fails the test.
type expectation struct {
	Origin, Kind, Entry string
	BeyondReference     string `json:"beyond_reference"`
	Clouds              []string
	SelectRegion        string `json:"select_region"`
	Paths               map[string]string

	Regions      []expectedRegion
	LoadBalancer expectedBalancer            `json:"load_balancer"`
	Classes      map[string]expectedNetworks `json:"load_balancer_classes"`
	Networking   struct {
		IPv6Disabled bool     `json:"ipv6-support-disabled"`
		Public       []string `json:"public-network-name"`
		Internal     []string `json:"internal-network-name"`
		SortOrder    string   `json:"address-sort-order"`
	}
	Route struct {
		RouterID string `json:"router-id"`
	}
	Metadata struct {
		RequestTimeout span   `json:"request-timeout"`
		SearchOrder    string `json:"search-order"`
	}

	WarningsMention []string `json:"warnings_mention"`
	ErrorMentions   []string `json:"error_mentions"`
	NeverMention    []string `json:"never_mention"`
}

type expectedRegion struct {
	Name, Cloud, Username, Password string
	AuthURL                         string `json:"auth_url"`
	UserID                          string `json:"user_id"`
	ProjectName                     string `json:"project_name"`
	ProjectID                       string `json:"project_id"`
	TrustID                         string `json:"trust_id"`
	CredentialID                    string `json:"application_credential_id"`
	CredentialName                  string `json:"application_credential_name"`
	CredentialSecret                string `json:"application_credential_secret"`
	UserDomainName                  string `json:"user_domain_name"`
	UserDomainID                    string `json:"user_domain_id"`
	ProjectDomainName               string `json:"project_domain_name"`
	ProjectDomainID                 string `json:"project_domain_id"`
	Interface                       config.Interface
	Insecure                        bool
	EndpointOverrides               map[string]string `json:"endpoint_overrides"`
	CAFile                          string            `json:"ca_file"`
	CAPEMFrom                       string            `json:"ca_pem_from"`
}

type expectedNetworks struct {
	SubnetID           *string `json:"subnet-id"`
	NetworkID          *string `json:"network-id"`
	MemberSubnetID     *string `json:"member-subnet-id"`
	FloatingNetworkID  *string `json:"floating-network-id"`
	FloatingSubnetID   *string `json:"floating-subnet-id"`
	FloatingSubnet     string  `json:"floating-subnet"`
	FloatingSubnetTags string  `json:"floating-subnet-tags"`
}

type expectedBalancer struct {
	expectedNetworks
	Enabled        *bool
	UseOctavia     *bool                 `json:"use-octavia"`
	Version        string                `json:"lb-version"`
	Provider       *string               `json:"lb-provider"`
	Method         string                `json:"lb-method"`
	FlavorID       *string               `json:"flavor-id"`
	Zone           *string               `json:"availability-zone"`
	Internal       bool                  `json:"internal-lb"`
	CreateMonitor  *bool                 `json:"create-monitor"`
	Delay          span                  `json:"monitor-delay"`
	Timeout        span                  `json:"monitor-timeout"`
	Retries        int                   `json:"monitor-max-retries"`
	RetriesDown    int                   `json:"monitor-max-retries-down"`
	MemberRegions  config.MemberRegions  `json:"member-regions"`
	NodeSelector   string                `json:"node-selector"`
	Groups         *bool                 `json:"manage-security-groups"`
	Hostname       bool                  `json:"enable-ingress-hostname"`
	HostnameSuffix string                `json:"ingress-hostname-suffix"`
	Container      *string               `json:"default-tls-container-ref"`
	Store          config.ContainerStore `json:"container-store"`
	MaxShared      int                   `json:"max-shared-lb"`
	Cascade        *bool                 `json:"cascade-delete"`
	Serial         bool                  `json:"provider-requires-serial-api-calls"`
}

type span struct{ time.Duration }

func (s *span) UnmarshalText(text []byte) (err error) {
	s.Duration, err = time.ParseDuration(string(text))
	return err
}

// TestConfigCases runs each folder of testdata/cases, and of the folder in REGIONSTACK_CONFIG_CASES.
func TestConfigCases(t *testing.T) {
	for _, root := range []string{"testdata/cases", os.Getenv("REGIONSTACK_CONFIG_CASES")} {
		if root == "" {
			continue
		}
		found, err := filepath.Glob(filepath.Join(root, "*", "expect.json"))
		require.NoError(t, err)
		require.NotEmpty(t, found, "%s has no cases", root)
		for _, path := range found {
			dir := filepath.Dir(path)
			t.Run(filepath.Base(dir), func(t *testing.T) {
				var want expectation
				decoder := json.NewDecoder(bytes.NewReader(read(t, path)))
				decoder.DisallowUnknownFields()
				require.NoError(t, decoder.Decode(&want))
				want.check(t, dir)
			})
		}
	}
}

func read(t testing.TB, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return data
}

func (want expectation) load(t *testing.T, dir string) (*config.Config, error) {
	opts := config.Options{Clouds: want.Clouds, Region: want.SelectRegion}
	switch want.Kind {
	case "env":
		return config.FromEnv(strings.Split(string(read(t, dir, want.Entry)), "\n"), opts)
	case "capo-secret":
		files, err := os.ReadDir(dir)
		require.NoError(t, err)
		data := map[string][]byte{}
		for _, f := range files {
			data[f.Name()] = read(t, dir, f.Name())
		}
		delete(data, "expect.json")
		return config.FromSecret(data, opts)
	}
	require.Contains(t, []string{"cloud.conf", "clouds.yaml"}, want.Kind)
	scratch := t.TempDir()
	require.NoError(t, os.CopyFS(scratch, os.DirFS(dir)))
	text := string(read(t, dir, want.Entry))
	for named, file := range want.Paths {
		text = strings.ReplaceAll(text, named, filepath.ToSlash(filepath.Join(scratch, file)))
	}
	require.NoError(t, os.WriteFile(filepath.Join(scratch, want.Entry), []byte(text), 0o600))
	return config.Load(filepath.Join(scratch, want.Entry), opts)
}

func (want expectation) check(t *testing.T, dir string) {
	cfg, err := want.load(t, dir)
	var said string
	if len(want.ErrorMentions) > 0 {
		require.Error(t, err)
		said = err.Error()
	} else {
		require.NoError(t, err)
		said = strings.Join(cfg.Warnings, "\n")
		want.checkRegions(t, dir, cfg)
	}
	for _, text := range slices.Concat(want.ErrorMentions, want.WarningsMention) {
		assert.Contains(t, said, text)
	}
	hidden := want.NeverMention
	for _, r := range want.Regions {
		hidden = append(hidden, r.Password, r.CredentialSecret)
	}
	for _, text := range slices.DeleteFunc(hidden, func(s string) bool { return s == "" }) {
		assert.NotContains(t, said, text)
	}
}

func (want expectation) checkRegions(t *testing.T, dir string, cfg *config.Config) {
	require.Len(t, cfg.Regions, len(want.Regions))
	for _, w := range want.Regions {
		// With one entry of clouds.yaml, the entry's name is no part of a region's.
		labelled := w.Cloud != "" && (want.Kind == "cloud.conf" || len(want.Clouds) > 1)
		i := slices.IndexFunc(cfg.Regions, func(r config.Region) bool {
			if labelled {
				return r.KeystoneRegion == w.Name && (r.Name() == w.Cloud || r.Name() == w.Cloud+"-"+w.Name)
			}
			return r.KeystoneRegion == w.Name && r.Alias == ""
		})
		require.GreaterOrEqual(t, i, 0, "no region %q of cloud %q in %v", w.Name, w.Cloud, cfg.Regions)
		if len(want.Clouds) > 0 {
			assert.Contains(t, want.Clouds, w.Cloud)
		}
		got := cfg.Regions[i]
		assert.Equal(t, config.Auth{
			URL: w.AuthURL, UserID: w.UserID, Username: w.Username, Password: config.Secret(w.Password),
			UserDomainID: w.UserDomainID, UserDomainName: w.UserDomainName, ProjectID: w.ProjectID, ProjectName: w.ProjectName,
			ProjectDomainID: w.ProjectDomainID, ProjectDomainName: w.ProjectDomainName, TrustID: w.TrustID,
			ApplicationCredentialID: w.CredentialID, ApplicationCredentialName: w.CredentialName,
			ApplicationCredentialSecret: config.Secret(w.CredentialSecret),
		}, got.Auth)
		assert.Equal(t, w.Interface, got.Interface)
		tls := config.TLS{CAFile: w.CAFile, Insecure: w.Insecure, CertFile: got.TLS.CertFile, KeyFile: got.TLS.KeyFile}
		if w.CAPEMFrom != "" {
			tls.CAPEM = string(read(t, dir, w.CAPEMFrom))
		}
		assert.Equal(t, tls, got.TLS)
		for service, url := range w.EndpointOverrides {
			assert.Equal(t, url, got.Endpoints[service].URL)
		}
		for service, e := range got.Endpoints {
			assert.Equal(t, w.EndpointOverrides[service], e.URL)
		}
	}
	// The sections that name no region hold in full for the default one.
	want.checkSections(t, cfg.Regions[0])
}

func (want expectation) checkSections(t *testing.T, got config.Region) {
	w := want.LoadBalancer
	lb := config.LoadBalancer{
		Enabled: w.Enabled, UseOctavia: w.UseOctavia, Version: w.Version, Provider: w.Provider, Method: w.Method,
		FlavorID: w.FlavorID, AvailabilityZone: w.Zone, Networks: config.Networks(w.expectedNetworks), Internal: w.Internal,
		CreateMonitor: w.CreateMonitor, MonitorDelay: w.Delay.Duration, MonitorTimeout: w.Timeout.Duration,
		MonitorMaxRetries: w.Retries, MonitorMaxRetriesDown: w.RetriesDown, MemberRegions: w.MemberRegions,
		NodeSelector: w.NodeSelector, EnableIngressHostname: w.Hostname,
		IngressHostnameSuffix: w.HostnameSuffix, DefaultTLSContainerRef: w.Container, ContainerStore: w.Store,
		MaxShared: w.MaxShared, CascadeDelete: w.Cascade, SerialAPICalls: w.Serial,
		ManageSecurityGroups: w.Groups != nil && *w.Groups, NeverManageSecurityGroups: w.Groups != nil && !*w.Groups,
	}
	if len(want.Classes) > 0 {
		lb.Classes = map[string]config.Networks{}
	}
	for name, class := range want.Classes {
		lb.Classes[name] = config.Networks(class)
	}
	assert.Equal(t, lb, got.LoadBalancer)

	n := want.Networking
	networking := config.Networking{IPv6Disabled: n.IPv6Disabled, PublicNetworkNames: n.Public, InternalNetworkNames: n.Internal}
	for prefix := range strings.FieldsSeq(strings.ReplaceAll(n.SortOrder, ",", " ")) {
		networking.AddressSortOrder = append(networking.AddressSortOrder, netip.MustParsePrefix(prefix).Masked())
	}
	assert.Equal(t, networking, got.Networking)
	assert.Equal(t, config.Route(want.Route), got.Route)
	assert.Equal(t, want.Metadata.RequestTimeout.Duration, got.RequestTimeout)
	assert.Equal(t, want.Metadata.SearchOrder, got.MetadataSearchOrder)
}
