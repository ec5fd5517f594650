package instances

import (
	"context"
	"errors"
	"net/http"

	"github.com/regionstack/regionstack/internal/openstack/rest"
)

// instanceType returns the flavor's name, or its ID if the name is no label
// value or cannot be read.
func (rc *regionCache) instanceType(ctx context.Context, s *server) (string, error) {
	if isLabelValue(s.Flavor.Name) {
		return s.Flavor.Name, nil
	}
	return rc.names.Get(ctx, "flavor/"+s.Flavor.ID+"/"+s.Flavor.Name, func(ctx context.Context) (string, error) {
		nova, err := rc.region.Compute(ctx)
		if err != nil {
			return "", err
		}
		if s.Flavor.ID == "" {
			// Read the server again without a microversion, which gives the flavor's ID.
			plain, err := getServer(ctx, nova, s.ID)
			if err != nil {
				return "", err
			}
			return labelValue(plain.Flavor.ID), nil
		}
		flavor, err := rest.Get[struct{ Name string }](ctx, nova, "flavor", "flavors", s.Flavor.ID)
		deletedOrHidden := errors.Is(err, rest.ErrNotFound) || rest.Status(err) == http.StatusForbidden
		if err != nil && !deletedOrHidden {
			return "", err
		}
		if isLabelValue(flavor.Name) {
			return flavor.Name, nil
		}
		return labelValue(s.Flavor.ID), nil
	})
}
