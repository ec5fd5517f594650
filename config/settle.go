package config

import (
	"cmp"
	"strings"
)

// settleLogin turns the keys of [Global] that have no field of their own into
// those that have, and drops what OCCM would not use.
func (r *resolver) settleLogin() {
	at := func(key string) place { return r.locate(place{section: secGlobal, key: key}) }
	ignored := func(key, value, without string) {
		if value != "" {
			r.file.warnings.add(at(key), nil, "is ignored without %s; set that too, or remove this key", without)
		}
	}

	// A side with a domain of its own takes nothing: an ID from here would beat its name.
	a := &r.Auth
	if a.UserDomainID == "" && a.UserDomainName == "" {
		a.UserDomainID, a.UserDomainName = r.domainID, r.domainName
	}
	if a.ProjectDomainID == "" && a.ProjectDomainName == "" {
		a.ProjectDomainID, a.ProjectDomainName = r.domainID, r.domainName
	}

	if a.TrustID != "" {
		a.UserID, a.Password = cmp.Or(r.trusteeID, a.UserID), cmp.Or(r.trusteePassword, a.Password)
	} else {
		ignored("trustee-id", r.trusteeID, "trust-id")
		ignored("trustee-password", r.trusteePassword.String(), "trust-id")
	}
	if a.Method() == AuthPassword && a.Password != "" {
		ignored("application-credential-id", a.ApplicationCredentialID, "application-credential-secret")
		ignored("application-credential-name", a.ApplicationCredentialName, "application-credential-secret")
		if a.ProjectID+a.ProjectName+a.TrustID == "" {
			r.file.warnings.add(at("tenant-id"), nil, "is unset, so the login works only if the user has a default project; "+
				"set tenant-id or tenant-name")
		}
	}

	if t := &r.TLS; t.CertFile == "" || t.KeyFile == "" {
		ignored("cert-file", t.CertFile, "key-file")
		ignored("key-file", t.KeyFile, "cert-file")
		t.CertFile, t.KeyFile = "", ""
	}

	for _, key := range r.cloudsYAMLKeys() {
		r.file.faults.add(at(key), nil, "clouds.yaml is not supported yet; remove the key, and put auth-url and the login in this section")
	}
}

// cloudsYAMLKeys returns the keys that ask for settings from clouds.yaml.
func (d *draft) cloudsYAMLKeys() []string {
	var keys []string
	if d.useClouds {
		keys = append(keys, "use-clouds")
	}
	if d.cloudsFile != "" {
		keys = append(keys, "clouds-file")
	}
	if d.cloud != "" {
		keys = append(keys, "cloud")
	}
	return keys
}

// settleRest checks the keys of other sections that Validate cannot see, or would refuse where OCCM does not.
func (r *resolver) settleRest() {
	at := func(section, key string) place { return r.locate(place{section: section, key: key}) }
	if r.lbVersion != "" && r.lbVersion != "v2" {
		r.file.faults.add(at(secLoadBalancer, "lb-version"), nil, "only v2 is supported; remove the key")
	}
	if store := &r.LoadBalancer.ContainerStore; *store != "" && *store != StoreBarbican && *store != StoreExternal {
		r.file.warnings.add(at(secLoadBalancer, "container-store"), nil, "is unknown, and is read as external; write barbican or external")
		*store = StoreExternal
	}
	for source := range strings.SplitSeq(r.searchOrder, ",") {
		if source = strings.TrimSpace(source); source != "" && source != "configDrive" && source != "metadataService" {
			r.file.warnings.add(at(secMetadata, "search-order"), nil, "names an unknown source, but metadata is never read; remove the key")
		}
	}
}
