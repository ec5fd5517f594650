package config

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// environment is the name of that source in messages.
const environment = "environment"

// Environ is a list of "NAME=value". It may hold secrets, so like a [Secret] it
// does not show when it is printed, logged or marshalled.
type Environ []string

// String returns a placeholder, or nothing for an empty Environ.
func (e Environ) String() string { return Secret(strings.Join(e, "")).String() }

// Format prints what String returns, whatever the verb.
func (e Environ) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, e.String()) }

// MarshalText returns what String returns. It serves JSON, YAML and log/slog.
func (e Environ) MarshalText() ([]byte, error) { return []byte(e.String()), nil }

// cutVariable drops the CR that an openrc with CRLF leaves in each value.
func cutVariable(pair string) (name, value string) {
	name, value, _ = strings.Cut(pair, "=")
	return name, strings.TrimSuffix(value, "\r")
}

func (e Environ) get(variable string) string {
	for _, pair := range slices.Backward(e) {
		if name, value := cutVariable(pair); name == variable && name != "" {
			return value
		}
	}
	return ""
}

// configDirs returns the directories in which OpenStack's clients look for their files.
func (e Environ) configDirs() []string {
	if e == nil {
		return nil
	}
	dirs := []string{"."}
	if dir := e.get("XDG_CONFIG_HOME"); dir != "" {
		dirs = append(dirs, filepath.Join(dir, "openstack"))
	}
	if home := e.get("HOME"); home != "" {
		dirs = append(dirs, filepath.Join(home, ".config", "openstack"))
	}
	return append(dirs, "/etc/xdg/openstack", "/etc/openstack")
}

func variable(key string) string { return "OS_" + strings.ToUpper(key) }

// FromEnv reads the variables that an openrc sets, as from [os.Environ]: OS_X is
// the key x of an entry in clouds.yaml, and an empty variable is unset. If
// OS_CLOUD or opts.Clouds names an entry, that is loaded instead, from the
// clouds.yaml in OS_CLIENT_CONFIG_FILE or the standard directories, and no
// variable is blended into it. opts.Environ is not used.
func FromEnv(environ []string, opts Options) (*Config, error) {
	opts.Environ = environ
	l := &loader{opts: opts}
	at := place{file: environment}
	var variables []setting
	for _, pair := range environ {
		name, value := cutVariable(pair)
		if key, ok := strings.CutPrefix(name, "OS_"); ok && value != "" && key != "CLOUD" {
			node := &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.SingleQuotedStyle, Value: value}
			variables = append(variables, setting{place: place{file: environment, key: "OS_" + key}, name: key, node: node})
		}
	}
	settings := layer{}
	for _, s := range variables {
		l.eachKey([]setting{s}, false, func(name string, s setting) { settings[name] = s })
	}

	if len(opts.Clouds) > 0 || opts.Environ.get("OS_CLOUD") != "" {
		for _, s := range variables {
			if slices.Contains(cloudKeyNames, normalKey(s.name)) {
				l.warnings.add(s.place, nil, "is ignored, since an entry of clouds.yaml is asked for; set it there, or unset OS_CLOUD")
			}
		}
		at.key = "OS_CLOUD"
		return l.finish(environment, l.fromClouds(l.findClouds(at, "", "set OS_CLIENT_CONFIG_FILE to the path of clouds.yaml")))
	}
	return l.finish(environment, l.fromEntries(&entry{loader: l, at: at, settings: settings, listed: l.listRegions(settings)}))
}
