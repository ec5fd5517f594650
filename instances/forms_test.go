package instances

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestZoneAmong(t *testing.T) {
	for name, c := range map[string]struct {
		labels, zone, want string
		isDefault          bool
	}{
		"first Node of the default region": {zone: "nova", isDefault: true, want: "nova"},
		"first Node of another region":     {zone: "nova", want: "west-nova"},
		"plain peers":                      {labels: "nova", zone: "nova", want: "nova"},
		"prefixed peers":                   {labels: "west-nova", zone: "nova", isDefault: true, want: "west-nova"},
		"mixed peers":                      {labels: "nova west-nova west-nova", zone: "nova", want: "west-nova"},
		"its own zone decides":             {labels: "a west-b west-b", zone: "a", want: "a"},
		"new zone, plain peers":            {labels: "a", zone: "b", want: "b"},
		"new zone, prefixed peers":         {labels: "west-a", zone: "b", want: "west-b"},
		"zones named after the region":     {labels: "west-1", zone: "west-2", want: "west-2"},
		"the same, prefixed":               {labels: "west-west-1", zone: "west-2", want: "west-west-2"},
	} {
		assert.Equal(t, c.want, zoneAmong(strings.Fields(c.labels), "west", c.zone, c.isDefault), name)
	}
}
