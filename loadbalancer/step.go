package loadbalancer

import (
	"context"
	"fmt"
)

// Step is one write to OpenStack.
type Step struct {
	Action Action `json:"action"`
	// Resource is "load balancer", "listener", "pool", "member", "health monitor",
	// "floating IP", "security group", "security group rule" or "port". More may come.
	Resource string `json:"resource"`
	// Detail says which one, and what changes. It is for people.
	Detail string `json:"detail"`
}

// String returns the step as a line for people.
func (s Step) String() string { return fmt.Sprintf("%s %s %s", s.Action, s.Resource, s.Detail) }

// Action is what a Step does.
type Action string

// The actions. Detach and Delete take away something that may be in use.
const (
	Create Action = "create"
	Update Action = "update"
	Detach Action = "detach"
	Delete Action = "delete"
)

// Programs read these in a Step, so none can change.
const (
	aBalancer   = "load balancer"
	aListener   = "listener"
	aPool       = "pool"
	aMember     = "member"
	aMonitor    = "health monitor"
	aFloatingIP = "floating IP"
	aGroup      = "security group"
	aRule       = "security group rule"
	aPort       = "port"
)

// step is a Step that can be taken.
type step struct {
	Step
	do func(context.Context, *clients) error
	// chain names the steps that depend on each other. When one is refused the
	// rest of its chain is skipped, and of an unnamed chain, everything.
	chain string
	// exposes marks a step that waits for all others, and is skipped if any failed.
	exposes bool
	// upkeep marks what may follow from a change of Nodes alone.
	upkeep bool
	// excuse, if set, is the reason of the event that is all that a refusal causes.
	excuse string
}

// locks reports whether the step needs the balancer at rest, and leaves it pending.
func (s step) locks() bool {
	switch s.Resource {
	case aBalancer, aListener, aPool, aMember, aMonitor:
		return true
	}
	return false
}

// script collects steps.
type script struct {
	steps []step
	chain string
}

// add returns the step, which is valid until the next add.
func (s *script) add(action Action, resource, detail string, do func(context.Context, *clients) error) *step {
	s.steps = append(s.steps, step{Step: Step{action, resource, detail}, do: do, chain: s.chain})
	return &s.steps[len(s.steps)-1]
}
