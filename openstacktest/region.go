package openstacktest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest/internal/api"
	"github.com/regionstack/regionstack/openstacktest/internal/barbican"
	"github.com/regionstack/regionstack/openstacktest/internal/cinder"
	"github.com/regionstack/regionstack/openstacktest/internal/glance"
	"github.com/regionstack/regionstack/openstacktest/internal/neutron"
	"github.com/regionstack/regionstack/openstacktest/internal/nova"
	"github.com/regionstack/regionstack/openstacktest/internal/octavia"
)

// Region is one region of a Cloud. Its methods change the state directly: they
// make no request and no Fault hinders them.
type Region struct {
	cloud        *Cloud
	opts         RegionOptions
	installation *installation
	endpoints    []*endpoint

	nova     *nova.Service
	neutron  *neutron.Service
	octavia  *octavia.Service
	barbican *barbican.Service
	glance   *glance.Service
	cinder   *cinder.Service
}

func (c *Cloud) addRegion(opts RegionOptions) error {
	if opts.Name == "" {
		return errors.New("a region needs a Name")
	}
	opts.KeystoneRegion = cmp.Or(opts.KeystoneRegion, opts.Name)
	novaVersion, ok := api.ParseVersion(cmp.Or(opts.MaxMicroversion, "2.100"))
	if !ok || novaVersion.Major != 2 || novaVersion.Minor < 1 {
		return fmt.Errorf("MaxMicroversion is %q; want 2.1 or a later 2.x", opts.MaxMicroversion)
	}
	octaviaVersion, ok := api.ParseVersion(cmp.Or(opts.OctaviaVersion, "2.30"))
	if !ok || octaviaVersion.Major != 2 {
		return fmt.Errorf("OctaviaVersion is %q; want 2.0 or a later 2.x", opts.OctaviaVersion)
	}
	in, err := c.installationFor(opts)
	if err != nil {
		return err
	}
	r := &Region{cloud: c, opts: opts, installation: in}
	r.makeServices(len(c.regions), novaVersion, octaviaVersion)
	r.makeEndpoints()
	for _, e := range r.endpoints {
		if err := c.wire.listen(e); err != nil {
			return err
		}
	}
	in.regions = append(in.regions, r)
	c.regions = append(c.regions, r)
	return nil
}

// installationFor returns the installation of a new region, which is made if the region is its first.
func (c *Cloud) installationFor(opts RegionOptions) (*installation, error) {
	var shared *installation
	for _, other := range c.regions {
		switch {
		case other.opts.Name == opts.Name:
			return nil, errors.New("two regions have this Name")
		case other.opts.Installation != opts.Installation:
		case other.opts.KeystoneRegion == opts.KeystoneRegion:
			return nil, fmt.Errorf("its Keystone has a region %q already; give it another Installation", opts.KeystoneRegion)
		default:
			shared = other.installation
		}
	}
	if shared != nil {
		return shared, nil
	}
	return c.newInstallation(opts.Installation)
}

func (r *Region) makeServices(index int, novaVersion, octaviaVersion api.Version) {
	ids, pageSize, projectID := &r.cloud.ids, r.cloud.opts.PageSize, r.ProjectID()
	r.barbican = barbican.New(barbican.Options{
		IDs: ids, ProjectID: projectID, URL: func() string { return r.mustFindEndpoint(KeyManager).origin },
	})
	r.neutron = neutron.New(neutron.Options{
		IDs: ids, PageSize: pageSize, Region: r.opts.Name, ProjectID: projectID,
		Index: index, ChosenFloatingIPs: r.opts.ChosenFloatingIPs,
	})
	r.glance = glance.New(glance.Options{IDs: ids, PageSize: pageSize})
	r.cinder = cinder.New(cinder.Options{IDs: ids, PageSize: pageSize})
	r.nova = nova.New(nova.Options{
		IDs: ids, PageSize: pageSize, Region: r.opts.Name, ProjectID: projectID,
		UserID: r.installation.keystone.UserID(), MaxMicroversion: novaVersion.Minor, Network: r.neutron, Volumes: r.cinder,
	})
	r.octavia = octavia.New(octavia.Options{
		IDs: ids, PageSize: pageSize, Region: r.opts.Name, ProjectID: projectID,
		MinorVersion: octaviaVersion.Minor, Providers: r.opts.Providers,
		CreateTime: r.cloud.opts.CreateTime, ChangeTime: r.cloud.opts.ChangeTime, Network: r.neutron, Certificates: r.barbican,
	})
}

func (r *Region) makeEndpoints() {
	networking := r.neutron.API()
	if r.opts.NeutronLBaaS {
		r.neutron.AddExtension("lbaasv2")
		networking.Routes = append(networking.Routes, r.octavia.LBaaSRoutes()...)
	}
	r.endpoints = []*endpoint{
		r.newEndpoint(Compute, r.nova.API()),
		r.newEndpoint(Networking, networking),
		r.newEndpoint(KeyManager, r.barbican.API()),
		r.newEndpoint(Images, r.glance.API()),
		r.newEndpoint(BlockStorage, r.cinder.API()),
	}
	if !r.opts.NoOctavia {
		r.endpoints = append(r.endpoints, r.newEndpoint(LoadBalancing, r.octavia.API()))
	}
}

func (r *Region) newEndpoint(service Service, definition api.Definition) *endpoint {
	return &endpoint{Definition: definition, service: service, cloud: r.cloud, installation: r.installation, region: r}
}

// Name returns the region's name.
func (r *Region) Name() string { return r.opts.Name }

// URL returns the public URL of a service, as the catalog has it.
func (r *Region) URL(service Service) string {
	defer r.lock()()
	return r.mustFindEndpoint(service).catalogURL(config.InterfacePublic)
}

// findEndpoint returns nil if the region lacks the service.
func (r *Region) findEndpoint(service Service) *endpoint {
	if i := slices.IndexFunc(r.endpoints, func(e *endpoint) bool { return e.service == service }); i >= 0 {
		return r.endpoints[i]
	}
	return r.installation.endpoints[service]
}

func (r *Region) mustFindEndpoint(service Service) *endpoint {
	e := r.findEndpoint(service)
	if e == nil {
		panic(fmt.Sprintf("openstacktest: region %q has no service %q", r.opts.Name, service))
	}
	return e
}

// lock takes the Cloud's lock, brings the load balancers up to date, and returns what releases it.
func (r *Region) lock() (unlock func()) {
	r.cloud.mu.Lock()
	r.octavia.FinishDueChanges()
	return r.cloud.mu.Unlock
}

// finishDueTasks ends the work in Nova and Cinder that a client has seen, or whose time is up.
func (r *Region) finishDueTasks() {
	r.nova.FinishDueTasks()
	r.cinder.FinishDueTasks()
}

// locked gets a resource of the region under the Cloud's lock.
func locked[T any](r *Region, get func(id string) T, id string) T {
	defer r.lock()()
	return get(id)
}
