package nova

import (
	"bytes"
	"crypto/md5" //nolint:gosec // Nova's fingerprints are MD5.
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// keyPair is an imported SSH key. It belongs to a user, and not to a project.
type keyPair struct{ name, publicKey, fingerprint string }

func (n *Service) keyPairRoutes() []api.Route {
	ownOnly := func(handle api.Handler) api.Handler {
		return func(c *api.Call) api.Reply {
			if c.Query.Has("user_id") && c.LastValue("user_id") != c.UserID {
				return c.NotImplemented("the parameter user_id")
			}
			return handle(c)
		}
	}
	return []api.Route{
		api.Post("/os-keypairs", n.importKeyPair),
		api.Get("/os-keypairs", ownOnly(n.listKeyPairs)),
		api.Get("/os-keypairs/*", ownOnly(n.withKeyPair(getKeyPair))),
		api.Delete("/os-keypairs/*", ownOnly(n.withKeyPair(n.deleteKeyPair))),
	}
}

// fingerprintOf takes a key in OpenSSH's form: the type, and then data that names the type again.
func fingerprintOf(publicKey string) (fingerprint string, ok bool) {
	words := strings.Fields(publicKey)
	if len(words) < 2 {
		return "", false
	}
	data, err := base64.StdEncoding.DecodeString(words[1])
	sum := md5.Sum(data) //nolint:gosec // See the import.
	return strings.ReplaceAll(fmt.Sprintf("% x", sum), " ", ":"), err == nil && bytes.Contains(data, []byte(words[0]))
}

func (k keyPair) view(c *api.Call) api.Object {
	v := api.Object{"name": k.name, "public_key": k.publicKey, "fingerprint": k.fingerprint}
	if c.Microversion >= 2 {
		v["type"] = "ssh"
	}
	return v
}

func (n *Service) importKeyPair(c *api.Call) api.Reply {
	var k keyPair
	kind := "ssh"
	switch bad, isLacking := readBody(c.Body, "keypair", api.Object{"name": &k.name, "public_key": &k.publicKey, "type": &kind}); {
	case isLacking:
		return c.NotImplemented("the field " + bad)
	case bad != "":
		return badField(bad)
	case !isValidName(k.name):
		return badField("name")
	case k.publicKey == "" && c.Microversion >= 92:
		return badField("keypair")
	case k.publicKey == "" || kind != "ssh":
		return c.NotImplemented("a key pair without a public SSH key")
	}
	var isValid bool
	k.fingerprint, isValid = fingerprintOf(k.publicKey)
	switch _, isTaken := n.keyPairs[c.UserID][k.name]; {
	case len(n.keyPairs[c.UserID]) >= maxKeyPairs:
		return refuse(http.StatusForbidden, "Quota exceeded, too many key pairs.")
	case !isValid:
		return refuse(http.StatusBadRequest, "Keypair data is invalid: failed to generate fingerprint")
	case isTaken:
		return refuse(http.StatusConflict, "Key pair '%s' already exists.", k.name)
	case n.keyPairs[c.UserID] == nil:
		n.keyPairs[c.UserID] = map[string]keyPair{}
	}
	n.keyPairs[c.UserID][k.name] = k
	reply := getKeyPair(c, k)
	if c.Microversion >= 2 {
		reply.Status = http.StatusCreated
	}
	return reply
}

// listKeyPairs lists in order of name, and in pages from 2.35.
func (n *Service) listKeyPairs(c *api.Call) api.Reply {
	names, body := slices.Sorted(maps.Keys(n.keyPairs[c.UserID])), api.Object{}
	if c.Microversion >= 35 {
		limit, valid := n.pageLimit(c)
		marker := slices.Index(names, c.LastValue("marker"))
		switch {
		case !valid:
			return badParameter("limit", c.LastValue("limit"))
		case marker < 0 && c.Query.Has("marker"):
			return refuse(http.StatusBadRequest, "Marker %s could not be found.", c.LastValue("marker"))
		}
		names = names[marker+1 : min(marker+1+limit, len(names))]
		if limit > 0 && len(names) == limit {
			body["keypairs_links"] = []api.Object{api.Link("next", c.PageURL(func(q url.Values) { q.Set("marker", names[limit-1]) }))}
		}
	}
	page := []api.Object{}
	for _, name := range names {
		page = append(page, api.Object{"keypair": n.keyPairs[c.UserID][name].view(c)})
	}
	body["keypairs"] = page
	return api.OK(body)
}

// withKeyPair makes a handler for the key pair in the path.
func (n *Service) withKeyPair(handle func(*api.Call, keyPair) api.Reply) api.Handler {
	return func(c *api.Call) api.Reply {
		k, found := n.keyPairs[c.UserID][c.Args[0]]
		if !found {
			return refuse(http.StatusNotFound, "Keypair %s not found for user %s", c.Args[0], c.UserID)
		}
		return handle(c, k)
	}
}

func getKeyPair(c *api.Call, k keyPair) api.Reply {
	v := k.view(c)
	v["user_id"] = c.UserID
	return api.OK(api.Object{"keypair": v})
}

func (n *Service) deleteKeyPair(c *api.Call, k keyPair) api.Reply {
	delete(n.keyPairs[c.UserID], k.name)
	if c.Microversion < 2 {
		return api.Reply{Status: http.StatusAccepted}
	}
	return api.Reply{Status: http.StatusNoContent}
}
