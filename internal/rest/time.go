package rest

import (
	"strings"
	"time"
)

// Timestamp is a time in UTC, which some services end with a Z and some do not.
type Timestamp string

// Time is zero if the service gave none.
func (t Timestamp) Time() time.Time {
	parsed, _ := time.Parse("2006-01-02T15:04:05", strings.TrimSuffix(string(t), "Z"))
	return parsed
}
