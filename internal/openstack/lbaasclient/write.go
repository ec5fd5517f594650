package lbaasclient

import (
	"context"
	"net/url"

	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/internal/openstack/rest"
)

// Each write leaves the whole balancer pending. A create returns the ID of what it made.

// Create makes a balancer. It must have no children: if Octavia refuses one of those, it leaves the balancer's port behind.
func (b *Backend) Create(ctx context.Context, lb lbaas.Balancer) (id string, err error) {
	return b.create(ctx, "loadbalancer", lb, balancers)
}

// Relabel replaces a balancer's labels.
func (b *Backend) Relabel(ctx context.Context, id string, labels lbaas.Labels) error {
	return rest.Put(ctx, b.client, "loadbalancer", labels, root, balancers, id)
}

// Delete removes a balancer, and with cascade its children.
func (b *Backend) Delete(ctx context.Context, id string, cascade bool) error {
	var query url.Values
	if cascade {
		query = url.Values{"cascade": {"true"}}
	}
	return rest.Delete(ctx, b.client, query, root, balancers, id)
}

// CreateListener makes a listener without its pool.
func (b *Backend) CreateListener(ctx context.Context, balancerID string, l lbaas.Listener) (id string, err error) {
	body := lbaas.Listener{BalancerID: balancerID, Protocol: l.Protocol, Port: l.Port, ListenerSettings: l.ListenerSettings}
	return b.create(ctx, "listener", body, listeners)
}

// UpdateListener changes the settings that are not zero.
func (b *Backend) UpdateListener(ctx context.Context, id string, settings lbaas.ListenerSettings) error {
	return rest.Put(ctx, b.client, "listener", settings, root, listeners, id)
}

// DeleteListener removes a listener, and leaves its pool.
func (b *Backend) DeleteListener(ctx context.Context, id string) error {
	return rest.Delete(ctx, b.client, nil, root, listeners, id)
}

// CreatePool makes a pool without members or monitor.
func (b *Backend) CreatePool(ctx context.Context, listenerID string, p lbaas.Pool) (id string, err error) {
	body := lbaas.Pool{
		ListenerID: listenerID, Name: p.Name, Description: p.Description, Tags: p.Tags,
		Protocol: p.Protocol, Algorithm: p.Algorithm, Persistence: p.Persistence,
	}
	return b.create(ctx, "pool", body, pools)
}

// poolUpdate holds what can be changed of a pool. A zero field is not sent.
type poolUpdate struct {
	// Enabled is always true. From version 5 of the ovn provider, an update without it ends in ERROR.
	Enabled     bool     `json:"admin_state_up"`
	Algorithm   string   `json:"lb_algorithm,omitzero"`
	Description string   `json:"description,omitzero"`
	Tags        []string `json:"tags,omitzero"`
	// Persistence points to nil to turn it off.
	Persistence **lbaas.Persistence `json:"session_persistence,omitzero"`
}

func (b *Backend) updatePool(ctx context.Context, id string, update poolUpdate) error {
	update.Enabled = true
	return rest.Put(ctx, b.client, "pool", update, root, pools, id)
}

// SetAlgorithm changes a pool's algorithm.
func (b *Backend) SetAlgorithm(ctx context.Context, id, algorithm string) error {
	return b.updatePool(ctx, id, poolUpdate{Algorithm: algorithm})
}

// SetPersistence changes a pool's persistence. Nil turns it off.
func (b *Backend) SetPersistence(ctx context.Context, id string, to *lbaas.Persistence) error {
	return b.updatePool(ctx, id, poolUpdate{Persistence: &to})
}

// DescribePool changes a pool's description.
func (b *Backend) DescribePool(ctx context.Context, id, description string) error {
	return b.updatePool(ctx, id, poolUpdate{Description: description})
}

// RetagPool replaces a pool's tags.
func (b *Backend) RetagPool(ctx context.Context, id string, tags []string) error {
	return b.updatePool(ctx, id, poolUpdate{Tags: tags})
}

// ReapplyPool has the provider apply a pool again, as it is.
func (b *Backend) ReapplyPool(ctx context.Context, id string) error {
	return b.updatePool(ctx, id, poolUpdate{})
}

// DeletePool removes a pool with its members.
func (b *Backend) DeletePool(ctx context.Context, id string) error {
	return rest.Delete(ctx, b.client, nil, root, pools, id)
}

// SetMembers replaces all members of a pool. ovn needs the subnet even of those that stay.
func (b *Backend) SetMembers(ctx context.Context, poolID string, all []lbaas.Member) error {
	return b.sendBatch(ctx, nil, poolID, all)
}

// MergeMembers adds or updates some members of a pool, and leaves the others.
func (b *Backend) MergeMembers(ctx context.Context, poolID string, some []lbaas.Member) error {
	return b.sendBatch(ctx, url.Values{"additive_only": {"true"}}, poolID, some)
}

func (b *Backend) sendBatch(ctx context.Context, query url.Values, poolID string, all []lbaas.Member) error {
	type entry struct {
		lbaas.Member
		MonitorPort *int `json:"monitor_port"`
	}
	body := make([]entry, len(all))
	for i, m := range all {
		m.ID = ""
		m.Status = ""
		body[i] = entry{m, portOrNull(m.MonitorPort)}
	}
	return rest.PutWith(ctx, b.client, query, members, body, root, pools, poolID, members)
}

// CreateMember adds one member.
func (b *Backend) CreateMember(ctx context.Context, poolID string, m lbaas.Member) (id string, err error) {
	return b.create(ctx, "member", m, pools, poolID, members)
}

// SetMonitorPort changes where a member is probed. Zero means at its own port.
func (b *Backend) SetMonitorPort(ctx context.Context, poolID, id string, port int) error {
	return rest.Put(ctx, b.client, "member", map[string]*int{"monitor_port": portOrNull(port)}, root, pools, poolID, members, id)
}

// ReweighMember changes a member's name, its weight, and whether it is enabled and a backup.
func (b *Backend) ReweighMember(ctx context.Context, poolID string, m lbaas.Member) error {
	body := struct {
		Name    string `json:"name"`
		Weight  int    `json:"weight"`
		Enabled bool   `json:"admin_state_up"`
		Backup  *bool  `json:"backup,omitzero"`
	}{m.Name, ptr.Deref(m.Weight, 1), ptr.Deref(m.Enabled, true), m.Backup}
	return rest.Put(ctx, b.client, "member", body, root, pools, poolID, members, m.ID)
}

// DeleteMember removes one member.
func (b *Backend) DeleteMember(ctx context.Context, poolID, id string) error {
	return rest.Delete(ctx, b.client, nil, root, pools, poolID, members, id)
}

// CreateMonitor gives a pool its monitor.
func (b *Backend) CreateMonitor(ctx context.Context, poolID string, m lbaas.Monitor) (id string, err error) {
	m.PoolID = poolID
	return b.create(ctx, "healthmonitor", m, monitors)
}

// UpdateMonitor changes a monitor.
func (b *Backend) UpdateMonitor(ctx context.Context, id string, settings lbaas.MonitorSettings) error {
	return rest.Put(ctx, b.client, "healthmonitor", settings, root, monitors, id)
}

// DeleteMonitor removes a monitor.
func (b *Backend) DeleteMonitor(ctx context.Context, id string) error {
	return rest.Delete(ctx, b.client, nil, root, monitors, id)
}

func (b *Backend) create(ctx context.Context, key string, body any, path ...string) (id string, err error) {
	made, err := rest.Post[lbaas.Ref](ctx, b.client, key, body, append([]string{root}, path...)...)
	return made.ID, err
}

func portOrNull(port int) *int {
	if port == 0 {
		return nil
	}
	return &port
}
