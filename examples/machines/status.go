package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"time"

	"github.com/regionstack/regionstack/loadbalancer"
)

// status is all that must outlast the process. It has nothing of server groups, which are found by their owner.
type status struct {
	Machines map[string]placement `json:"machines"`
	Balancer loadbalancer.State   `json:"balancer,omitzero"`
}

// placement is where a machine is, or may be. It is saved before the server is asked
// for. So after a crash or a lost reply, no other region gets the same machine.
type placement struct {
	Region  string    `json:"region"`
	AskedAt time.Time `json:"askedAt,omitzero"`
	// ServerID is empty until the server has been seen. Address is invalid until it has booted.
	ServerID string     `json:"serverID,omitzero"`
	Address  netip.Addr `json:"address,omitzero"`
}

// settleTime is how long Nova may go on with a create whose reply we did not get.
const settleTime = 2 * time.Minute

// mayStillAppear reports whether a server that Nova does not list may yet be on its way.
func (p placement) mayStillAppear() bool {
	return p.ServerID == "" && time.Since(p.AskedAt) < settleTime
}

func loadStatus(path string) (status, error) {
	s := status{Machines: map[string]placement{}}
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &s)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return status{}, fmt.Errorf("the status in %s: %w", path, err)
	}
	return s, nil
}

// save replaces the file in one step.
func (s status) save(path string) error {
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
