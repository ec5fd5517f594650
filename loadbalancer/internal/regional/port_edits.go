package regional

import (
	"context"
	"errors"
	"sync"

	"github.com/regionstack/regionstack/internal/keylock"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/internal/openstack/neutronclient"
	"github.com/regionstack/regionstack/internal/openstack/rest"
)

// portEdits changes the security groups of ports. A new Node's port needs the group of every Service,
// and takes one write at a time. So the edits that wait for the same port share the next write. The zero value is ready.
type portEdits struct {
	turns keylock.Set

	mu sync.Mutex
	// waiting holds the edits that no write has taken up yet, by the port's ID.
	waiting map[string][]*portEdit
}

type portEdit struct {
	change func(groupIDs []string) []string
	// isDone is guarded by the port's turn.
	isDone bool
}

// edit succeeds if the port has gone with its server.
func (q *portEdits) edit(ctx context.Context, client neutronclient.Client, portID string, change func([]string) []string) error {
	own := &portEdit{change: change}
	q.add(portID, own)
	unlock, err := q.turns.Lock(ctx, portID)
	if err != nil {
		q.take(portID) // The others then write by themselves.
		return err
	}
	defer unlock()
	if own.isDone {
		return nil
	}
	if batch := q.take(portID); len(batch) > 1 {
		// After a refusal each edit is made alone, so that its own Service gets the error.
		if err := writeEdits(ctx, client, portID, batch); own.isDone || (err != nil && !rest.Refused(err)) {
			return err
		}
	}
	return writeEdits(ctx, client, portID, []*portEdit{own})
}

func (q *portEdits) add(portID string, e *portEdit) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.waiting == nil {
		q.waiting = map[string][]*portEdit{}
	}
	q.waiting[portID] = append(q.waiting[portID], e)
}

func (q *portEdits) take(portID string) []*portEdit {
	q.mu.Lock()
	defer q.mu.Unlock()
	batch := q.waiting[portID]
	delete(q.waiting, portID)
	return batch
}

func writeEdits(ctx context.Context, client neutronclient.Client, portID string, batch []*portEdit) error {
	err := client.EditPort(ctx, portID, func(p neutron.Port) neutron.PortLists {
		groupIDs := p.SecurityGroups
		for _, e := range batch {
			groupIDs = e.change(groupIDs)
		}
		return neutron.PortLists{SecurityGroups: groupIDs}
	})
	if refusal, ok := errors.AsType[*rest.Error](err); ok && refusal.Kind == "PortNotFound" {
		err = nil
	}
	for _, e := range batch {
		e.isDone = err == nil
	}
	return err
}
