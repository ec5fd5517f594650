package octavia

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

func (p part) tags() []string {
	switch p.kind {
	case balancerKind:
		return p.Tags
	case listenerKind:
		return p.listener.Tags
	case poolKind:
		return p.pool.Tags
	default:
		kept, _ := p.extra[extraKey{p.id(), "tags"}].([]any)
		return api.Map(kept, func(tag any) string { return fmt.Sprint(tag) })
	}
}

// checkTags refuses the tags of a write that Octavia's database would. A tag is part of a key there, and
// keys ignore case. New tags are stored before old ones are removed, so one cannot change only its case.
func checkTags(before, after []string, mode writeMode) *denial {
	for i, tag := range after {
		isSameKey := func(other string) bool { return strings.EqualFold(tag, other) }
		isRepeated := slices.ContainsFunc(after[:i], isSameKey)
		changesCase := slices.ContainsFunc(before, isSameKey) && !slices.Contains(before, tag)
		switch {
		case mode == creating && isRepeated:
			return deny(http.StatusConflict, "Already an entity with that specified id.")
		case mode == updating && (isRepeated || changesCase):
			return deny(http.StatusInternalServerError, "Duplicate entry '%s' for key 'PRIMARY'", tag)
		}
	}
	return nil
}
