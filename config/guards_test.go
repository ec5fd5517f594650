package config_test

import (
	"fmt"
	"testing"

	"github.com/gophercloud/utils/v2/openstack/clientconfig"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
)

func TestANearMissOfAKeyThatLimitsExposureIsAnError(t *testing.T) {
	for tail, want := range map[string]struct {
		meant string
		// mayBeExtra says that a vendor can have the key as its own.
		mayBeExtra bool
	}{
		"[LoadBalancer]\ninternal-lbs = true":          {meant: "internal-lb"},
		"[LoadBalancer]\nInternalLB":                   {meant: "internal-lb"},
		"[LoadBalancer]\ninternal = true":              {meant: "internal-lb", mayBeExtra: true},
		"[LoadBalancers]\ninternal-lb = true":          {meant: "internal-lb"},
		"[LB]\ninternal-lb = true":                     {meant: "internal-lb"},
		"[Networking]\ninternal-lb = true":             {meant: "internal-lb"},
		"[BlockStorage]\ninternal-lbs = true":          {meant: "internal-lb"},
		"[LoadBalancerClass \"a\"]\ninternal-lb = yes": {meant: "internal-lb"},
		"[LoadBalancerClass \"a\"]\nsubnetid = s":      {meant: "subnet-id"},
		"[LoadBalancer]\nenable = false":               {meant: "enabled"},
		"[LoadBalancer]\nvip-subnet-id = s":            {meant: "subnet-id", mayBeExtra: true},
		"[LoadBalancer]\ncreate-moniter = true":        {},
		"[LoadBalancer]\ninternal-network-name = a":    {},
		"[Vendor]\nenabled = true\nsubnet-id = s":      {},
	} {
		for _, keep := range []bool{false, true} {
			_, err := config.Parse([]byte(one+tail), config.Options{KeepExtraKeys: keep})
			if want.meant == "" || keep && want.mayBeExtra {
				assert.NoError(t, err, tail)
			} else {
				assert.ErrorContains(t, err, "write "+want.meant+" in [LoadBalancer]", tail)
			}
		}
	}
}

func TestUnknownKeysAreNamed(t *testing.T) {
	text := one + "colour = a\npublish = all\ntoken = a\n" + hush + "\n[Vendor]\nzone = a\n" + hush + "==\n[BlockStorage]\nany = 1"
	assert.Equal(t, []string{"[Global]", "[Global] colour", "[Global] publish", "[Vendor]", "[Vendor] zone"}, parse(t, text).UnknownKeys)
	assert.Equal(t, []string{"clouds.a.regoin_name"}, parse(t, entry+"    regoin_name: r").UnknownKeys)

	cfg, err := config.Parse([]byte(one+"vendor-key = a\nusrname = a\n[Vendor]\nzone = a"), config.Options{KeepExtraKeys: true})
	require.NoError(t, err)
	assert.Equal(t, []string{"[Global] usrname"}, cfg.UnknownKeys)
}

func TestACommentDoesNotCutAValue(t *testing.T) {
	for line, isRefused := range map[string]bool{
		"tenant-name = shop#2":        true,
		"tenant-name = shop;2":        true,
		`tenant-name = "a"shop#2`:     true,
		"vendor-key = a#" + hush:      true,
		"password = a#" + hush:        true,
		"password = a ;" + hush:       true,
		"password = #" + hush:         true,
		"password = a ; the robot's":  false,
		`password = "a#b" #robot`:     false,
		`tenant-name = "shop#2";ours`: false,
		"tenant-name = shop #ours":    false,
		"tenant-name = ; none":        false,
	} {
		_, err := config.Parse([]byte(one+line), config.Options{KeepExtraKeys: true})
		if !isRefused {
			assert.NoError(t, err, line)
		} else if assert.ErrorContains(t, err, "put the value in double quotes", line) {
			assert.NotContains(t, err.Error(), hush)
		}
	}
}

func TestTextNamesAFileOnlyWithConsent(t *testing.T) {
	path := write(t, t.TempDir(), "clouds.yaml", tokenEntry)
	parsing := func(text string) func(config.Options) (*config.Config, error) {
		return func(opts config.Options) (*config.Config, error) { return config.Parse([]byte(text), opts) }
	}
	for name, load := range map[string]func(config.Options) (*config.Config, error){
		"clouds-file": parsing(fmt.Sprintf("[Global]\nuse-clouds\nclouds-file = %q", path)),
		"ca-file":     parsing(tokenConf + "ca-file = ca.pem"),
		"cert":        parsing(tokenEntry + "    cert: cert.pem"),
		"FromCloud": func(opts config.Options) (*config.Config, error) {
			auth := &clientconfig.AuthInfo{AuthURL: "https://k.example", Token: "t"}
			return config.FromCloud(clientconfig.Cloud{AuthInfo: auth, ClientCertFile: "cert.pem"}, opts)
		},
	} {
		_, err := load(config.Options{})
		assert.ErrorContains(t, err, "Options.AllowFiles", name)
		_, err = load(config.Options{AllowFiles: true, NoFiles: true})
		assert.ErrorContains(t, err, "would have a file read", name)
		_, err = load(config.Options{AllowFiles: true})
		assert.NoError(t, err, name)
		_, err = load(config.Options{Environ: []string{}})
		assert.NoError(t, err, name)
	}
}
