package config_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
)

// sound checks what holds for the result of any input: a fault is worded, a
// Config is valid, and what can be written reads back equal.
func sound(t *testing.T, cfg *config.Config, err error) {
	if err != nil {
		require.Nil(t, cfg)
		require.NotEmpty(t, err.Error())
		return
	}
	require.NoError(t, cfg.Validate())
	if data, err := cfg.MarshalCloudConf(); err == nil {
		back, err := config.Parse(data, config.Options{AllowFiles: true})
		require.NoError(t, err)
		require.Equal(t, settings(cfg), settings(back))
	}
}

// namesFile keeps the fuzzer from choosing files to open. A NUL is there in UTF-16.
var namesFile = regexp.MustCompile(`(?i)clouds-file|\x00`)

func FuzzCloudConf(f *testing.F) {
	f.Add(read(f, "testdata/every-key.conf"))
	f.Add(read(f, "testdata/several-regions.golden"))
	f.Add([]byte(two + "[Global \"e\"]\nregions=a,b\n" + login + "[LoadBalancerClass \"c@e\"]\nsubnet-id=s\n[Instances \"e-b\"]\nzone-prefix=z"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if namesFile.Match(data) {
			return
		}
		cfg, err := config.Parse(data, config.Options{})
		sound(t, cfg, err)
	})
}

func FuzzCloudsYAML(f *testing.F) {
	f.Add(read(f, "testdata/every-key.yaml"), []byte{}, "")
	f.Add(read(f, "testdata/cases/layers/clouds.yaml"), read(f, "testdata/cases/layers/clouds-public.json"), "shop")
	f.Add([]byte("clouds:\n a: &a\n  auth: {auth_url: 'http://k', token: t}\n b:\n  <<: [*a]\n  regions: [x, {name: y, values: *a}]"), []byte{}, "a,b")
	f.Add([]byte(`{"clouds":{"a":{"auth":{"auth_url":"http:\/\/k","token":"\ud83d\ude00"}}}}`), []byte{}, "")
	f.Fuzz(func(t *testing.T, clouds, public []byte, names string) {
		data := map[string][]byte{"clouds.yaml": clouds, "clouds-public.yaml": public}
		cfg, err := config.FromSecret(data, config.Options{Clouds: strings.Split(names, ",")})
		sound(t, cfg, err)
	})
}

func FuzzEnvironment(f *testing.F) {
	f.Add(string(read(f, "testdata/cases/openrc/environment.txt")))
	f.Add("OS_AUTH_URL=http://{region_name}.k\nOS_USER_ID=u\nOS_REGION_NAME=a,b\nOS_CERT=~/c\nHOME=/h\nOS_INSECURE=1\nOS_API_TIMEOUT=3\nOS_NETWORK_ENDPOINT=http://{password}")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "OS_CLOUD") || strings.Contains(text, hush[:4]) {
			return // OS_CLOUD leads to files
		}
		cfg, err := config.FromEnv(append(strings.Split(text, "\n"), "OS_PASSWORD="+hush), config.Options{})
		sound(t, cfg, err)
		require.NotContains(t, fmt.Sprintf("%v %+v", err, cfg), hush)
	})
}
