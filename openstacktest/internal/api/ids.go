package api

import (
	"fmt"
	"strings"

	"github.com/google/uuid"
)

// IDs makes the IDs of one cloud's resources. The zero value is ready for use.
type IDs struct{ count uint32 }

// New returns a UUID that sorts after all earlier ones, so that lists ordered
// by ID are the same in every run.
func (ids *IDs) New() string {
	ids.count++
	return fmt.Sprintf("a%07x%s", ids.count, uuid.NewString()[8:])
}

// OrNew returns id, or a new one if it is empty.
func (ids *IDs) OrNew(id string) string {
	if id == "" {
		return ids.New()
	}
	return id
}

// NewHexID returns an ID in Keystone's form.
func NewHexID() string { return strings.ReplaceAll(uuid.NewString(), "-", "") }
