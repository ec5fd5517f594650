package conformance_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func (s *scaling) testServerTags(t *testing.T) {
	both, one := s.running(t, "", nil), s.running(t, "", object{"tags": []string{"a"}})
	path := "/servers/" + both + "/tags"
	call := func(method, tag string, body any) *response { return s.call(t, "2.26", method, path+tag, body) }
	s.compute(t, "2.25", path).is(404)
	assert.ElementsMatch(t, []any{"a", "old"}, call("PUT", "", object{"tags": []string{"old", "a", "a"}}).is(200).list("tags"))
	call("PUT", "/b", nil).is(201)
	call("PUT", "/b", nil).is(204)
	call("GET", "/old", nil).is(204)
	call("DELETE", "/old", nil).is(204)
	call("DELETE", "/old", nil).is(404).has("itemNotFound/message", "Instance "+both+" has no tag 'old'")
	call("GET", "/old", nil).is(404).has("itemNotFound/message", "Server "+both+" has no tag 'old'")
	call("PUT", "/a,b", nil).is(400)
	for _, body := range []object{{}, {"tags": []string{""}}, {"tags": strings.Split(strings.Repeat("a", 51), "")}} {
		call("PUT", "", body).is(400)
	}
	call("GET", "", nil).is(200).has("tags", []string{"a", "b"})

	for query, want := range map[string][]any{
		"tags=a": {one, both}, "tags=a,b": {both}, "tags=a&tags=b": {both}, "tags=c": {}, "tags=B": {both},
		"tags-any=b,c": {both}, "not-tags=a,b": {one}, "not-tags-any=a,b": {}, "tags=a&not-tags-any=b": {one},
	} {
		assert.Equal(t, want, s.all(t, s.nova+"/servers?"+query, "servers", "id", "OpenStack-API-Version", "compute 2.26"), query)
	}
	call("DELETE", "", nil).is(204)
	s.settled(t, both).has("server/tags", []any{})
}

func (s *scaling) testServerMetadata(t *testing.T) {
	id := s.running(t, "", object{"metadata": object{"a": "1", "b": "2"}})
	call := func(method, key string, body any) *response {
		return s.call(t, "2.1", method, "/servers/"+id+"/metadata"+key, body)
	}
	call("POST", "", object{"metadata": object{"b": "3", "c": "4"}}).is(200).has("metadata", object{"a": "1", "b": "3", "c": "4"})
	call("PUT", "", object{"metadata": object{"d": "5"}}).is(200).has("metadata", object{"d": "5"})
	call("PUT", "/e", object{"meta": object{"e": "6"}}).is(200).has("meta", object{"e": "6"})
	call("GET", "/d", nil).is(200).has("meta", object{"d": "5"})
	call("DELETE", "/d", nil).is(204)
	for _, method := range []string{"GET", "DELETE"} {
		call(method, "/d", nil).is(404).has("itemNotFound/message", "Metadata item was not found")
	}
	call("PUT", "/e", object{"meta": object{"f": "7"}}).is(400).has("badRequest/message", "Request body and URI mismatch")
	for _, body := range []object{{}, {"metadata": object{"a/b": "c"}}, {"metadata": object{"a": 1}}} {
		call("POST", "", body).is(400)
	}
	many := object{}
	for i := range 128 {
		many[strconv.Itoa(i)] = ""
	}
	call("POST", "", object{"metadata": many}).isForbidden("Maximum number of metadata items exceeds 128")
	call("GET", "", nil).is(200).has("metadata", object{"e": "6"})
	s.settled(t, id).has("server/metadata", object{"e": "6"})

	group := s.group(t, "affinity", object{})
	s.running(t, group, object{"availability_zone": "az1"})
	failed := s.settled(t, s.boot(t, group, object{"availability_zone": "az2"}).text("server/id")).text("server/id")
	s.call(t, "2.1", "POST", "/servers/"+failed+"/metadata", object{"metadata": object{}}).is(409).
		has("conflictingRequest/message", "Cannot 'update metadata' instance "+failed+" while it is in vm_state error")
	s.call(t, "2.26", "PUT", "/servers/"+failed+"/tags/a", nil).is(409).
		has("conflictingRequest/message", "Cannot 'update tag' instance "+failed+" while it is in vm_state error")
}

func (s *scaling) testKeyPairs(t *testing.T) {
	const (
		publicKey   = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f suite"
		fingerprint = "0f:a2:0a:d7:38:3e:65:45:08:6b:63:84:1c:ff:dc:ba"
	)
	post := func(microversion, name, key string) *response {
		return s.call(t, microversion, "POST", "/os-keypairs", object{"keypair": object{"name": name, "public_key": key}})
	}
	post("2.1", "b", publicKey).is(200).has("keypair/fingerprint", fingerprint).has("keypair/type", absent).has("keypair/private_key", absent)
	post("2.2", "a", publicKey).is(201).has("keypair/type", "ssh")
	post("2.92", "c", publicKey).is(201)
	post("2.2", "a", publicKey).is(409).has("conflictingRequest/message", "Key pair 'a' already exists.")
	post("2.2", "d", "ssh-ed25519 AAAA").is(400).has("badRequest/message", "Keypair data is invalid: failed to generate fingerprint")
	post("2.2", "", publicKey).is(400)
	s.call(t, "2.92", "POST", "/os-keypairs", object{"keypair": object{"name": "d"}}).is(400)

	s.compute(t, "2.1", "/os-keypairs/a").is(200).has("keypair/public_key", publicKey)
	assert.Len(t, s.compute(t, "2.34", "/os-keypairs").list("keypairs"), 3)
	assert.Equal(t, []any{"a", "b", "c"}, s.all(t, s.nova+"/os-keypairs?limit=2", "keypairs", "keypair/name", "OpenStack-API-Version", "compute 2.35"))
	s.compute(t, "2.35", "/os-keypairs?marker=none").is(400)
	send(t, "GET", s.nova+"/os-keypairs/a", nil, "X-Auth-Token", s.otherToken).is(404)
	s.settled(t, s.running(t, "", object{"key_name": "a"})).has("server/key_name", "a")

	s.call(t, "2.1", "DELETE", "/os-keypairs/a", nil).is(202)
	s.call(t, "2.2", "DELETE", "/os-keypairs/b", nil).is(204)
	s.call(t, "2.2", "DELETE", "/os-keypairs/c", nil).is(204)
	assert.Contains(t, s.call(t, "2.2", "DELETE", "/os-keypairs/c", nil).is(404).text("itemNotFound/message"), "Keypair c not found for user ")
	s.compute(t, "2.1", "/os-keypairs").has("keypairs", []any{})
}

func (s *scaling) testOwnHints(t *testing.T) {
	group := s.group(t, "affinity", object{})
	id := s.call(t, "2.52", "POST", "/servers", object{
		"server":             object{"name": "hinted", "imageRef": s.image, "flavorRef": s.flavor, "networks": "none"},
		"os:scheduler_hints": object{"group": group, "reservation": unknownID, "racks": []string{"a", "b"}, "weight": 3},
	}).is(202).text("server/id")
	s.removeLater(t, "/servers/", id)
	s.settled(t, id).has("server/status", "ACTIVE").has("server/server_groups", []string{group})
	s.compute(t, "2.99", "/servers/"+id).has("server/scheduler_hints", absent)
	s.compute(t, "2.100", "/servers/"+id).
		has("server/scheduler_hints", map[string][]string{"group": {group}, "reservation": {unknownID}, "racks": {"a", "b"}, "weight": {"3"}})
}

// testUplinkStatus has two outcomes, since an operator must turn the extension on.
func (s *scaling) testUplinkStatus(t *testing.T) {
	network := s.make(t, "network", object{"name": "uplink"})
	hasExtension := s.get(t, s.neutron+"/v2.0/extensions/uplink-status-propagation").status == http.StatusOK
	t.Log("extension:", hasExtension)
	for _, value := range []bool{true, false} {
		r := s.networkPost(t, "port", object{"network_id": network, "propagate_uplink_status": value})
		if !hasExtension {
			r.is(400).has("NeutronError/message", "Unrecognized attribute(s) 'propagate_uplink_status'")
			continue
		}
		s.get(t, s.neutron+"/v2.0/ports/"+r.is(201).text("port/id")).has("port/propagate_uplink_status", value)
	}
}
