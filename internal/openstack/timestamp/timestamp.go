// Package timestamp reads the times in OpenStack's replies.
package timestamp

import (
	"strings"
	"time"
)

// UTC is a time in UTC, which some services end with a Z and some do not.
type UTC string

// Time is zero if the service gave none.
func (t UTC) Time() time.Time {
	parsed, _ := time.Parse("2006-01-02T15:04:05", strings.TrimSuffix(string(t), "Z"))
	return parsed
}
