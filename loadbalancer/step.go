package loadbalancer

import "fmt"

// Step is one write to OpenStack.
type Step struct {
	Action Action `json:"action"`
	// Resource is "load balancer", "listener", "pool", "member", "health monitor",
	// "floating IP", "security group", "security group rule", "port" or "tag". More may come.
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
