package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/regionstack/regionstack/loadbalancer/inventory"

	"github.com/regionstack/regionstack/loadbalancer"
)

type verdict string

const (
	safe    verdict = "safe"
	unknown verdict = "cannot tell"
	harmful verdict = "would replace or remove"
)

func (v verdict) exitCode() int { return slices.Index([]verdict{safe, harmful, unknown}, v) }

// worse puts known harm before doubt.
func (v verdict) worse(other verdict) verdict {
	if v == safe || other == harmful {
		return other
	}
	return v
}

// finding is the part that all lines of the report have.
type finding struct {
	Verdict verdict  `json:"verdict"`
	Notes   []string `json:"notes,omitempty"`
}

func (f *finding) note(v verdict, format string, args ...any) {
	f.Verdict, f.Notes = f.Verdict.worse(v), append(f.Notes, fmt.Sprintf(format, args...))
}

type report struct {
	Verdict verdict `json:"verdict"`
	// APIServer is empty if no cluster was found.
	APIServer string          `json:"apiServer,omitempty"`
	Warnings  []string        `json:"warnings,omitempty"`
	Regions   []regionReport  `json:"regions"`
	Nodes     []nodeReport    `json:"nodes,omitempty"`
	Services  []serviceReport `json:"services,omitempty"`
}

// warn is like note, for what concerns the whole cluster.
func (r *report) warn(v verdict, format string, args ...any) {
	r.Verdict, r.Warnings = r.Verdict.worse(v), append(slices.Clip(r.Warnings), fmt.Sprintf(format, args...))
}

type regionReport struct {
	Name string `json:"name"`
	finding
	Login     string   `json:"login"`
	Project   string   `json:"project,omitempty"`
	Services  []string `json:"services,omitempty"`
	Backend   string   `json:"backend,omitempty"`
	LatencyMS int64    `json:"latencyMS"`
	// Unread is true if the region's balancers could not be listed. Orphans then says nothing.
	Unread  bool             `json:"unread,omitempty"`
	Orphans []inventory.Item `json:"orphans,omitempty"`
}

type nodeReport struct {
	Name string `json:"name"`
	finding
	Region string `json:"region,omitempty"`
	Server string `json:"server,omitempty"`
	// Fate is "kept", "removed" or "unknown".
	Fate string `json:"fate"`

	zone      string
	isForeign bool
}

type serviceReport struct {
	Name string `json:"name"`
	finding
	Regions []loadbalancer.RegionPlan `json:"regions,omitempty"`
}

const couldNotRead = "could not read"

// print puts notes under each table, where their length widens no column.
func (r *report) print(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	var notes []string
	row := func(name string, f finding, cells ...string) {
		for i, cell := range cells {
			cells[i] = cmp.Or(cell, "-")
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", cmp.Or(name, "(unnamed)"), strings.Join(cells, "\t"), f.Verdict)
		for _, note := range f.Notes {
			notes = append(notes, name+": "+note)
		}
	}
	section := func(header string, rows int, each func(i int)) {
		if rows == 0 {
			return
		}
		fmt.Fprintln(table, header+"\tVERDICT")
		for i := range rows {
			each(i)
		}
		for _, note := range notes {
			fmt.Fprintln(table, "  "+strings.Join(strings.Fields(note), " "))
		}
		fmt.Fprintln(table)
		notes = nil
	}

	notes = slices.Clone(r.Warnings)
	section("REGION\tLOGIN\tPROJECT\tSERVICES\tBALANCERS\tORPHANS\tLATENCY", len(r.Regions), func(i int) {
		g := r.Regions[i]
		backend, orphans := g.Backend, fmt.Sprint(len(g.Orphans))
		if g.Unread {
			backend = cmp.Or(backend, couldNotRead)
			orphans = couldNotRead
		}
		row(g.Name, g.finding, g.Login, g.Project, strings.Join(g.Services, ", "), backend, orphans, fmt.Sprint(g.LatencyMS, " ms"))
	})
	section("NODE\tREGION\tSERVER\tFATE", len(r.Nodes), func(i int) {
		n := r.Nodes[i]
		row(n.Name, n.finding, n.Region, n.Server, n.Fate)
	})
	section("SERVICE\tBALANCERS\tADDRESSES\tSTEPS", len(r.Services), func(i int) {
		s := r.Services[i]
		var balancers, addresses, steps []string
		for _, plan := range s.Regions {
			found := cmp.Or(plan.BalancerID, "none")
			if plan.Unread {
				found = couldNotRead
			}
			balancers = append(balancers, plan.Region+"="+found)
			for _, address := range plan.Addresses {
				addresses = append(addresses, address.String())
			}
			for _, step := range plan.Steps {
				steps = append(steps, fmt.Sprintf("%s in %s: %s", s.Name, cmp.Or(plan.Region, "the region"), step))
			}
		}
		if len(s.Regions) == 0 && s.Verdict == unknown { // The search for its region has failed.
			balancers = []string{couldNotRead}
		}
		row(s.Name, s.finding, strings.Join(balancers, ","), strings.Join(addresses, ","), fmt.Sprint(len(steps)))
		notes = append(notes, steps...)
	})
	if r.APIServer != "" {
		fmt.Fprintln(table, "Cluster:", r.APIServer)
	}
	fmt.Fprintln(table, "Verdict:", r.Verdict)
	return table.Flush()
}
