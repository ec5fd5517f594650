package openstacktest

import "github.com/regionstack/regionstack/openstacktest/internal/glance"

// Image is a Glance image, which is active and which all projects see.
type Image struct {
	ID, Name string
	Tags     []string
}

// AddImage adds an image, even if one has the name, and returns it with its ID filled in.
// Only a client that looks images up needs it: Nova and Cinder take any UUID as an image.
func (r *Region) AddImage(image Image) Image {
	defer r.lock()()
	return Image(r.glance.AddImage(glance.Image(image)))
}
