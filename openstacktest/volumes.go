package openstacktest

import (
	"github.com/regionstack/regionstack/openstacktest/internal/api"
	"github.com/regionstack/regionstack/openstacktest/internal/cinder"
)

// Volume is a Cinder volume. It is a copy.
type Volume struct {
	ID, ProjectID, Name string
	// Status is "creating", "available", "in-use" or "deleting".
	Status  string
	SizeGiB int
	// ImageID is the image that it was made from, if any.
	ImageID string
	// ServerID is the server that it is attached to, if any.
	ServerID string
}

// Volumes returns the volumes of all projects as they are now, oldest first.
func (r *Region) Volumes() []Volume {
	defer r.lock()()
	r.finishDueTasks()
	return api.Map(r.cinder.Volumes(), func(v cinder.Volume) Volume { return Volume(v) })
}
