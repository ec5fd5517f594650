package config

import (
	"slices"
	"strings"
)

// draft is a region while it is read: its own fields, and the keys that have none there.
type draft struct {
	Region
	// cluster takes the keys that hold for all regions.
	cluster Config
	// class takes the keys of one class at a time.
	class Networks

	regions              []string
	domainID, domainName string
	trusteeID            string
	trusteePassword      Secret
	useClouds            bool
	cloudsFile, cloud    string
}

// key declares one key of cloud.conf.
type key struct {
	name   string
	value  value
	traits trait
	// preset is the default as a file would spell it, if it can.
	preset string
	doc    string
}

type trait uint8

const (
	// secret values are never shown.
	secret trait = 1 << iota
	// regionBound keys name what exists in one region only. Where no region is
	// named, they belong to the default region.
	regionBound
	// clusterWide keys cannot differ between regions.
	clusterWide
	// leadsToFile keys have a file opened.
	leadsToFile
)

func (k key) is(t trait) bool { return k.traits&t != 0 }

type section struct {
	name string
	keys []key
}

// schema is the table of all keys, bound to the fields of one draft. Its order
// is that of MarshalCloudConf, so keys may be added but never moved.
type schema []section

// section finds a section as gcfg does, whatever the case.
func (s schema) section(name string) (section, bool) {
	if i := slices.IndexFunc(s, func(sec section) bool { return strings.EqualFold(sec.name, name) }); i >= 0 {
		return s[i], true
	}
	return section{}, false
}

// claims reports whether any section has a key of that name.
func (s schema) claims(name string) bool {
	return slices.ContainsFunc(s, func(sec section) bool { _, ok := sec.key(name); return ok })
}

func (s section) key(name string) (key, bool) {
	if i := slices.IndexFunc(s.keys, func(k key) bool { return strings.EqualFold(k.name, name) }); i >= 0 {
		return s.keys[i], true
	}
	return key{}, false
}

// globalSection is for looking up the names and traits of keys. Its values must not be set.
var globalSection = section{secGlobal, new(draft).globalKeys()}

func (d *draft) schema() schema {
	return schema{
		{secGlobal, d.globalKeys()},
		{secInstances, []key{
			{"provider-id-format", text(&d.Instances.ProviderIDFormat), 0, "",
				"Form of new provider IDs: legacy, regional or keystone. Unset means the form that the region's Nodes have."},
			{"zone-prefix", text(&d.Instances.ZonePrefix), 0, "",
				"Text before the availability zone in a Node's zone label. Unset means as the region's Nodes have it."},
			{"partial-view", boolean.in(&d.cluster.PartialView), clusterWide, "false",
				"Other controllers serve other regions, so a Node that names no region is never reported absent."},
			{"unregistered-grace", duration.inOptional(&d.cluster.UnregisteredGrace), clusterWide, "15m",
				"How long a Node without a provider ID must be not Ready before it may be reported absent; 0 means never."},
		}},
		{secNetworking, []key{
			{"ipv6-support-disabled", boolean.in(&d.Networking.IPv6Disabled), 0, "false", "Leave IPv6 addresses out of Nodes."},
			{"public-network-name", list{field: &d.Networking.PublicNetworkNames}, 0, "",
				"A network whose fixed addresses are ExternalIPs. May be repeated."},
			{"internal-network-name", list{field: &d.Networking.InternalNetworkNames}, 0, "",
				"If set, only these networks give InternalIPs. May be repeated."},
			{"address-sort-order", prefixes.in(&d.Networking.AddressSortOrder), 0, "",
				"Prefixes, separated by commas or blanks, whose addresses come first."},
			{"exclude-network-name", list{field: &d.Networking.ExcludedNetworkNames}, 0, "",
				"A network whose addresses a Node does not get, floating IPs included. It wins over the other keys. May be repeated."},
		}},
		{secLoadBalancer, append(d.loadBalancerKeys(), networkKeys(&d.LoadBalancer.Networks)...)},
		{secClass, networkKeys(&d.class)},
		{secRoute, []key{
			{"router-id", text(&d.Route.RouterID), regionBound, "", "The Neutron router that gets pod routes. Only for a cluster in one region."},
		}},
		{secMetadata, []key{
			{"request-timeout", duration.in(&d.RequestTimeout), 0, "60s", "Time limit of a write, or of one page of a list."},
			{"search-order", text(&d.MetadataSearchOrder), 0, "", "Only for Cinder CSI: instance metadata is never read here."},
		}},
		// Cinder CSI often shares the file, and these keys are its own.
		{secBlockStorage, nil},
	}
}

func (d *draft) globalKeys() []key {
	a := &d.Auth
	const inTree = obsolete("only the in-tree provider read settings from a Secret")
	keys := []key{
		{"auth-url", text(&a.URL), 0, "", "Keystone's URL, with or without /v3."},
		{"region", text(&d.KeystoneRegion), 0, "", "The region in Keystone's catalog."},
		{"regions", list{field: &d.regions, commas: true}, 0, "", "Further regions with the same login, repeated or separated by commas."},
		{"region-alias", text(&d.Alias), 0, "", "Our name for the section's first region."},

		{"username", text(&a.Username), 0, "", "The user's name, which needs a domain."},
		{"user-id", text(&a.UserID), 0, "", "The user's ID. It wins over the name."},
		{"password", text(&a.Password), secret, "", "The user's password."},
		{"tenant-name", text(&a.ProjectName), 0, "", "The project's name. Without a domain of its own, it takes the user's, with a warning."},
		{"tenant-id", text(&a.ProjectID), 0, "", "The project's ID. It wins over the name."},
		{"domain-name", text(&d.domainName), 0, "", "The domain of both user and project, by name."},
		{"domain-id", text(&d.domainID), 0, "", "The domain of both user and project, by ID."},
		{"user-domain-name", text(&a.UserDomainName), 0, "", "The user's domain, by name."},
		{"user-domain-id", text(&a.UserDomainID), 0, "", "The user's domain, by ID."},
		{"tenant-domain-name", text(&a.ProjectDomainName), 0, "", "The project's domain, by name."},
		{"tenant-domain-id", text(&a.ProjectDomainID), 0, "", "The project's domain, by ID."},
		{"trust-id", text(&a.TrustID), 0, "", "A trust to use instead of a project."},
		{"trustee-id", text(&d.trusteeID), 0, "", "Replaces user-id, with trust-id."},
		{"trustee-password", text(&d.trusteePassword), secret, "", "Replaces password, with trust-id."},
		{"application-credential-id", text(&a.ApplicationCredentialID), 0, "", "An application credential, by ID."},
		{"application-credential-name", text(&a.ApplicationCredentialName), 0, "", "An application credential by name, which needs the user."},
		{"application-credential-secret", text(&a.ApplicationCredentialSecret), secret, "", "The credential's secret. It wins over a password."},
		{"token", text(&a.Token), secret, "", "An existing token. It wins over a password and an application credential, and cannot be renewed."},

		{"os-endpoint-type", endpointType.in(&d.Interface), 0, "public", "The kind of endpoint to use: public, internal or admin."},
		{"ca-file", text(&d.TLS.CAFile), leadsToFile, "", "A PEM bundle that replaces the system's roots."},
		{"cert-file", text(&d.TLS.CertFile), leadsToFile, "", "A client certificate, used only with key-file."},
		{"key-file", text(&d.TLS.KeyFile), leadsToFile, "", "The key of the client certificate."},
		{"tls-insecure", exactlyTrue.in(&d.TLS.Insecure), 0, "false", "Exactly true turns the verification of servers off."},
		{"read-timeout", duration.in(&d.ReadTimeout), 0, "10s", "Time limit of a login, or of the read of one resource."},
		{"rate-limit-qps", number.in(&d.RateLimit.QPS), 0, "0", "Requests a second to each service of each region; 0 means no limit."},
		{"rate-limit-burst", integer.in(&d.RateLimit.Burst), 0, "", "Requests that may go at once. Unset means rate-limit-qps, rounded up."},

		{"use-clouds", boolean.in(&d.useClouds), 0, "false", "Fill the keys that this section leaves empty from clouds.yaml."},
		{"clouds-file", text(&d.cloudsFile), leadsToFile, "", "The path of clouds.yaml. Unset means search for it."},
		{"cloud", text(&d.cloud), leadsToFile, "", "The entry in clouds.yaml, which implies use-clouds. Unset means OS_CLOUD, or the only one."},
		{"secret-name", inTree, 0, "", "Has no effect."},
		{"secret-namespace", inTree, 0, "", "Has no effect."},
		{"kubeconfig-path", inTree, 0, "", "Has no effect."},
	}
	return append(keys, oidcKeys(&a.OIDC)...)
}

func (d *draft) loadBalancerKeys() []key {
	lb := &d.LoadBalancer
	return []key{
		{"enabled", boolean.inOptional(&lb.Enabled), 0, "true", "False keeps balancers out of the region."},
		{"use-octavia", boolean.inOptional(&lb.UseOctavia), 0, "true", "False prefers Neutron-LBaaS where the region has it."},
		{"lb-version", text(&lb.Version), 0, "v2", "The only version is v2."},
		{"lb-provider", optionalText(&lb.Provider), 0, "amphora", "The provider of new balancers. Unset on a cloud without amphora, it is the one that the cloud has. Empty means the cloud's default."},
		{"lb-method", text(&lb.Method), 0, "ROUND_ROBIN", "The algorithm of pools. With ovn, the default is SOURCE_IP_PORT."},
		{"flavor-id", optionalText(&lb.FlavorID), regionBound, "", "Octavia's flavor for new balancers."},
		{"availability-zone", optionalText(&lb.AvailabilityZone), regionBound, "", "Octavia's zone for new balancers."},
		{"internal-lb", boolean.in(&lb.Internal), 0, "false", "Give no balancer a floating IP."},
		{"create-monitor", boolean.inOptional(&lb.CreateMonitor), 0, "",
			"Give each pool a health monitor. Unset means only for new ports of Services with externalTrafficPolicy Local."},
		{"monitor-delay", duration.in(&lb.MonitorDelay), 0, "5s", "Time between probes, cut to whole seconds. New monitors for Local traffic are quicker by default."},
		{"monitor-timeout", duration.in(&lb.MonitorTimeout), 0, "3s", "Time limit of a probe, cut to whole seconds."},
		{"monitor-max-retries", integer.in(&lb.MonitorMaxRetries), 0, "1", "Good probes that bring a member up."},
		{"monitor-max-retries-down", integer.in(&lb.MonitorMaxRetriesDown), 0, "3", "Failed probes that take a member down."},
		{"member-regions", text(&lb.MemberRegions), 0, "",
			"Which Nodes become members: local, all or fallback. Unset means local, unless the balancer has remote members already."},
		{"node-selector", text(&lb.NodeSelector), 0, "", "Labels that members must have: key=value,key."},
		{"manage-security-groups", onOrOff{&lb.ManageSecurityGroups, &lb.NeverManageSecurityGroups}, 0, "",
			"Open each Service's node ports to its balancer. Unset means only for a new balancer that the Nodes' groups would block."},
		{"enable-ingress-hostname", boolean.in(&lb.EnableIngressHostname), 0, "false",
			"With the PROXY protocol, publish ADDRESS.SUFFIX instead of the address."},
		{"ingress-hostname-suffix", text(&lb.IngressHostnameSuffix), 0, "nip.io", "The suffix of such hostnames."},
		{"default-tls-container-ref", optionalText(&lb.DefaultTLSContainerRef), regionBound, "",
			"A certificate with which every listener terminates TLS."},
		{"container-store", text(&lb.ContainerStore), 0, "barbican", "Where certificates are kept: barbican, or external for no check."},
		{"max-shared-lb", atLeastOne.in(&lb.MaxShared), 0, "2", "Services that may use one balancer."},
		{"cascade-delete", boolean.inOptional(&lb.CascadeDelete), 0, "true", "False deletes a balancer's parts one by one."},
		{"provider-requires-serial-api-calls", boolean.in(&lb.SerialAPICalls), 0, "false", "Change a pool's members one by one."},
		{"workers", integer.in(&lb.Workers), 0, "10", "Services whose balancers in the region are worked on at the same time."},
		{"publish", text(&lb.Publish), 0, "healthy",
			"Which regions' addresses a Service's status lists: all, healthy or failover. A Service takes it from its home region."},
		{"drain", boolean.in(&lb.Drain), 0, "false", "Keep the region's addresses out of every Service's status. No annotation overrides true."},
		{"health-url", text(&lb.HealthURL), regionBound | secret, "",
			"A URL that answers 2xx while clients outside the sites reach the region, and 503 while they do not."},
		{"early-failover", boolean.inOptional(&d.cluster.EarlyFailover), clusterWide, "true",
			"Withdraw a region as soon as its Nodes neither renew their Leases nor answer a probe."},
		{"default-regions", list{field: &d.cluster.DefaultRegions, commas: true}, clusterWide, "",
			"The regions of a new Service that names none, or * for all. Unset means the default region."},
		{"load-balancer-class", text(&d.cluster.LoadBalancerClass), clusterWide, "",
			"Serve only the Services with this spec.loadBalancerClass, beside another controller. A change needs a restart."},
		{"drain-nodes", onOrOff{&lb.DrainNodes, &lb.NeverDrainNodes}, 0, "",
			"Send no new connections to Nodes that are cordoned, not Ready or tainted for removal. Unset means true, except for cordoned Nodes on ovn."},
		{"release-delay", duration.inOptional(&lb.ReleaseDelay), 0, "10m",
			"How long a balancer serves on in a region that its Service has left, once its address is out of the status."},
		{"adopt-cluster", text(&lb.AdoptCluster), 0, "",
			"The ID of an earlier cluster. Each Service takes over the balancers that a Service of the same namespace and name had there."},
		{"resync-period", duration.inOptional(&d.cluster.ResyncPeriod), clusterWide, "1h",
			"How often balancers are checked for drift; 0 means never."},
		{"node-security-group", obsolete("security groups are found without it"), 0, "", "Has no effect."},
	}
}

// networkKeys are the keys that [LoadBalancer] and its classes share.
func networkKeys(n *Networks) []key {
	return []key{
		{"subnet-id", optionalText(&n.SubnetID), regionBound, "", "The subnet of the balancer's own address."},
		{"network-id", optionalText(&n.NetworkID), regionBound, "", "The network of the balancer's own address."},
		{"member-subnet-id", optionalText(&n.MemberSubnetID), regionBound, "", "The subnet through which members are reached."},
		{"floating-network-id", optionalText(&n.FloatingNetworkID), regionBound, "", "The external network; empty means detect it."},
		{"floating-subnet-id", optionalText(&n.FloatingSubnetID), regionBound, "", "The subnet of floating IPs."},
		{"floating-subnet", text(&n.FloatingSubnet), 0, "", "Such subnets by name: a glob, or a regular expression after ~. A leading ! negates."},
		{"floating-subnet-tags", text(&n.FloatingSubnetTags), 0, "",
			"Such subnets by tag: a,b has any, &a,b has all, !a,b lacks one, !&a,b has none."},
	}
}
