package cinder

import "fmt"

// This file holds what Nova asks of Cinder. An ID that Cinder never had passes
// every check and is attached to nothing, so a test may make one up.

// CheckAttach says why a project cannot attach a volume, if it cannot.
func (s *Service) CheckAttach(projectID, id string) error {
	i := s.index(id)
	if i < 0 {
		return nil
	}
	switch v := s.volumes[i]; {
	case !v.isVisibleTo(projectID):
		return fmt.Errorf("failed to get volume %s", id)
	case v.Status != statusAvailable:
		v.markSeen()
		return fmt.Errorf("volume %s status must be available, but current status is: %s", id, v.Status)
	}
	return nil
}

// AddVolume makes an available volume, which is empty unless there is an imageID, and returns its ID.
func (s *Service) AddVolume(projectID, imageID string, sizeGiB int) string {
	return s.add(Volume{ProjectID: projectID, Status: statusAvailable, SizeGiB: sizeGiB, ImageID: imageID}).ID
}

// Attach gives a volume to a server.
func (s *Service) Attach(id, serverID string) {
	if i := s.index(id); i >= 0 {
		s.volumes[i].Status, s.volumes[i].ServerID = statusInUse, serverID
	}
}

// Detach takes a volume from its server. It is then available, or gone.
func (s *Service) Detach(id string, andDelete bool) {
	if i := s.index(id); i >= 0 {
		s.volumes[i].Status, s.volumes[i].ServerID = statusAvailable, ""
		s.volumes[i].isDeleted = andDelete
	}
}
