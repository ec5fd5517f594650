package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/regionstack/regionstack/loadbalancer/inventory"
)

type verdict string

const (
	clean    verdict = "nothing to sweep"
	leftOver verdict = "left over"
	unknown  verdict = "unknown"
)

// verdicts is in the order of the exit codes.
var verdicts = []verdict{clean, leftOver, unknown}

func (v verdict) exitCode() int { return slices.Index(verdicts, v) }

type report struct {
	Verdict verdict        `json:"verdict"`
	Cluster string         `json:"cluster,omitempty"`
	Regions []regionReport `json:"regions"`
}

type regionReport struct {
	Name    string  `json:"name"`
	Verdict verdict `json:"verdict"`
	Error   string  `json:"error,omitempty"`
	// Items is for a list, and the other two for one cluster.
	Items   []inventory.Item `json:"items,omitempty"`
	Plan    *inventory.Sweep `json:"plan,omitempty"`
	Deleted []inventory.Item `json:"deleted,omitempty"`
}

func isLeftOver(item inventory.Item) bool { return item.Orphan || item.Kind == inventory.VIPPort }

func (r regionReport) hasWorkLeft() bool { return r.Plan != nil && len(r.Deleted) < len(r.Plan.Delete) }

func (r regionReport) sparesServing() bool {
	return r.Plan != nil && slices.ContainsFunc(r.Plan.Keep, func(item inventory.Item) bool { return item.Serving })
}

func (r *report) judge() {
	r.Verdict = clean
	for i := range r.Regions {
		part := &r.Regions[i]
		switch {
		case part.Error != "":
			part.Verdict = unknown
		case part.hasWorkLeft(), part.sparesServing(), slices.ContainsFunc(part.Items, isLeftOver):
			part.Verdict = leftOver
		default:
			part.Verdict = clean
		}
		r.Verdict = verdicts[max(r.Verdict.exitCode(), part.Verdict.exitCode())]
	}
}

// print writes the list or the plan, sorted by region and then by cluster.
func (r *report) print(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "REGION\tCLUSTER\tKIND\tID\tADDRESS\tSERVICES\tNOTE")
	for _, part := range r.Regions {
		name := cmp.Or(part.Name, "(unnamed)")
		if part.Error != "" {
			fmt.Fprintf(table, "%s\t?\t?\t?\t?\t?\tcould not read\n", name)
		}
		items := slices.Clone(part.Items)
		if part.Plan != nil {
			items = slices.Concat(part.Plan.Delete, part.Plan.Keep)
		}
		slices.SortStableFunc(items, func(a, b inventory.Item) int { return slices.Compare(a.Clusters, b.Clusters) })
		for _, item := range items {
			address := "-"
			if item.Address.IsValid() {
				address = item.Address.String()
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", name, list(item.Clusters), item.Kind, item.ID, address, users(item), r.note(item))
		}
	}
	return table.Flush()
}

func users(item inventory.Item) string {
	if item.Owner != "" {
		return "owner " + list([]string{item.Owner})
	}
	return list(item.Services)
}

// list quotes what is not plain text, since anyone in the project can write a tag.
func list(words []string) string {
	text := strings.Join(words, ",")
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return strconv.Quote(text)
	}
	return cmp.Or(text, "-")
}

func (r *report) note(item inventory.Item) string {
	switch {
	case item.Reason != "":
		return "keep: " + item.Reason
	case r.Cluster != "":
		return "delete"
	case item.Kind == inventory.VIPPort:
		return "no load balancer"
	case item.Orphan:
		return "no Service"
	}
	return "-"
}

func (r *report) printOutcome(out io.Writer) error {
	text := "\n"
	for _, part := range r.Regions {
		if len(part.Deleted) > 0 {
			text += fmt.Sprintf("%s: deleted %d of %d\n", cmp.Or(part.Name, "(unnamed)"), len(part.Deleted), len(part.Plan.Delete))
		}
		if part.Error != "" {
			text += part.Error + "\n"
		}
	}
	text += fmt.Sprintln("Verdict:", r.Verdict)
	if r.Verdict == leftOver && slices.ContainsFunc(r.Regions, regionReport.hasWorkLeft) {
		text += "Nothing was deleted. Add --delete to carry out this plan.\n"
	}
	if slices.ContainsFunc(r.Regions, regionReport.sparesServing) {
		text += "Load balancers that may be serving are spared. If the cluster runs, give its --kubeconfig. If it has gone, add --even-if-serving.\n"
	}
	_, err := io.WriteString(out, text)
	return err
}
