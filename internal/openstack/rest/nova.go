package rest

import (
	"context"
	"fmt"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
)

// GetServer reads one server into a T, and checks that it is the one asked for.
func GetServer[T any](ctx context.Context, nova *gophercloud.ServiceClient, id string, idOf func(*T) string) (*T, error) {
	server, err := Get[T](ctx, nova, "server", "servers", id)
	if err != nil {
		return nil, err
	}
	if got := idOf(&server); !strings.EqualFold(got, id) {
		return nil, fmt.Errorf("asked for server %s, and got %q", id, got)
	}
	return &server, nil
}
