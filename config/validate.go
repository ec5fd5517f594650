package config

import (
	"crypto/x509"
	"fmt"
	"maps"
	"math"
	"net/url"
	"regexp"
	regexpsyntax "regexp/syntax"
	"slices"
	"strings"
	"time"
)

const (
	maxLabelValue = 63
	// maxRegionName leaves room for the longest annotation key before it.
	maxRegionName = 31
)

var labelValue = regexp.MustCompile(`^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`)

// qualifiedName is Kubernetes' form for the key of a label, which a loadBalancerClass has too.
var qualifiedName = regexp.MustCompile(`^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`)

var clusterID = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// Validate reports all that keeps c from working, one fault a line, each under
// its region and its section and key in cloud.conf. It opens no file, does not
// change c, and never quotes a secret. The error has an Unwrap() []error method.
func (c *Config) Validate() error { return joinMessages(c.faults().messages("")) }

func (c *Config) faults() findings {
	var fs findings
	if c == nil || len(c.Regions) == 0 {
		fs.add(place{section: secGlobal}, nil, "there is no region; give one, with auth-url and a login")
		return fs
	}
	cluster := checker{faults: &fs, regexpFaults: map[string]error{}}
	if c.UnregisteredGrace != nil {
		notNegative(cluster.in(secInstances, ""), "unregistered-grace", *c.UnregisteredGrace)
	}
	for _, name := range c.DefaultRegions {
		if name != "*" && !slices.ContainsFunc(c.Regions, func(r Region) bool { return r.Name() == name }) {
			cluster.in(secLoadBalancer, "").fail("default-regions", "names the unknown region %.80q; give the names of regions, or *", name)
			break
		}
	}
	if c.LoadBalancerClass != "" && !qualifiedName.MatchString(c.LoadBalancerClass) {
		cluster.in(secLoadBalancer, "").fail("load-balancer-class", "is %.80q, which no Service can have; give a name such as example.com/stretched", c.LoadBalancerClass)
	}
	if c.ResyncPeriod != nil {
		notNegative(cluster.in(secLoadBalancer, ""), "resync-period", *c.ResyncPeriod)
	}
	several := len(c.Regions) > 1
	taken := map[string]bool{}
	for i := range c.Regions {
		r := &c.Regions[i]
		global := cluster.in(secGlobal, "")
		global.region = r
		global.name(r, several, taken[r.Name()])
		taken[r.Name()] = true
		global.auth(r.Auth)
		global.tls(r.TLS)
		// Regions often share a bundle, and a large one is slow to parse.
		if i == 0 || r.TLS.CAPEM != c.Regions[i-1].TLS.CAPEM {
			global.caBundle(r.TLS.CAPEM)
		}
		global.connection(r)
		notNegative(global.in(secMetadata, ""), "request-timeout", r.RequestTimeout)
		global.in(secInstances, "").instances(r)
		global.in(secNetworking, "").networking(r.Networking)
		global.in(secLoadBalancer, "").loadBalancer(r.LoadBalancer)
		if several && r.Route.RouterID != "" {
			global.in(secRoute, "").fail("router-id", "a Neutron router cannot reach the Nodes of another region; "+
				"remove the key, and have the CNI route pods")
		}
	}
	return fs
}

// checker records the faults of one section of one region.
type checker struct {
	faults         *findings
	region         *Region
	section, label string
	// regexpFaults has the result for each expression that was parsed. Regions often share one, and it can be slow to parse.
	regexpFaults map[string]error
}

func (c checker) in(section, label string) checker {
	c.section, c.label = section, label
	return c
}

func (c checker) fail(key, format string, args ...any) {
	c.faults.add(place{section: c.section, label: c.label, key: key}, c.region, format, args...)
}

func (c checker) name(r *Region, several, taken bool) {
	if several && r.KeystoneRegion == "" {
		c.fail("region", "is missing; with several regions, each must name its region in Keystone's catalog")
	}
	limit := maxLabelValue
	if several {
		limit = maxRegionName
	}
	switch name := r.Name(); {
	case name == "":
	case taken:
		c.fail("region-alias", "two regions have this name; give one of them another with region-alias")
	case (several || r.Alias != "") && (len(name) > limit || !labelValue.MatchString(name)):
		c.fail("region-alias", `the name does not fit in labels and annotations; set region-alias to at most %d `+
			`letters, digits, "-", "_" and ".", with a letter or digit at each end`, limit)
	}
}

const lostSecret = "is what a secret prints as, so it was lost in JSON, YAML or a log; set it again, and store a Config with MarshalCloudConf"

func (c checker) auth(a Auth) {
	if a.URL == "" {
		c.fail("auth-url", "is missing; set it to Keystone's URL, such as https://keystone.example/v3")
	} else {
		c.url("auth-url", a.URL)
	}
	for _, secret := range []struct {
		key   string
		value Secret
	}{
		{"password", a.Password}, {"application-credential-secret", a.ApplicationCredentialSecret}, {"token", a.Token},
		{"oidc-client-secret", a.OIDC.ClientSecret}, {"oidc-access-token", a.OIDC.AccessToken},
	} {
		if secret.value == redacted {
			c.fail(secret.key, lostSecret)
		}
	}
	if a.External {
		return
	}
	if a.OIDC != (OIDC{}) {
		c.oidc(a)
		return
	}
	switch a.Method() {
	case AuthToken:
		c.project(a)
	case AuthApplicationCredential:
		switch {
		case a.ApplicationCredentialID != "":
		case a.ApplicationCredentialName != "":
			c.user(a, "application-credential-name")
		default:
			c.fail("application-credential-id", "is missing; application-credential-secret needs it, "+
				"or application-credential-name and the user")
		}
	case AuthPassword:
		switch {
		case a.Password == "" && a.ApplicationCredentialID+a.ApplicationCredentialName != "":
			c.fail("application-credential-secret", "is missing; set it to the secret of the application credential")
			return
		case a.Password == "" && a.UserID+a.Username == "":
			c.fail("password", "there is no login; set username and password, "+
				"or application-credential-id and application-credential-secret, or token")
			return
		case a.Password == "":
			c.fail("password", "is missing; set it to the user's password")
		}
		c.user(a, "password")
		c.project(a)
	}
}

func (c checker) user(a Auth, neededBy string) {
	switch {
	case a.UserID != "":
	case a.Username == "":
		c.fail("username", "is missing; %s needs username or user-id", neededBy)
	case a.UserDomainID == "" && a.UserDomainName == "":
		c.fail("username", "needs the user's domain; set domain-name, domain-id, user-domain-name or user-domain-id")
	}
}

// project accepts a login without one, since Keystone then takes the user's default.
func (c checker) project(a Auth) {
	if a.lacksProjectDomain() {
		c.fail("tenant-name", "needs the project's domain; set domain-name, domain-id, tenant-domain-name "+
			"or tenant-domain-id, or use tenant-id")
	}
}

// url does not quote the value, which may hold a password.
func (c checker) url(key, value string) {
	switch u, _ := url.Parse(value); {
	case !isHTTPURL(value):
		c.fail(key, "is not a URL; write it as https://HOST[:PORT][/PATH]")
	case u.User != nil || strings.ContainsAny(value, "?# "):
		c.fail(key, `holds a login, a blank, "?" or "#"; write it as https://HOST[:PORT][/PATH]`)
	}
}

func isHTTPURL(value string) bool {
	u, err := url.Parse(value)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}

func (c checker) tls(t TLS) {
	// A private key in place of a path would show in the error of whoever opens it.
	for _, file := range [][2]string{{"ca-file", t.CAFile}, {"cert-file", t.CertFile}, {"key-file", t.KeyFile}} {
		if strings.Contains(file[1], "-----BEGIN") {
			c.fail(file[0], "holds PEM text, where a path is meant; save that as a file, and give its path")
		}
	}
	if t.CertFile != "" && t.KeyFile == "" {
		c.fail("cert-file", "needs key-file; set both or neither")
	}
	if t.KeyFile != "" && t.CertFile == "" {
		c.fail("key-file", "needs cert-file; set both or neither")
	}
}

func (c checker) caBundle(pem string) {
	if pem != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(pem)) {
		c.fail("TLS.CAPEM", "holds no certificate; give a PEM bundle, or nothing for the system's roots")
	}
}

func (c checker) connection(r *Region) {
	interfaces := []Interface{InterfacePublic, InterfaceInternal, InterfaceAdmin}
	oneOf(c, "os-endpoint-type", r.Interface, interfaces...)
	for _, service := range slices.Sorted(maps.Keys(r.Endpoints)) {
		e, field := r.Endpoints[service], fmt.Sprintf("Endpoints[%q]", service)
		oneOf(c, field+".Interface", e.Interface, interfaces...)
		if e.URL != "" {
			c.url(field+".URL", strings.NewReplacer("%(project_id)s", "project", "%(tenant_id)s", "project").Replace(e.URL))
		}
	}
	notNegative(c, "read-timeout", r.ReadTimeout)
	notNegative(c, "rate-limit-burst", r.RateLimit.Burst)
	switch qps := r.RateLimit.QPS; {
	case qps < 0 || math.IsNaN(qps) || math.IsInf(qps, 0):
		c.fail("rate-limit-qps", "is %v; give a number of requests a second, or 0 for no limit", qps)
	case qps == 0 && r.RateLimit.Burst > 0:
		c.fail("rate-limit-burst", "limits nothing by itself; set rate-limit-qps too")
	}
}

func (c checker) instances(r *Region) {
	format := r.Instances.ProviderIDFormat
	oneOf(c, "provider-id-format", format, ProviderIDLegacy, ProviderIDRegional, ProviderIDKeystone)
	if format == ProviderIDRegional && strings.Contains(r.Name(), "/") ||
		format == ProviderIDKeystone && strings.Contains(r.KeystoneRegion, "/") {
		c.fail("provider-id-format", "a provider ID cannot hold a region with a slash; use legacy, or regional with region-alias")
	}
	if shortest := r.Instances.ZonePrefix + "z"; len(shortest) > maxLabelValue || !labelValue.MatchString(shortest) {
		c.fail("zone-prefix", `%.80q cannot start a label value; use fewer than %d letters, digits, "-", "_" and ".", `+
			"with a letter or digit first", r.Instances.ZonePrefix, maxLabelValue)
	}
}

func (c checker) networking(n Networking) {
	for i, prefix := range n.AddressSortOrder {
		if !prefix.IsValid() {
			c.fail("address-sort-order", "item %d is no prefix; give one such as 192.0.2.0/24", i+1)
		}
	}
}

func (c checker) loadBalancer(lb LoadBalancer) {
	if lb.Version != "" && lb.Version != "v2" {
		c.fail("lb-version", "only v2 is supported; remove the key")
	}
	notNegative(c, "monitor-delay", lb.MonitorDelay)
	notNegative(c, "monitor-timeout", lb.MonitorTimeout)
	notNegative(c, "monitor-max-retries", lb.MonitorMaxRetries)
	notNegative(c, "monitor-max-retries-down", lb.MonitorMaxRetriesDown)
	notNegative(c, "max-shared-lb", lb.MaxShared)
	notNegative(c, "workers", lb.Workers)
	if lb.ReleaseDelay != nil {
		notNegative(c, "release-delay", *lb.ReleaseDelay)
	}
	if lb.ManageSecurityGroups && lb.NeverManageSecurityGroups {
		c.fail("manage-security-groups", "both ManageSecurityGroups and NeverManageSecurityGroups are set; clear one")
	}
	if lb.DrainNodes && lb.NeverDrainNodes {
		c.fail("drain-nodes", "both DrainNodes and NeverDrainNodes are set; clear one")
	}
	oneOf(c, "member-regions", lb.MemberRegions, MembersLocal, MembersAll, MembersFallback)
	if lb.HealthURL != "" && !isHTTPURL(string(lb.HealthURL)) {
		c.fail("health-url", "is not a URL; write it as https://HOST[:PORT][/PATH]")
	}
	oneOf(c, "publish", lb.Publish, PublishAll, PublishHealthy, PublishFailover)
	oneOf(c, "container-store", lb.ContainerStore, StoreBarbican, StoreExternal)
	if lb.AdoptCluster != "" && !clusterID.MatchString(lb.AdoptCluster) {
		c.fail("adopt-cluster", "%.80q is no cluster's ID; give the UID that the Service default/kubernetes had there, which sweep lists", lb.AdoptCluster)
	}
	c.networks(lb.Networks)
	for _, class := range slices.Sorted(maps.Keys(lb.Classes)) {
		c.in(secClass, class).networks(lb.Classes[class])
	}
}

func (c checker) networks(n Networks) {
	expr, isRegexp := subnetRegexp(n.FloatingSubnet)
	if !isRegexp {
		return
	}
	err, parsed := c.regexpFaults[expr]
	if !parsed {
		_, err = regexpsyntax.Parse(expr, regexpsyntax.Perl)
		c.regexpFaults[expr] = err
	}
	if err != nil {
		c.fail("floating-subnet", `%v; correct it, or drop the "~" to match a glob`, err)
	}
}

// subnetRegexp returns the regular expression in a value of floating-subnet, unless that is a glob.
func subnetRegexp(value string) (expr string, ok bool) {
	return strings.CutPrefix(strings.TrimPrefix(value, "!"), "~")
}

func notNegative[T int | time.Duration](c checker, key string, value T) {
	if value < 0 {
		c.fail(key, "%v is negative; give a positive value, or leave it out for the default", value)
	}
}

// oneOf accepts the empty value too, which stands for the default.
func oneOf[T ~string](c checker, key string, value T, allowed ...T) {
	if value != "" && !slices.Contains(allowed, value) {
		c.fail(key, "%.80q is unknown; use one of %q", value, allowed)
	}
}
