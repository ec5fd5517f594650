package providerid_test

import (
	"encoding/json"
	"errors"
	"net/url"
	"path"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/providerid"
)

const server = "4f1c2a9e-0b7d-4c55-9a31-6e8d2f0c7b14"

var regionOf = map[string]string{
	"openstack:///" + server:           "",
	"openstack://east/" + server:       "east",
	"openstack://Région Une/" + server: "Région Une",
	"/" + server:                       "",
	"east/" + server:                   "east",
}

var errorOf = map[string]error{
	"":                           providerid.ErrEmpty,
	"aws:///eu-west-1a/i-1":      providerid.ErrForeign,
	"other://x/y":                providerid.ErrForeign,
	"hcloud://42":                providerid.ErrForeign,
	" ":                          providerid.ErrMalformed,
	server:                       providerid.ErrMalformed,
	"openstack://" + server:      providerid.ErrMalformed,
	"openstack:////" + server:    providerid.ErrMalformed,
	"OpenStack:///" + server:     providerid.ErrMalformed,
	" openstack:///" + server:    providerid.ErrMalformed,
	":///" + server:              providerid.ErrMalformed,
	"openstack://a/b/" + server:  providerid.ErrMalformed,
	"openstack://east/":          providerid.ErrMalformed,
	"openstack:///.":             providerid.ErrMalformed,
	"openstack:///..":            providerid.ErrMalformed,
	"openstack:///detail":        providerid.ErrMalformed,
	"openstack:///a?b":           providerid.ErrMalformed,
	"openstack:///a#b":           providerid.ErrMalformed,
	"openstack:///a%2Fb":         providerid.ErrMalformed,
	"openstack:///a b":           providerid.ErrMalformed,
	"openstack:///" + "a\n":      providerid.ErrMalformed,
	"openstack:///" + "a\u00a0b": providerid.ErrMalformed,
}

func parse(t *testing.T, s string) providerid.ID {
	t.Helper()
	id, err := providerid.Parse(s)
	require.NoError(t, err)
	return id
}

func kinds(err error) (matched []error) {
	for _, kind := range []error{providerid.ErrEmpty, providerid.ErrForeign, providerid.ErrMalformed} {
		if errors.Is(err, kind) {
			matched = append(matched, kind)
		}
	}
	return matched
}

func TestParse(t *testing.T) {
	for text, region := range regionOf {
		id := parse(t, text)
		assert.Equal(t, []string{text, region, server}, []string{id.String(), id.Region(), id.Server()})
		assert.False(t, id.IsZero())
	}
	for text, want := range errorOf {
		id, err := providerid.Parse(text)
		assert.Equal(t, []error{want}, kinds(err), "%q", text)
		assert.True(t, id.IsZero(), "%q", text)
	}
}

func TestNew(t *testing.T) {
	for _, region := range []string{"", "east"} {
		id, err := providerid.New(region, server)
		require.NoError(t, err)
		assert.Equal(t, parse(t, "openstack://"+region+"/"+server), id)
	}
	for _, bad := range [][2]string{{"a/b", server}, {"east", ""}, {"", "a/b"}, {"", ".."}} {
		_, err := providerid.New(bad[0], bad[1])
		assert.ErrorIs(t, err, providerid.ErrMalformed, "%q", bad)
	}
}

func TestSameServer(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want bool
	}{
		{"openstack:///a", "openstack://east/a", true},
		{"east/a", "openstack://east/a", true},
		{"/a", "openstack:///a", true},
		{"openstack://west/a", "openstack://east/a", false},
		{"openstack:///a", "openstack:///b", false},
	} {
		a, b := parse(t, c.a), parse(t, c.b)
		assert.Equal(t, c.want, a.SameServer(b), "%v", c)
		assert.Equal(t, c.want, b.SameServer(a), "%v", c)
		assert.NotEqual(t, a, b)
	}
	assert.False(t, providerid.ID{}.SameServer(providerid.ID{}))
}

func TestText(t *testing.T) {
	const doc = `["east/a",""]`
	var ids []providerid.ID
	require.NoError(t, json.Unmarshal([]byte(doc), &ids))
	require.Equal(t, []providerid.ID{parse(t, "east/a"), {}}, ids)
	out, err := json.Marshal(ids)
	require.NoError(t, err)
	assert.JSONEq(t, doc, string(out))

	require.ErrorIs(t, ids[0].UnmarshalText([]byte("aws:///i-1")), providerid.ErrForeign)
	assert.Equal(t, "east/a", ids[0].String())
}

func FuzzRoundTrip(f *testing.F) {
	for text := range regionOf {
		f.Add(text)
	}
	for text := range errorOf {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		id, err := providerid.Parse(text)
		if err != nil {
			require.Len(t, kinds(err), 1)
			require.True(t, id.IsZero())
			return
		}
		require.Equal(t, text, id.String())

		made, err := providerid.New(id.Region(), id.Server())
		require.NoError(t, err)
		require.Equal(t, made, parse(t, made.String()))
		require.True(t, made.SameServer(id))

		u, err := url.Parse("https://nova.example/servers/" + id.Server())
		require.NoError(t, err)
		require.Equal(t, "/servers/"+id.Server(), path.Clean(u.Path))
		require.Equal(t, u.Path, u.RequestURI())
	})
}
