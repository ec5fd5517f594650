package config

import (
	"cmp"
	"strings"
)

// settleLogin turns the keys of [Global] that have no field of their own into
// those that have, and drops what OCCM would not use.
func (r *resolver) settleLogin() {
	ignored := func(key, value, without string) {
		if value != "" {
			r.file.warnings.add(r.at(key), nil, "is ignored without %s; set that too, or remove this key", without)
		}
	}

	a := &r.Auth
	a.defaultDomain(r.domainID, r.domainName)
	if r.entry != nil {
		r.fillFromEntry()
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
	}
	if a.reliesOnDefaultProject() {
		r.file.warnings.add(r.at("tenant-id"), nil, noProject)
	}

	if t := &r.TLS; t.CertFile == "" || t.KeyFile == "" {
		ignored("cert-file", t.CertFile, "key-file")
		ignored("key-file", t.KeyFile, "cert-file")
		t.CertFile, t.KeyFile = "", ""
	}
}

// settleRest checks the keys of other sections that Validate cannot see, or would refuse where OCCM does not.
func (r *resolver) settleRest() {
	at := func(section, key string) place { return r.locate(place{section: section, key: key}) }
	if store := &r.LoadBalancer.ContainerStore; *store != "" && *store != StoreBarbican && *store != StoreExternal {
		r.file.warnings.add(at(secLoadBalancer, "container-store"), nil, "is unknown, and is read as external; write barbican or external")
		*store = StoreExternal
	}
	for source := range strings.SplitSeq(r.MetadataSearchOrder, ",") {
		if source = strings.TrimSpace(source); source != "" && source != "configDrive" && source != "metadataService" {
			r.file.warnings.add(at(secMetadata, "search-order"), nil, "names an unknown source, but metadata is never read; remove the key")
			break
		}
	}
}
