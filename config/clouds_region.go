package config

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// view is an entry of clouds.yaml as one of its regions sees it.
type view struct {
	*entry
	where listedRegion
}

func (e *entry) view(r listedRegion) *view { return &view{e, r} }

// written returns what is written under a path, in the region's values or else in the entry.
func (v *view) written(path string) setting {
	if s, ok := v.where.values[path]; ok {
		return s
	}
	return v.settings[path]
}

// find returns the setting that decides a key.
func (v *view) find(name string) setting {
	if !isLoginKey(name) {
		return v.preferCurrent(name, v.written)
	}
	// A key of the login can be set both under auth and beside it. The order is that of openstacksdk.
	topWins := name == "token" || strings.Contains(name, "project") || strings.Contains(name, "domain")
	return v.preferCurrent(name, func(spelled string) setting {
		top, auth := v.written(spelled), v.written("auth."+spelled)
		topDecides := !top.null() && (topWins || auth.null())
		if auth.node == nil || topDecides {
			return top
		}
		return auth
	})
}

func (v *view) get(name string) string { return v.text(v.find(name)) }

// first returns the first of the keys that is set, or else the last.
func (v *view) first(names ...string) string {
	if i := slices.IndexFunc(names, func(name string) bool { return v.get(name) != "" }); i >= 0 {
		return names[i]
	}
	return names[len(names)-1]
}

var placeholder = regexp.MustCompile(`\{\w+\}`)

// filled returns a value with {region_name} and the like filled in.
func (v *view) filled(name string) string { return v.fill(v.find(name)) }

func (v *view) fill(s setting) string {
	room := 4096
	return placeholder.ReplaceAllStringFunc(v.text(s), func(match string) string {
		key, value := normalKey(strings.Trim(match, "{}")), ""
		if key == "region_name" {
			value = v.where.name
		} else if !isSecretKey(key) && room > 0 {
			value = v.text(v.preferCurrent(key, v.written))
		}
		if !v.countSettings(1, len(value), s.place) {
			return ""
		}
		if room -= len(value); value == "" || room < 0 {
			v.faults.add(s.place, nil, "a name in braces cannot be filled in; "+
				"use {region_name} with a region, or a key of the entry that is short and no secret")
			return "x"
		}
		return value
	})
}

// region returns all but the alias.
func (v *view) region() Region {
	r := Region{KeystoneRegion: v.where.name, Auth: v.auth(), TLS: v.tls()}
	r.Interface, _ = endpointType.parse(v.text(v.endpointType()))
	for _, service := range serviceTypes {
		e := Endpoint{URL: v.fill(v.endpointURL(service)), KeystoneRegion: v.get(service + "_region_name")}
		e.Interface, _ = endpointType.parse(v.get(service + "_interface"))
		if e != (Endpoint{}) {
			if r.Endpoints == nil {
				r.Endpoints = map[string]Endpoint{}
			}
			r.Endpoints[strings.ReplaceAll(service, "_", "-")] = e
		}
	}
	if seconds := v.get("api_timeout"); seconds != "" {
		_, notNumber := parseFloat(seconds)
		if timeout, err := time.ParseDuration(seconds + "s"); notNumber != nil || err != nil || timeout < 0 {
			v.faults.add(v.find("api_timeout").place, nil, "is not a number of seconds; write one such as 30")
		} else {
			r.RequestTimeout = timeout
		}
	}
	if strings.HasPrefix(v.get("identity_api_version"), "2") {
		v.warnings.add(v.find("identity_api_version").place, nil, "is ignored: only version 3 is used; remove it")
	}
	return r
}

// endpointType lets the older name win, since openstacksdk and gophercloud both do.
func (v *view) endpointType() setting {
	older, current := v.find("endpoint_type"), v.find("interface")
	if older.node == nil || current.node == nil {
		return v.prefer(older, current)
	}
	a, _ := endpointType.parse(older.node.Value)
	b, _ := endpointType.parse(current.node.Value)
	if a != "" && a == b { // As publicURL and public are.
		return older
	}
	return v.prefer(older, current)
}

func (v *view) endpointURL(service string) setting {
	return v.prefer(v.find(service+"_endpoint_override"), v.find(service+"_endpoint"))
}

func (v *view) auth() Auth {
	a := Auth{
		URL:    v.filled("auth_url"),
		UserID: v.get("user_id"), Username: v.get("username"), Password: Secret(v.get("password")),
		UserDomainID: v.get("user_domain_id"), UserDomainName: v.get("user_domain_name"),
		ProjectID: v.get("project_id"), ProjectName: v.get("project_name"),
		ProjectDomainID: v.get("project_domain_id"), ProjectDomainName: v.get("project_domain_name"),
		TrustID: v.get("trust_id"), Token: Secret(v.get("token")),
		ApplicationCredentialID:     v.get("application_credential_id"),
		ApplicationCredentialName:   v.get("application_credential_name"),
		ApplicationCredentialSecret: Secret(v.get("application_credential_secret")),
	}
	a.defaultDomain(v.get("domain_id"), v.get("domain_name"))
	a.defaultDomain(v.get("default_domain"), "")

	// Method goes by the secrets that are there, so those that beat the chosen one must go.
	drop := func(chosen Secret, name string, other *Secret) {
		if chosen != "" && *other != "" {
			v.warnings.add(v.find(name).place, nil, "is ignored, since %s chooses another login; remove one of them", v.spell("auth_type"))
			*other = ""
		}
	}
	switch strings.TrimPrefix(strings.ToLower(v.get("auth_type")), "v3") {
	case "", "token":
	case "password":
		drop(a.Password, "token", &a.Token)
		drop(a.Password, "application_credential_secret", &a.ApplicationCredentialSecret)
	case "applicationcredential":
		drop(a.ApplicationCredentialSecret, "token", &a.Token)
	default:
		if a.OIDC = v.oidc(); !isOIDC(a.OIDC.AuthType) {
			a.OIDC = OIDC{}
			v.faults.add(v.find("auth_type").place, nil, "is not supported; use v3applicationcredential, password, token, %s, %s or %s",
				AuthOIDCClientCredentials, AuthOIDCPassword, AuthOIDCAccessToken)
		}
		return a
	}
	if s := v.find("identity_provider"); !s.null() {
		v.warnings.add(s.place, nil, "is ignored, since %s is none of OpenID Connect; set that, or remove this key", v.spell("auth_type"))
	}
	return a
}

func (v *view) tls() TLS {
	t := TLS{CAFile: v.path("cacert"), CertFile: v.path("cert")}
	t.KeyFile = cmp.Or(v.path("key"), t.CertFile)
	name := v.first("insecure", "verify")
	if text := v.get(name); text != "" {
		on, err := boolean.parse(text)
		if err != nil {
			v.faults.add(v.find(name).place, nil, "%v, and give the path of a CA in %s", err, v.spell("cacert"))
		}
		t.Insecure = on == (name == "insecure")
	}
	return t
}

func (v *view) path(name string) string {
	path := v.filled(name)
	rest, inHome := strings.CutPrefix(path, "~/")
	switch home := v.opts.Environ.get("HOME"); {
	case name == "cacert" && v.lacksConsent && v.replacesCAFile():
		return ""
	case path != "" && v.forbidsFiles():
		v.faults.add(v.find(name).place, nil, "%s", v.fileFault())
		return ""
	case path != "" && v.secret != nil:
		// Who writes a Secret must not choose among the files of the controller.
		v.warnings.add(v.find(name).place, nil, "is ignored: a Secret cannot name a file; a CA goes in the Secret's key cacert")
		return ""
	case inHome && home != "":
		return filepath.Join(home, rest)
	case inHome:
		v.warnings.add(v.find(name).place, nil, `starts with "~", but HOME is not known; write the whole path`)
	}
	return path
}

// spell returns a key as this source writes it.
func (v *view) spell(name string) string {
	if v.at.file == environment {
		return variable(name)
	}
	return name
}

var (
	hyphenated    = regexp.MustCompile(`[a-z]+(?:-[a-z]+)+`)
	endpointField = regexp.MustCompile(`^Endpoints\["(.*)"\]\.(\w+)$`)
)

func cloudKeyFor(conf string) (string, bool) {
	for _, k := range cloudKeys {
		if k.conf == conf {
			return k.name, true
		}
	}
	return conf, false
}

// reword puts a fault that Validate found in the terms of this source.
func (v *view) reword(fault finding) finding {
	name, ok := cloudKeyFor(fault.key)
	if m := endpointField.FindStringSubmatch(fault.key); m != nil {
		service := normalKey(m[1])
		name = service + "_interface"
		if m[2] == "URL" {
			name = v.first(service+"_endpoint_override", service+"_endpoint")
		}
	} else if fault.key == "TLS.CAPEM" && len(v.secret["cacert"]) > 0 {
		fault.place = place{file: "cacert"}
		return fault
	} else if !ok {
		return fault // it comes from Options
	}
	if name == "interface" {
		name = v.first("endpoint_type", "interface")
	}

	switch s := v.find(name); {
	case s.node != nil:
		fault.place = s.place
	case isLoginKey(name) && v.at.file != environment:
		fault.place = v.at
		fault.key = strings.TrimPrefix(v.at.key+".auth."+name, ".")
	default:
		fault.place = v.where.at
		fault.key = strings.TrimPrefix(v.at.key+"."+v.spell(name), ".")
	}
	fault.text = hyphenated.ReplaceAllStringFunc(fault.text, func(word string) string {
		if name, ok := cloudKeyFor(word); ok {
			return v.spell(name)
		}
		return word
	})
	return fault
}
