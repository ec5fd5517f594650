package config

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/regionstack/regionstack/internal/spelling"
)

// cloudKey declares one key of an entry in clouds.yaml.
type cloudKey struct {
	name string
	// conf is the key of [Global] that means the same, if any.
	conf string
	// doc is needed where conf does not say it all.
	doc string
}

// loginKeys belong under auth, but are read at the top of an entry too.
var loginKeys = []cloudKey{
	{"auth_url", "auth-url", "Keystone's URL. {region_name} and other keys of the entry are filled in."},
	{"username", "username", ""},
	{"user_id", "user-id", ""},
	{"password", "password", ""},
	{"project_name", "tenant-name", ""},
	{"project_id", "tenant-id", ""},
	{"domain_name", "domain-name", ""},
	{"domain_id", "domain-id", ""},
	{"default_domain", "", "The ID of the domain where no other is given."},
	{"user_domain_name", "user-domain-name", ""},
	{"user_domain_id", "user-domain-id", ""},
	{"project_domain_name", "tenant-domain-name", ""},
	{"project_domain_id", "tenant-domain-id", ""},
	{"trust_id", "trust-id", ""},
	{"application_credential_id", "application-credential-id", ""},
	{"application_credential_name", "application-credential-name", ""},
	{"application_credential_secret", "application-credential-secret", ""},
	{"token", "token", ""},
	{"identity_provider", "oidc-identity-provider", ""},
	{"protocol", "oidc-protocol", ""},
	{"discovery_endpoint", "oidc-discovery-endpoint", ""},
	{"access_token_endpoint", "oidc-token-endpoint", ""},
	{"client_id", "oidc-client-id", ""},
	{"client_secret", "oidc-client-secret", ""},
	{"openid_scope", "oidc-scope", ""},
	{"access_token_type", "oidc-token-type", ""},
	{"access_token", "oidc-access-token", ""},
}

var entryKeys = []cloudKey{
	{"auth", "", "The mapping that holds the login."},
	{"auth_type", "", "password, v3applicationcredential, token, v3oidcclientcredentials, v3oidcpassword or v3oidcaccesstoken. " +
		"Unset means one of the first three, by the keys that are there."},
	{"profile", "", "An entry under public-clouds in clouds-public.yaml, whose keys this one inherits."},
	{"region_name", "region", ""},
	{"regions", "regions", "A list of names, or of mappings with name and values. It wins over region_name."},
	{"region_alias", "region-alias", "Our name for the first region; within values, it names that region. Other clients ignore it."},
	{"interface", "os-endpoint-type", ""},
	{"endpoint_type", "", "The same as interface. It wins over that, as in other clients."},
	{"cacert", "ca-file", "A PEM bundle that replaces the system's roots. Not read while verification is off."},
	{"cert", "cert-file", "A client certificate. Without key, the file holds the key too."},
	{"key", "key-file", ""},
	{"verify", "", "False turns the verification of servers off."},
	{"insecure", "tls-insecure", "True turns it off too, and the key wins over verify."},
	{"api_timeout", "", "Time limit of a write, or of one page of a list, in seconds."},
	{"identity_api_version", "", "Has no effect: version 3 is always used."},
}

// serviceKeys follow the type of a service, as in load_balancer_interface.
var serviceKeys = []cloudKey{
	{"_endpoint_override", "", "The service's URL, instead of the catalog's."},
	{"_endpoint", "", "The same, under its older name."},
	{"_interface", "", "The kind of endpoint for this service."},
	{"_region_name", "", "The Keystone region for this service."},
}

var serviceTypes = []string{
	"compute", "network", "load_balancer", "key_manager", "block_storage", "image", "dns", "identity",
	"object_store", "shared_file_system", "baremetal", "orchestration", "placement",
}

// foreignKey matches what other clients read, and is no mistake in a shared file.
var foreignKey = regexp.MustCompile(`_(api_version|default_microversion|service_type|service_name|source)$|` +
	`^(image_|disable_vendor_agent|requires_floating_ip|has_|client_|ccm_)|` +
	`^(networks|description|status|message|cache|metrics|log_file|log_level|allow_reauth|force_ipv4|no_cache|cloudname)$`)

// cloudKeyNames holds the name of every key of an entry, sorted.
var cloudKeyNames = func() (names []string) {
	for _, k := range cloudKeys {
		names = append(names, k.name)
	}
	for _, service := range serviceTypes {
		for _, k := range serviceKeys {
			names = append(names, service+k.name)
		}
	}
	slices.Sort(names)
	return names
}()

// cloudKeys holds the keys of an entry, apart from those for single services.
var cloudKeys = slices.Concat(loginKeys, entryKeys)

// spelledKey returns a key in lower case, with "_" for "-".
func spelledKey(name string) string { return strings.ReplaceAll(strings.ToLower(name), "-", "_") }

// normalKey is spelledKey, but gives the current name for an older one.
func normalKey(name string) string {
	name = spelledKey(name)
	return cmp.Or(currentNames[name], name)
}

func isLoginKey(name string) bool {
	return slices.ContainsFunc(loginKeys, func(k cloudKey) bool { return k.name == name })
}

func isSecretKey(name string) bool {
	return slices.Contains([]string{"password", "token", "access_token"}, name) || strings.HasSuffix(name, "_secret")
}

// layer holds the settings of an entry by their spelledKey, so an older name has a place
// of its own. Those under auth start with "auth.", so that layers merge key by key.
type layer map[string]setting

// rank orders the places that the settings of an entry come from. A higher one overrides a lower one.
type rank int

const (
	rankProfile rank = iota
	rankClouds
	rankSecure
	rankRegion
)

func (weaker layer) under(stronger layer) layer {
	out := layer{}
	maps.Copy(out, weaker)
	maps.Copy(out, stronger)
	return out
}

// flatten returns the settings of an entry, and warns about those that it does not know.
func (l *loader) flatten(entry setting, from rank) layer {
	out := layer{}
	var auth setting
	l.eachKey(l.fields(entry), false, func(name string, s setting) {
		if name == "auth" {
			auth = s
		} else {
			out[name] = s.ranked(from)
		}
	})
	l.eachKey(l.fields(auth), true, func(name string, s setting) { out["auth."+name] = s.ranked(from) })
	return out
}

func (l *loader) eachKey(settings []setting, inAuth bool, use func(name string, s setting)) {
	afterSecret := false
	for _, s := range settings {
		name := normalKey(s.name)
		_, known := slices.BinarySearch(cloudKeyNames, name)
		switch {
		case known && inAuth && !isLoginKey(name):
			l.noteUnknown(s.place)
			l.warnings.add(s.place, nil, "is ignored here; move it out of auth")
		case !known && !foreignKey.MatchString(name):
			l.unknownCloudKey(s, afterSecret)
		}
		if plainName.MatchString(name) {
			use(spelledKey(s.name), s)
		}
		if known {
			afterSecret = isSecretKey(name)
		}
	}
}

// unknownCloudKey does not show a key that may be part of a secret, as in {password: a,b}.
func (l *loader) unknownCloudKey(s setting, afterSecret bool) {
	if !l.count(&unknownKeys, 1, s.place) {
		return
	}
	near := spelling.Nearest(normalKey(s.name), cloudKeyNames)
	mayBeSecret := afterSecret && (near == "" || s.null())
	_, canBeKept := extraName(s)
	isKept := canBeKept && l.opts.KeepExtraKeys
	if !plainName.MatchString(s.name) || (mayBeSecret && !isKept) {
		s.key = s.parent
		l.noteUnknown(s.place)
		l.warnings.add(s.place, nil, "holds an unknown key, which is ignored; if that is part of a secret, %s", quoteIt)
		return
	}
	advice := "correct or remove it, unless another client reads it"
	if near != "" {
		if s.file == environment {
			near = variable(near)
		}
		advice = "did you mean " + near + "?"
	}
	if !canBeKept {
		if near != "" || !l.opts.KeepExtraKeys {
			l.noteUnknown(s.place)
		}
		l.warnings.add(s.place, nil, "unknown key, which is ignored; %s", advice)
		return
	}
	l.warnUnknown(s.place, "key", advice, near != "")
}
