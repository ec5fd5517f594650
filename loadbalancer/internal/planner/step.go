package planner

import (
	"fmt"
	"strings"
)

// Step is one write to OpenStack.
type Step struct {
	Op     Op
	Action Action
	// Detail says which resource it is, and what changes. It is for people.
	Detail string

	// Creates is set if later steps need the ID of what this step creates. It is the
	// placeholder that they have in the place of that ID.
	Creates string
	// Chain names the steps that depend on each other. If OpenStack refuses one, the
	// rest of its chain is skipped. If it refuses a step without a chain, all the rest is.
	Chain string
	// WarnOnRefusal, if set, is the reason of a warning. A refusal then gives that warning instead of an error.
	WarnOnRefusal string
	// Instead, if set, returns smaller steps with the same effect. They replace this one if it is refused for its size or for a quota.
	Instead func() []Step
	// Salvage, if set, returns what must still be done if this step is refused: the removals that it, or the rest of its chain, would have made.
	Salvage func() []Step
	// NeedsOpening marks a step of Plan.CloseGroup that removes what Plan.OpenGroup replaces. It is skipped if a step of that phase has failed.
	NeedsOpening bool

	turn turn
}

// turn says when a step is taken, where the backend needs monitors out of the way of other changes.
type turn int

const (
	beforeOthers turn = -1
	inOrder      turn = 0
	afterOthers  turn = 1
)

func (s Step) String() string { return fmt.Sprintf("%s %s %s", s.Action, s.Op.Resource(), s.Detail) }

// ChangesBalancer reports whether the step writes to the Service's balancer or one of its children.
// That is possible only while the balancer is not pending, and each write makes it pending.
func (s Step) ChangesBalancer() bool {
	if _, isOnTwin := s.Op.(OnTwin); isOnTwin {
		return false
	}
	switch s.Op.Resource() {
	case Balancer, Listener, Pool, Member, Monitor:
		return true
	}
	return false
}

// additionsSuffix names the chain that adds a pool's members, after the pool's own chain.
const additionsSuffix = " additions"

// FallsWith reports whether the step must be skipped once an earlier one has been refused.
func (s Step) FallsWith(refused Step) bool {
	isPlannedAnew := refused.Salvage != nil && s.Chain == refused.Chain+additionsSuffix
	return refused.Chain == "" || s.Chain == refused.Chain || isPlannedAnew
}

// Removes reports whether the step takes something away.
func (s Step) Removes() bool { return s.Action == Delete || s.Action == Detach }

// ChangesMembersOfExistingPool is false for the first members of a pool that the plan creates.
func (s Step) ChangesMembersOfExistingPool() bool {
	var poolID string
	switch op := s.Op.(type) {
	case SetMembers:
		poolID = op.PoolID
	case MergeMembers:
		poolID = op.PoolID
	case CreateMember:
		poolID = op.PoolID
	}
	return s.Op.Resource() == Member && !strings.HasPrefix(poolID, placeholderPrefix)
}

const placeholderPrefix = "new "

// Action is what a Step does. Programs read the values in a Plan, so none can change.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	Detach Action = "detach"
	Delete Action = "delete"
)

// Resource is the kind of thing that a Step writes. Programs read the values in a Plan, so none can change.
type Resource string

// The kinds of resources.
const (
	Balancer   Resource = "load balancer"
	Listener   Resource = "listener"
	Pool       Resource = "pool"
	Member     Resource = "member"
	Monitor    Resource = "health monitor"
	FloatingIP Resource = "floating IP"
	Group      Resource = "security group"
	Rule       Resource = "security group rule"
	Port       Resource = "port"
	Tag        Resource = "tag"
)

// stepList collects steps.
type stepList struct {
	steps []Step
	// chain is given to the steps that are added.
	chain string
}

// add returns the new step, so that the caller can set more fields before the next add.
func (l *stepList) add(action Action, detail string, op Op) *Step {
	l.steps = append(l.steps, Step{Op: op, Action: action, Detail: detail, Chain: l.chain})
	return &l.steps[len(l.steps)-1]
}

// create adds a step that creates something, and returns the placeholder for its ID.
func (l *stepList) create(detail string, op Op) (placeholder string) {
	placeholder = fmt.Sprintf("%s%s %s", placeholderPrefix, op.Resource(), detail)
	l.add(Create, detail, op).Creates = placeholder
	return placeholder
}
