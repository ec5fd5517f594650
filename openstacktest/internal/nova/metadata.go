package nova

import (
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"time"
	"unicode/utf8"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

var metadataKey = regexp.MustCompile(`^[a-zA-Z0-9_:. -]{1,255}$`)

func (n *Service) metadataRoutes() []api.Route {
	return []api.Route{
		api.Get("/servers/*/metadata", n.withServer(listMetadata)),
		api.Post("/servers/*/metadata", n.withServer(ifEditable("update metadata", writeMetadata))),
		api.Put("/servers/*/metadata", n.withServer(ifEditable("update metadata", writeMetadata))),
		api.Get("/servers/*/metadata/*", n.withServer(getMetadataItem)),
		api.Put("/servers/*/metadata/*", n.withServer(ifEditable("update metadata", putMetadataItem))),
		api.Delete("/servers/*/metadata/*", n.withServer(ifEditable("delete metadata", deleteMetadataItem))),
	}
}

// checkMetadata refuses metadata that no server can have.
func checkMetadata(metadata map[string]string) api.Reply {
	for key, value := range metadata {
		if !metadataKey.MatchString(key) || utf8.RuneCountInString(value) > 255 {
			return badField("metadata")
		}
	}
	if len(metadata) > maxMetadataItems {
		return refuse(http.StatusForbidden, "Maximum number of metadata items exceeds %d", maxMetadataItems)
	}
	return api.Reply{}
}

// setMetadata gives a server the items of base and of changes, unless they are refused.
func (s *server) setMetadata(base, changes map[string]string) api.Reply {
	metadata := map[string]string{}
	maps.Copy(metadata, base)
	maps.Copy(metadata, changes)
	refusal := checkMetadata(metadata)
	if !refusal.IsError() {
		s.Metadata, s.updated = metadata, time.Now()
	}
	return refusal
}

func listMetadata(_ *api.Call, s *server) api.Reply {
	return api.OK(api.Object{"metadata": s.Metadata})
}

// writeMetadata keeps the other items in a POST, and drops them in a PUT.
func writeMetadata(c *api.Call, s *server) api.Reply {
	var body struct{ Metadata map[string]string }
	if json.Unmarshal(c.Body, &body) != nil || body.Metadata == nil {
		return badField("metadata")
	}
	kept := s.Metadata
	if c.Method == http.MethodPut {
		kept = nil
	}
	if refusal := s.setMetadata(kept, body.Metadata); refusal.IsError() {
		return refusal
	}
	return listMetadata(c, s)
}

func noSuchMetadataItem() api.Reply {
	return refuse(http.StatusNotFound, "Metadata item was not found")
}

func getMetadataItem(c *api.Call, s *server) api.Reply {
	value, found := s.Metadata[c.Args[1]]
	if !found {
		return noSuchMetadataItem()
	}
	return api.OK(api.Object{"meta": api.Object{c.Args[1]: value}})
}

func putMetadataItem(c *api.Call, s *server) api.Reply {
	var body struct{ Meta map[string]string }
	if json.Unmarshal(c.Body, &body) != nil || len(body.Meta) != 1 {
		return badField("meta")
	}
	if _, found := body.Meta[c.Args[1]]; !found {
		return refuse(http.StatusBadRequest, "Request body and URI mismatch")
	}
	if refusal := s.setMetadata(s.Metadata, body.Meta); refusal.IsError() {
		return refusal
	}
	return getMetadataItem(c, s)
}

func deleteMetadataItem(c *api.Call, s *server) api.Reply {
	if _, found := s.Metadata[c.Args[1]]; !found {
		return noSuchMetadataItem()
	}
	s.Metadata, s.updated = maps.Clone(s.Metadata), time.Now()
	delete(s.Metadata, c.Args[1])
	return api.Reply{Status: http.StatusNoContent}
}
