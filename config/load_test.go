package config_test

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/regionstack/regionstack/config"
)

const (
	// hush is in every secret of these tests, and must be in no message.
	hush  = "zq7hush"
	login = "auth-url = https://keystone.example/v3\napplication-credential-id = ac\napplication-credential-secret = " + hush + "\n"
	// one and two end on line 5, within [Global].
	one = "[Global]\n" + login + "region = east\n"
	two = "[Global]\n" + login + "regions = east, west\n"
)

var quiet = config.Options{ProviderIDFormat: config.ProviderIDRegional, AllowFiles: true}

func parse(t *testing.T, text string) *config.Config {
	t.Helper()
	cfg, err := config.Parse([]byte(text), quiet)
	require.NoError(t, err)
	require.NoError(t, cfg.Validate())
	return cfg
}

// assertLines checks that there is one message for each of want, and no secret.
func assertLines(t *testing.T, want, got []string) {
	t.Helper()
	require.Len(t, got, len(want), strings.Join(got, "\n"))
	for i := range want {
		assert.Contains(t, got[i], want[i])
		assert.NotContains(t, got[i], hush)
	}
}

func TestEveryKey(t *testing.T) {
	cfg, err := config.Load("testdata/every-key.conf", quiet)
	require.NoError(t, err)
	assert.Equal(t, &config.Config{
		BlockStorage: map[string]string{"rescan-on-resize": "true"},
		PartialView:  true, UnregisteredGrace: new(time.Duration(0)), ResyncPeriod: new(20 * time.Minute),
		Regions: []config.Region{{
			KeystoneRegion: "RegionOne", Alias: "home",
			Auth: config.Auth{
				URL: "https://keystone.example/v3", Username: "alice", UserID: "u1", Password: `p#w\d"`,
				ProjectName: "shop", ProjectID: "p1", TrustID: "t1", Token: "tok",
				UserDomainName: "people", UserDomainID: "d1", ProjectDomainName: "projects", ProjectDomainID: "d2",
				ApplicationCredentialID: "ac1", ApplicationCredentialName: "ccm", ApplicationCredentialSecret: "ac-secret",
			},
			TLS:         config.TLS{CAFile: "/tls/ca.pem", CertFile: "/tls/cert.pem", KeyFile: "/tls/key.pem", Insecure: true},
			Interface:   config.InterfaceInternal,
			ReadTimeout: 7 * time.Second, RequestTimeout: 3 * time.Minute,
			MetadataSearchOrder: "configDrive, metadataService",
			RateLimit:           config.RateLimit{QPS: 2.5, Burst: 9},
			Instances:           config.Instances{ProviderIDFormat: config.ProviderIDKeystone, ZonePrefix: "home-"},
			Networking: config.Networking{
				IPv6Disabled: true, PublicNetworkNames: []string{"ext"}, InternalNetworkNames: []string{"nodes", "storage, rack 2"},
				AddressSortOrder: []netip.Prefix{
					netip.MustParsePrefix("192.0.2.0/24"), netip.MustParsePrefix("2001:db8::/32"), netip.MustParsePrefix("10.0.0.0/8"),
				},
			},
			LoadBalancer: config.LoadBalancer{
				Enabled: new(true), Version: "v2", UseOctavia: new(false), Provider: new(""), Method: "SOURCE_IP",
				FlavorID: new("fl"), AvailabilityZone: new("az"), Internal: true,
				CreateMonitor: new(false), MonitorDelay: time.Minute, MonitorTimeout: 30 * time.Second,
				MonitorMaxRetries: 10, MonitorMaxRetriesDown: 4,
				MemberRegions: config.MembersAll, NodeSelector: "role=edge,ssd", ManageSecurityGroups: true,
				EnableIngressHostname: true, IngressHostnameSuffix: "lb.example",
				DefaultTLSContainerRef: new("https://barbican.example/v1/secrets/s"), ContainerStore: config.StoreExternal,
				MaxShared: 5, CascadeDelete: new(false), SerialAPICalls: true,
				Networks: config.Networks{
					SubnetID: new("sub"), NetworkID: new("net"), MemberSubnetID: new("msub"), FloatingNetworkID: new("fnet"),
					FloatingSubnetID: new("fsub"), FloatingSubnet: "!~^dmz", FloatingSubnetTags: "&a,b",
				},
				Classes: map[string]config.Networks{"Office": {SubnetID: new("office-sub"), FloatingSubnet: "office-*"}},
			},
			Route: config.Route{RouterID: "rt"},
		}},
	}, cfg)
}

func TestUnsetKeysStayZero(t *testing.T) {
	cfg, err := config.Parse([]byte("[Global]\n"+login), config.Options{})
	require.NoError(t, err)
	assert.Equal(t, &config.Config{Regions: []config.Region{{Auth: config.Auth{
		URL: "https://keystone.example/v3", ApplicationCredentialID: "ac", ApplicationCredentialSecret: hush,
	}}}}, cfg)
}

func TestFilesAsSaved(t *testing.T) {
	data, err := os.ReadFile("testdata/every-key.conf")
	require.NoError(t, err)
	clean := string(data)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"BOM":              "\ufeff" + clean,
		"UTF-16":           utf16,
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"blanks":           strings.ReplaceAll(clean, "\n", " \t\n\t"),
		"no final newline": strings.TrimSpace(clean),
		"case":             strings.NewReplacer("[Global]", "[GLOBAL]", "auth-url", "Auth-URL").Replace(clean),
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, parse(t, clean), parse(t, text)) })
	}
}

func TestLoginIsFolded(t *testing.T) {
	for keys, want := range map[string]config.Auth{
		"token=t\ndomain-id=d\ndomain-name=D": {
			Token: "t", UserDomainID: "d", UserDomainName: "D", ProjectDomainID: "d", ProjectDomainName: "D"},
		"token=t\ndomain-id=d\nuser-domain-name=U":                            {Token: "t", UserDomainName: "U", ProjectDomainID: "d"},
		"token=t\ndomain-id=d\ntenant-domain-name=P":                          {Token: "t", UserDomainID: "d", ProjectDomainName: "P"},
		"token=t\nuser-domain-id=u":                                           {Token: "t", UserDomainID: "u"},
		"user-id=u\npassword=p\ntrust-id=t":                                   {UserID: "u", Password: "p", TrustID: "t"},
		"user-id=u\npassword=p\ntrust-id=t\ntrustee-id=v\ntrustee-password=q": {UserID: "v", Password: "q", TrustID: "t"},
		"user-id=u\npassword=p\ntrustee-id=v\ntrustee-password=q":             {UserID: "u", Password: "p"},
	} {
		want.URL = "https://k.example"
		assert.Equal(t, want, parse(t, "[Global]\nauth-url=https://k.example\n"+keys).Regions[0].Auth, keys)
	}
}

func TestValuesAsOCCMReadsThem(t *testing.T) {
	r := parse(t, one+"tls-insecure=True\ncert-file=c\n[Networking]\naddress-sort-order=x,10.0.0.0/8\n"+
		"[LoadBalancer]\ncontainer-store=vault\nlb-version=v1\nlb-version=v2").Regions[0]
	assert.Zero(t, r.TLS)
	assert.Equal(t, []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}, r.Networking.AddressSortOrder)
	assert.Equal(t, config.StoreExternal, r.LoadBalancer.ContainerStore)
	for _, n := range []string{"0", "-3"} {
		assert.Equal(t, 1, parse(t, one+"[LoadBalancer]\nmax-shared-lb="+n).Regions[0].LoadBalancer.MaxShared)
	}
}

func TestWarnings(t *testing.T) {
	const secret = "application-credential-secret"
	for tail, want := range map[string]string{
		"usrname = a":                                    "cloud.conf:6: [Global] usrname: unknown key, which is ignored; did you mean username?",
		"project-id = a":                                 "did you mean tenant-id?",
		"subnet-id = a":                                  "subnet-id belongs in [LoadBalancer]",
		"colour = a":                                     "[Global] colour: unknown key",
		"[LoadBalancers]\na = 1\nb = 2":                  ":6: [LoadBalancers]: unknown section, which is ignored; did you mean [LoadBalancer]?",
		"secret-name = a":                                "secret-name: is ignored",
		"tls-insecure = yes":                             "tls-insecure: is read as false",
		"key-file = k":                                   "key-file: is ignored without cert-file",
		"trustee-password = " + hush:                     "trustee-password: is ignored without trust-id",
		"[Networking]\naddress-sort-order = ::/0 x":      "address-sort-order: item 2 is skipped",
		"[Networking]\ninternal-network-name =":          "adds an empty name",
		"[Metadata]\nsearch-order = disk":                "search-order: names an unknown source",
		"[LoadBalancer]\ncontainer-store = vault":        "is read as external",
		"[LoadBalancerClass]\nsubnet-id = a":             "a class without a name",
		"[LoadBalancerClass \"a@b\"]":                    "all of it names the class",
		secret + " = " + hush + " ; " + hush:             secret + ": the value is cut",
		secret + ` = "a"` + hush + `"b"`:                 secret + ": the value holds double quotes",
		secret + " = '" + hush + "'":                     secret + ": the value starts with a quotation mark",
		secret + " = " + hush + "\\\nusername = a":       secret + ": the value ends in a backslash",
		secret + " = a\n" + hush:                         ":7: [Global]: unknown key, which is ignored; if it is part of " + secret,
		secret + " = a\n" + hush + "==":                  "if it is part of " + secret,
		secret + ` = "a#\"` + hush + `" ; for the robot`: "",
		"use-clouds = false\ncloud =":                    "",
		"[BlockStorage]\npassword = " + hush:             "password belongs in [Global]",
		"[BlockStorage \"east\"]\na = 1":                 "move it to [BlockStorage]",
		"clouds-file = f":                                "is ignored without use-clouds",
		"username = 'a'":                                 "username: the value starts with a quotation mark",
		"[BlockStorage]\nanything = 1":                   "",
	} {
		t.Run(tail, func(t *testing.T) {
			if got := parse(t, one+tail).Warnings; want == "" {
				assert.Empty(t, got)
			} else {
				assertLines(t, []string{want}, got)
			}
		})
	}
}

func TestFaults(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		want []string
	}{
		"empty":   {" \n# nothing", []string{"cloud.conf:1: the file is empty"}},
		"no keys": {"[Global]", []string{"cloud.conf:1: [Global] auth-url: is missing", "there is no login"}},
		"all at once": {
			one + "read-timeout = 5\nuser_id = u\npassword = \"" + hush + "\\q\"\ntoken = \"" + hush + "\n" +
				"os-endpoint-type = private\n[LoadBalancer]\nenabled = maybe\nmonitor-delay = -1s\nlb-version = v1\nsubnet-id\nmax-shared-lb =",
			[]string{
				":6: [Global] read-timeout: is not a duration", ":7: [Global] user_id: is not a valid key; write user-id",
				":8: [Global] password: the value cannot be read", ":9: [Global] token: the value cannot be read",
				`:10: region "east": [Global] os-endpoint-type: "private" is unknown`, ":12: [LoadBalancer] enabled: is not a boolean",
				`:13: region "east": [LoadBalancer] monitor-delay: -1s is negative`, `:14: region "east": [LoadBalancer] lb-version: only v2`,
				":15: [LoadBalancer] subnet-id: has no value", ":16: [LoadBalancer] max-shared-lb: is not a whole number",
			}},
		"broken is not also missing": {"[Global]\nauth-url: https://k.example\ntoken = t", []string{":2: [Global] auth-url: not a setting"}},
		"misspelled, so missing": {"[Global]\nauthurl = https://k.example\ntoken = t",
			[]string{":1: [Global] auth-url: is missing", "warning: cloud.conf:2: [Global] authurl: unknown key"}},
		"no header":                   {login, []string{":1: a key comes before any section"}},
		"bad headers":                 {"[Global east]\n" + login + "[Global \"\"]\n", []string{":1: not a section header", ":5: not a section header"}},
		"not UTF-8":                   {one + "username = Ren\xe9\n\x00\n", []string{":6: [Global] username: the value cannot be read", "must be UTF-8"}},
		"CR":                          {strings.ReplaceAll(one, "\n", "\r"), []string{"cloud.conf:1: not a section header", "a CR alone does not end a line"}},
		"CR after a header's comment": {"[Global] ; mine\rauth-url = x\r", []string{"auth-url: is missing", "no login", ":1: a CR alone does not end a line"}},
		"CR after a comment":          {"# mine\r" + strings.ReplaceAll(one, "\n", "\r"), []string{"lines that end in LF or CRLF"}},
		"too large":                   {one + strings.Repeat("\n", 1<<20), []string{"larger than 1 MiB"}},
		"secret on two lines":         {one + "password = \"a\n" + hush + ": b\"", []string{":6: [Global] password: the value cannot be read", ":7: [Global]: not a setting"}},
		"swallowed secret":            {one + "region = a\\\npassword = " + hush, []string{":6: [Global] region: ends in a backslash"}},
		"secret in a URL":             {one + "auth-url = https://a:" + hush + "@k.example", []string{"auth-url: holds a login"}},
		"in-tree Secret":              {"[Global]\nsecret-name = s", []string{"the Secret in secret-name is not read", "no login", "warning: "}},
		"clouds.yaml": {"[Global]\nuse-clouds\nclouds-file = f\ncloud = c",
			[]string{":3: [Global] clouds-file: open f: no such file"}},
		"no search":                            {"[Global]\nuse-clouds", []string{":1: [Global] clouds-file: no clouds.yaml was found"}},
		"openrc":                               {"#!/bin/sh\nexport OS_PASSWORD=" + hush, []string{"this is a shell script"}},
		"secret joined to a key of Cinder CSI": {one + "[BlockStorage]\na = b\\\npassword = " + hush, []string{":7: [BlockStorage] a: ends in a backslash"}},
		"nothing is inherited": {one + "[Global \"edge\"]\ntoken = t",
			[]string{`:6: region "edge": [Global "edge"] region: is missing`, "a named section inherits nothing"}},
		"equal names":        {one + "[Global \"east\"]\nregion = r\n" + login, []string{`:6: region "east": [Global "east"] region-alias: two regions`}},
		"unfit name":         {one + "[Global \"my edge\"]\nregion = r\n" + login, []string{`[Global "my edge"] region-alias: the name does not fit`}},
		"unfit further name": {one + "regions = far west", []string{`section for this region alone`}},
		"unknown region": {two + "[Networking \"West\"]\n[LoadBalancerClass \"a@north\"]",
			[]string{`:6: [Networking "West"]: no region is named "West"; use one of ["east" "west"]`, `no region is named "north"`}},
		"Keystone name of an alias": {one + "region-alias = home\n[Instances \"east\"]", []string{`use one of ["home"]`}},
		"cluster-wide": {two + "[Instances \"west\"]\npartial-view\nunregistered-grace = 1m\n[LoadBalancer \"east\"]\nresync-period = 0",
			[]string{"partial-view: holds for the whole cluster; move it to [Instances]", "unregistered-grace: holds", "resync-period: holds"}},
		"negative grace": {one + "[Instances]\nunregistered-grace = -1m", []string{":7: [Instances] unregistered-grace: -1m0s is negative"}},
		"router":         {two + "[Route]\nrouter-id = r", []string{`:7: region "east": [Route] router-id: a Neutron router cannot reach`}},
		"once for all regions": {two + "[LoadBalancerClass \"a\"]\nfloating-subnet = ~(",
			[]string{`:7: regions "east", "west": [LoadBalancerClass "a"] floating-subnet: error parsing regexp`}},
		"in the override": {two + "[LoadBalancer]\nmember-regions = all\n[LoadBalancer \"west\"]\nmember-regions = some",
			[]string{`:9: region "west": [LoadBalancer "west"] member-regions`}},
	} {
		t.Run(name, func(t *testing.T) {
			cfg, err := config.Parse([]byte(c.text), quiet)
			require.Error(t, err)
			assert.Nil(t, cfg)
			assertLines(t, c.want, strings.Split(err.Error(), "\n"))
		})
	}
}

func TestWrongFileGivesABoundedError(t *testing.T) {
	_, err := config.Parse([]byte(one+strings.Repeat("!\n", 1000)), quiet)
	require.ErrorContains(t, err, "\nand 800 more")
}

func TestWarningsAreBounded(t *testing.T) {
	warnings := parse(t, one+strings.Repeat("secret-name = a\n", 1000)).Warnings
	require.Len(t, warnings, 201)
	assert.Equal(t, "and 800 more", warnings[200])

	_, err := config.Parse([]byte(one+repeat(255, "regions = r%d\n")+"[LoadBalancer]\nmember-regions = some"), config.Options{})
	assert.ErrorContains(t, err, `"r10" and 244 more: [LoadBalancer] member-regions`)
}

func TestLoadNamesTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "my.conf")
	_, err := config.Load(path, quiet)
	require.ErrorIs(t, err, os.ErrNotExist)
	require.NoError(t, os.WriteFile(path, []byte(one+"read-timeout = soon"), 0o600))
	_, err = config.Load(path, quiet)
	require.ErrorContains(t, err, path+":6: ")
}

func TestTheLineAfterAnUnreadableOneIsNotShown(t *testing.T) {
	_, err := config.Parse([]byte(one+"password\u00a0= a\n"+hush), quiet)
	require.ErrorContains(t, err, "if it is part of the line before")
	assert.NotContains(t, err.Error(), hush)
}
