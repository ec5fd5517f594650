package instances_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/regionstack/regionstack/regions"
)

func TestHostnameForms(t *testing.T) {
	for _, c := range []struct {
		server, node string
		match        bool
	}{
		{"web-1", "web-1", true},
		{"Web-1.26", "web-1-26", true},
		{"Web_1.a", "web-1", true},
		{"Web-1.26", "web-1.26", true},
		{"web #1 (new)", "web-1-new", true},
		{"Web-1.26", "web-1-26.novalocal", true},
		{"web-1", "web-1.novalocal", true},
		{"web-1.example.org", "web-1", true},
		{"My Web_1", "my-web-1", true},
		{"_web-1 ", "web-1", true},
		{strings.Repeat("a", 70), strings.Repeat("a", 63), true},
		{strings.Repeat("a", 62) + "-x7k2p", strings.Repeat("a", 62), true},
		{strings.Repeat("a", 41), strings.Repeat("a", 40), false},
		{"web1", "web-1", false},
		{"web-10", "web-1", false},
		{"my-web-1", "web-1", false},
		{"webx1", "web-1", false},
		{"webx1", "web.1", false},
		{"web.staging", "web.prod", false},
	} {
		run(t, c.server+" as "+c.node, oneKeystone, func(w *world) {
			s := w.west.AddServer(c.server)
			if c.match {
				assert.Equal(w, "openstack://west/"+s.ID, w.metadata(joining(c.node, "")).ProviderID)
			} else {
				w.unknown(joining(c.node, ""), "no server has its name")
			}
		})
	}
}

func TestFindingAJoiningNode(t *testing.T) {
	finds := func(w *world, want server, name, systemUUID string, labels ...string) {
		w.Helper()
		assert.Contains(w, w.metadata(joining(name, systemUUID, labels...)).ProviderID, want.ID)
	}
	run(t, "the system UUID beats the name", oneKeystone, func(w *world) {
		w.east.AddServer("worker")
		s := w.west.AddServer("renamed")
		finds(w, s, "worker", strings.ToUpper(s.ID))
	})
	run(t, "a system UUID that is no server's leaves the name", oneKeystone, func(w *world) {
		s := w.west.AddServer("worker")
		finds(w, s, "worker", noSuchServer)
		finds(w, s, "worker", "not a UUID")
	})
	run(t, "the exact name beats a hostname form", oneRegion, func(w *world) {
		w.east.AddServer("Worker")
		finds(w, w.east.AddServer("worker"), "worker", "")
	})
	run(t, "twins in one region", oneKeystone, func(w *world) {
		a, b := w.east.AddServer("worker"), w.east.AddServer("worker")
		w.unknownAs(regions.ErrAmbiguous, joining("worker", "", regionLabel, "east"), a.ID, b.ID)
	})
	run(t, "twins in two regions", twoClouds, func(w *world) {
		a, b := w.east.AddServer("worker"), w.west.AddServer("worker")
		w.unknownAs(regions.ErrAmbiguous, joining("worker", ""), "east", "west")
		w.unknownAs(regions.ErrAmbiguous, joining("worker", "", regionLabel, "RegionOne"))
		finds(w, a, "worker", a.ID)
		finds(w, b, "worker", "", regionLabel, "west")
	})
	run(t, "while a region is down", oneKeystone, func(w *world) {
		s := w.east.AddServer("worker")
		w.west.Fail(fault{Down: true})
		w.unknown(joining("worker", ""), "west")
		w.unknown(joining("worker", "", regionLabel, "west"), "west")
		finds(w, s, "worker", s.ID)
		finds(w, s, "worker", "", regionLabel, "east")
	})
	run(t, "a namesake of a server whose cell is down", oneRegion, func(w *world) {
		s := w.east.AddServer("worker", func(s *server) { s.CellDown = true })
		w.east.AddServer("worker")
		w.unknown(joining("worker", s.ID), "east")
	})
	run(t, "a server rebuilt under its old name", oneKeystone, func(w *world) {
		old := w.east.AddServer("worker")
		finds(w, old, "worker", "")
		w.east.DeleteServer(old.ID)
		finds(w, w.east.AddServer("worker"), "worker", "")
	})
	run(t, "the labelled region is asked first", oneKeystone, func(w *world) {
		s := w.west.AddServer("worker")
		w.exists(joining("worker", s.ID, regionLabel, "west"))
		assert.Equal(w, []string{"west /servers/" + s.ID}, w.calls())
	})
}
