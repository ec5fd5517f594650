package config

// usesClouds reports whether a [Global] section takes keys from clouds.yaml. For
// OCCM, cloud alone is enough.
func (d *draft) usesClouds() bool { return d.useClouds || d.cloud != "" }

// openEntry finds the entry of clouds.yaml that the section asks for, and takes
// the region from it if need be. As in OCCM, its list of regions adds none: a
// file that worked must not come to mean more regions, or another.
func (r *resolver) openEntry() {
	if !r.usesClouds() {
		if r.cloudsFile != "" {
			r.file.warnings.add(r.at("clouds-file"), nil, "is ignored without use-clouds; set that too, or remove this key")
		}
		return
	}
	c, ok := r.file.clouds[r.cloudsFile]
	if !ok {
		askedAt := r.at("clouds-file")
		if r.file.forbidsFiles() {
			askedAt = r.at("use-clouds") // The other keys that lead here have their faults already.
		}
		c = r.file.findClouds(askedAt, r.cloudsFile, "set it to the path of clouds.yaml")
		r.file.clouds[r.cloudsFile] = c
	}
	if c == nil {
		return
	}
	r.entry = c.entry(r.cloud)
	if r.entry == nil || r.KeystoneRegion != "" {
		return
	}
	if named := c.regionNames(r.entry.settings["region_name"]); len(named) > 0 {
		r.KeystoneRegion = named[0].name
	}
	if listed := r.entry.listed; len(listed) > 1 || len(listed) == 1 && listed[0].name != r.KeystoneRegion {
		r.file.warnings.add(r.at("regions"), nil, "is unset, and the regions of clouds.yaml are not taken; list those of the cluster here")
	}
}

// fillFromEntry gives the keys that the section leaves empty their values in clouds.yaml.
func (r *resolver) fillFromEntry() {
	if r.further && !r.entry.countAgain() {
		return
	}
	listed, _ := r.entry.region(r.KeystoneRegion)
	r.view = r.entry.view(listed)
	from := draft{Region: r.view.region()}
	if from.TLS.Insecure && !r.TLS.Insecure {
		r.file.warnings.add(r.at("tls-insecure"), nil, "is not true, so servers are verified, whatever clouds.yaml says; set it to turn that off")
	}
	from.TLS.Insecure = false

	// Keys that name one thing go together, or an ID from there would beat a name from here.
	a, b := &r.Auth, &from.Auth
	if a.UserDomainID+a.UserDomainName != "" {
		b.UserDomainID, b.UserDomainName = "", ""
	}
	if a.ProjectDomainID+a.ProjectDomainName != "" {
		b.ProjectDomainID, b.ProjectDomainName = "", ""
	}
	passwordIsForProvider := b.OIDC.AuthType == AuthOIDCPassword
	hasKeystoneLogin := a.ApplicationCredentialSecret+a.Token != "" || (a.Password != "" && !passwordIsForProvider)
	if hasKeystoneLogin && a.OIDC.AuthType == "" {
		b.OIDC = OIDC{}
	}
	if a.OIDC.DiscoveryEndpoint+a.OIDC.TokenEndpoint != "" { // Or a secret from here could go to a provider from there.
		b.OIDC.DiscoveryEndpoint, b.OIDC.TokenEndpoint = "", ""
	}
	if a.Password+a.ApplicationCredentialSecret+a.Token != "" {
		b.Password, b.ApplicationCredentialSecret, b.Token = "", "", ""
	}
	theirs := from.globalKeys()
	for i, k := range r.globalKeys() {
		switch own, other := k.value.get(), theirs[i].value.get(); {
		case other == nil:
		case own == nil:
			_ = k.value.set(statement{value: other[0].text}) // it has been parsed before
		case own[0] != other[0] && r.cloud != "":
			r.file.warnings.add(r.at(k.name), nil, "differs from clouds.yaml and wins, where OCCM may take that file's value; remove one of them")
		}
	}
	r.Endpoints, r.RequestTimeout = from.Endpoints, from.RequestTimeout // [Metadata] is applied later
}
