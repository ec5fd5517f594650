// Package cinder is the fake's block storage service. It has what the root volume of a server needs.
package cinder

import (
	"slices"
	"time"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

const (
	statusCreating  = "creating"
	statusAvailable = "available"
	statusInUse     = "in-use"
	statusDeleting  = "deleting"

	// taskTime ends a creation or a deletion that no client looks at.
	taskTime = 5 * time.Second
)

// Options describes the Cinder of one region.
type Options struct {
	IDs      *api.IDs
	PageSize int
}

// Volume has the fields of openstacktest.Volume, which documents them.
type Volume struct {
	ID, ProjectID, Name string
	Status              string
	SizeGiB             int
	ImageID             string
	ServerID            string
}

type volume struct {
	Volume
	description, zone, volumeType string
	metadata                      map[string]string
	created                       time.Time
	// due is when "creating" or "deleting" ends. It is the zero value once a client has seen that status.
	due       time.Time
	isDeleted bool
}

// Service is the block storage service of one region.
type Service struct {
	opts    Options
	volumes []*volume // oldest first; deleted ones stay, so that Nova can refuse them
}

// New returns a Cinder without volumes.
func New(opts Options) *Service { return &Service{opts: opts} }

// Volumes returns the volumes of all projects, oldest first.
func (s *Service) Volumes() (all []Volume) {
	for _, v := range s.volumes {
		if !v.isDeleted {
			all = append(all, v.Volume)
		}
	}
	return all
}

// FinishDueTasks ends each creation and deletion that a client has seen, or whose time is up.
func (s *Service) FinishDueTasks() {
	for _, v := range s.volumes {
		switch {
		case time.Now().Before(v.due):
		case v.Status == statusCreating:
			v.Status = statusAvailable
		case v.Status == statusDeleting:
			v.isDeleted = true
		}
	}
}

func (v *volume) startTask(status string) { v.Status, v.due = status, time.Now().Add(taskTime) }

func (v *volume) markSeen() { v.due = time.Time{} }

func (v *volume) isVisibleTo(projectID string) bool { return !v.isDeleted && v.ProjectID == projectID }

// index finds a volume of any project, even a deleted one.
func (s *Service) index(id string) int {
	return slices.IndexFunc(s.volumes, func(v *volume) bool { return v.ID == id })
}

func (s *Service) add(spec Volume) *volume {
	spec.ID = s.opts.IDs.New()
	v := &volume{Volume: spec, zone: "nova", volumeType: "__DEFAULT__", metadata: map[string]string{}, created: time.Now()}
	s.volumes = append(s.volumes, v)
	return v
}
