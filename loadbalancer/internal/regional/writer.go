package regional

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go.uber.org/multierr"

	"github.com/regionstack/regionstack/internal/openstack/lbaasclient"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/internal/openstack/neutronclient"
	"github.com/regionstack/regionstack/internal/openstack/rest"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// Source ranges on ovn can take thousands of rules. A long run of them is created in bulk.
const (
	minRulesInBulk = 10
	maxRulesInBulk = 100
)

// created holds what the steps of one plan have created.
type created struct {
	// ids holds the real ID for each placeholder.
	ids        map[string]string
	balancerID string
	floatingIP netip.Addr
	// defaultRules are those that Neutron has put in the new security group.
	defaultRules []neutron.Rule
}

// resolve returns the real ID for a placeholder, and any other ID as it is.
func (c *created) resolve(id string) string { return cmp.Or(c.ids[id], id) }

// writer turns steps into requests. Nothing else in this package writes to OpenStack.
type writer struct {
	reconciler *Reconciler
	// neutron is true if the balancer is on Neutron-LBaaS.
	neutron bool
	created *created
}

// take takes the first of the steps, or several rules at once. It returns how many
// it took. If there is an error, it is that of the next step.
func (w writer) take(ctx context.Context, steps []planner.Step) (taken int, err error) {
	step := steps[0]
	twin, isOnTwin := step.Op.(planner.OnTwin)
	if isOnTwin {
		step.Op = twin.Op
	}
	var id string
	if step.ChangesBalancer() {
		client, openErr := w.reconciler.backends.Open(ctx, w.reconciler.region, w.neutron)
		if openErr != nil {
			return 0, openErr
		}
		id, err = w.writeBalancer(ctx, client, step.Op)
	} else {
		service, openErr := w.reconciler.region.Network(ctx)
		if openErr != nil {
			return 0, openErr
		}
		client := neutronclient.Client{ServiceClient: service, Locks: &w.reconciler.locks}
		if rules := w.leadingRules(steps); len(rules) >= minRulesInBulk {
			return createRules(ctx, client, rules)
		}
		id, err = w.writeNetwork(ctx, client, step.Op)
	}
	if err != nil {
		return 0, err
	}
	if step.Creates != "" {
		if w.created.ids == nil {
			w.created.ids = map[string]string{}
		}
		w.created.ids[step.Creates] = id
	}
	return 1, nil
}

// writeBalancer returns the ID of what it has created, if anything.
func (w writer) writeBalancer(ctx context.Context, client *lbaasclient.Backend, op planner.Op) (id string, err error) {
	resolve := w.created.resolve
	switch op := op.(type) {
	case planner.CreateBalancer:
		w.created.balancerID, err = client.Create(ctx, op.Balancer)
		return w.created.balancerID, explainDisabledProvider(ctx, client, err)
	case planner.RelabelBalancer:
		return "", client.Relabel(ctx, op.ID, op.Labels)
	case planner.DeleteBalancer:
		return "", client.Delete(ctx, op.ID, op.Cascade)

	case planner.CreateListener:
		return client.CreateListener(ctx, op.BalancerID, op.Listener)
	case planner.UpdateListener:
		return "", client.UpdateListener(ctx, op.ID, op.Settings)
	case planner.DeleteListener:
		return "", client.DeleteListener(ctx, op.ID)

	case planner.CreatePool:
		return client.CreatePool(ctx, resolve(op.ListenerID), op.Pool)
	case planner.SetPersistence:
		return "", client.SetPersistence(ctx, op.PoolID, op.Persistence)
	case planner.SetAlgorithm:
		return "", client.SetAlgorithm(ctx, op.PoolID, op.Algorithm)
	case planner.DescribePool:
		return "", client.DescribePool(ctx, op.PoolID, op.Description)
	case planner.RetagPool:
		return "", client.RetagPool(ctx, op.PoolID, op.Tags)
	case planner.ReapplyPool:
		return "", client.ReapplyPool(ctx, resolve(op.PoolID))
	case planner.DeletePool:
		return "", client.DeletePool(ctx, op.ID)

	case planner.SetMembers:
		return "", client.SetMembers(ctx, resolve(op.PoolID), op.Members)
	case planner.MergeMembers:
		return "", client.MergeMembers(ctx, resolve(op.PoolID), op.Members)
	case planner.CreateMember:
		return client.CreateMember(ctx, resolve(op.PoolID), op.Member)
	case planner.SetMonitorPort:
		return "", client.SetMonitorPort(ctx, op.PoolID, op.ID, op.Port)
	case planner.ReweighMember:
		return "", client.ReweighMember(ctx, op.PoolID, op.Member)
	case planner.DeleteMember:
		return "", client.DeleteMember(ctx, op.PoolID, op.ID)

	case planner.CreateMonitor:
		return client.CreateMonitor(ctx, resolve(op.PoolID), op.Monitor)
	case planner.UpdateMonitor:
		return "", client.UpdateMonitor(ctx, resolve(op.ID), op.Settings)
	case planner.DeleteMonitor:
		return "", client.DeleteMonitor(ctx, op.ID)
	}
	return "", fmt.Errorf("unknown operation %T", op)
}

// explainDisabledProvider adds the remedy if Octavia has refused a balancer for its provider.
func explainDisabledProvider(ctx context.Context, client *lbaasclient.Backend, refusal error) error {
	if !rest.Refused(refusal) || !strings.Contains(refusal.Error(), "is not enabled") {
		return refusal
	}
	enabled, err := client.Providers(ctx)
	if err != nil {
		return fmt.Errorf("%w; set lb-provider to one that the region has", refusal)
	}
	return fmt.Errorf("%w; set lb-provider to one of %q", refusal, enabled)
}

// writeNetwork returns the ID of what it has created, if anything.
func (w writer) writeNetwork(ctx context.Context, client neutronclient.Client, op planner.Op) (id string, err error) {
	resolve := w.created.resolve
	switch op := op.(type) {
	case planner.AllocateFloatingIP:
		ip, err := allocateFloatingIP(ctx, client, op)
		w.created.floatingIP = ip.Address
		return ip.ID, err
	case planner.AttachFloatingIP:
		target := neutron.FloatingIP{PortID: op.PortID, FixedIP: op.FixedIP}
		err := client.UpdateFloatingIP(ctx, resolve(op.ID), target)
		if rest.Refused(err) && op.FallbackID != "" {
			err = multierr.Append(err, client.UpdateFloatingIP(ctx, op.FallbackID, target))
		}
		return "", explainUnreachableNetwork(err)
	case planner.DetachFloatingIP:
		return "", client.DetachFloatingIP(ctx, op.ID)
	case planner.DescribeFloatingIP:
		return "", client.UpdateFloatingIP(ctx, op.ID, neutron.FloatingIP{Description: op.Description})
	case planner.ReleaseFloatingIP:
		return "", client.DeleteFloatingIP(ctx, op.ID)

	case planner.CreateGroup:
		group, err := client.CreateGroup(ctx, op.Group)
		w.created.defaultRules = group.Rules
		return group.ID, err
	case planner.DeleteDefaultRules:
		for _, rule := range w.created.defaultRules {
			if err := client.DeleteRule(ctx, rule.ID); err != nil {
				return "", err
			}
		}
		return "", nil
	case planner.DeleteGroup:
		return "", client.DeleteGroup(ctx, op.ID)

	case planner.CreateRule:
		return "", client.CreateRule(ctx, w.resolveRule(op.Rule))
	case planner.DeleteRule:
		return "", client.DeleteRule(ctx, op.ID)

	case planner.JoinGroup:
		groupID := resolve(op.GroupID)
		return "", w.reconciler.portEdits.edit(ctx, client, op.PortID, func(groupIDs []string) []string {
			if op.Exclusive {
				return []string{groupID}
			}
			return append(without(groupIDs, groupID), groupID)
		})
	case planner.LeaveGroup:
		return "", w.reconciler.portEdits.edit(ctx, client, op.PortID, func(groupIDs []string) []string { return without(groupIDs, op.GroupID) })
	case planner.UntagPort:
		return "", client.RemoveTag(ctx, neutron.Ports, op.PortID, op.Tag)

	case planner.AddTag:
		return "", client.AddTag(ctx, op.Collection, resolve(op.ID), op.Tag)
	case planner.RemoveTag:
		return "", client.RemoveTag(ctx, op.Collection, op.ID, op.Tag)
	}
	return "", fmt.Errorf("unknown operation %T", op)
}

// allocateFloatingIP tries the next source only after a refusal. After any other error, an address may have been allocated.
func allocateFloatingIP(ctx context.Context, client neutronclient.Client, op planner.AllocateFloatingIP) (neutron.FloatingIP, error) {
	var refusal error
	for _, source := range op.Sources {
		op.IP.NetworkID = source.NetworkID
		op.IP.SubnetID = source.SubnetID
		made, err := client.CreateFloatingIP(ctx, op.IP)
		if !rest.Refused(err) {
			return made, err
		}
		if refusal == nil || !isUnreachableNetwork(err) { // Any other reason tells the user more.
			refusal = err
		}
	}
	return neutron.FloatingIP{}, explainUnreachableNetwork(refusal)
}

func isUnreachableNetwork(err error) bool {
	refusal, ok := errors.AsType[*rest.Error](err)
	return ok && refusal.Kind == "ExternalGatewayForFloatingIPNotFound"
}

func explainUnreachableNetwork(err error) error {
	if !isUnreachableNetwork(err) {
		return err
	}
	return fmt.Errorf("%w; connect the two with a router, choose others with floating-network-id and subnet-id, or set %s to true", err, settings.KeyInternal)
}

func (w writer) resolveRule(rule neutron.Rule) neutron.Rule {
	rule.GroupID = w.created.resolve(rule.GroupID)
	rule.SourceGroupID = w.created.resolve(rule.SourceGroupID)
	return rule
}

// leadingRules returns the rules that the first steps add to one group.
func (w writer) leadingRules(steps []planner.Step) (rules []neutron.Rule) {
	for _, step := range steps[:min(len(steps), maxRulesInBulk)] {
		op, isRule := step.Op.(planner.CreateRule)
		rule := w.resolveRule(op.Rule)
		if !isRule || (len(rules) > 0 && rule.GroupID != rules[0].GroupID) {
			break
		}
		rules = append(rules, rule)
	}
	return rules
}

// createRules returns how many of the rules it has created. Neutron refuses a list
// as a whole, so they are then sent one by one. That creates as many as the quota
// allows, and shows which one is at fault.
func createRules(ctx context.Context, client neutronclient.Client, rules []neutron.Rule) (int, error) {
	err := client.CreateRules(ctx, rules)
	if err == nil {
		return len(rules), nil
	}
	if !rest.Refused(err) {
		return 0, err
	}
	for i, rule := range rules {
		if err := client.CreateRule(ctx, rule); err != nil {
			return i, err
		}
	}
	return len(rules), nil
}

// without never returns nil, which would leave the port's list as it is.
func without(ids []string, id string) []string {
	return slices.DeleteFunc(append([]string{}, ids...), func(other string) bool { return other == id })
}
