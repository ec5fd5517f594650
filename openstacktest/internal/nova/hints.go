package nova

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// schedulerHints has the values of each hint. Nova keeps a single value as a list too.
type schedulerHints map[string][]string

// readHints reads the scheduler hints of a create. Nova takes a hint of any name, for the operator's own filters.
func readHints(c *api.Call) (hints schedulerHints, groupID string, refusal api.Reply) {
	var body struct {
		Plain    map[string]json.RawMessage `json:"os:scheduler_hints"`
		Prefixed map[string]json.RawMessage `json:"OS-SCH-HNT:scheduler_hints"`
	}
	if json.Unmarshal(c.Body, &body) != nil {
		return nil, "", badField("os:scheduler_hints")
	}
	given := body.Plain
	if given == nil {
		given = body.Prefixed
	}
	hints = schedulerHints{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		switch name {
		case "group":
			if json.Unmarshal(given[name], &groupID) != nil || uuid.Validate(groupID) != nil {
				return nil, "", badField(name)
			}
		case "same_host", "different_host", "query", "build_near_host_ip", "cidr", "target_cell", "different_cell":
			// A test that gives one of Nova's own hints expects it to place the server.
			return nil, "", c.NotImplemented("the scheduler hint " + name)
		}
		hints[name] = hintValues(given[name])
	}
	return hints, groupID, api.Reply{}
}

func hintValues(raw json.RawMessage) []string {
	var list []string
	if json.Unmarshal(raw, &list) == nil {
		return list
	}
	text := string(raw)
	_ = json.Unmarshal(raw, &text) // A number stays as it was written.
	return []string{text}
}
