package loadbalancer

import (
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
)

// roster stands for the Nodes of a call. Holding those would keep an old
// version of every Node alive for each Service.
type roster struct {
	// lines has each Node's name and addresses. All Services share one copy.
	lines unique.Handle[string]
	// given is kept only without informers, when there is no other way to have them.
	given []*corev1.Node
}

func (lb *LoadBalancer) rosterOf(nodes []*corev1.Node) roster {
	if lb.nodeLister.Load() == nil {
		return roster{given: nodes}
	}
	lines := make([]string, len(nodes))
	for i, n := range nodes {
		lines[i] = rosterLine(n)
	}
	slices.Sort(lines)
	return roster{lines: unique.Make(strings.Join(lines, ""))}
}

func rosterLine(n *corev1.Node) string {
	line := n.Name + " "
	for _, a := range n.Status.Addresses {
		if a.Type == corev1.NodeInternalIP || a.Type == corev1.NodeExternalIP {
			line += string(a.Type) + a.Address
		}
	}
	return line + "\n"
}

// nodesOf returns the Nodes as they are now, and whether an address has changed.
func (lb *LoadBalancer) nodesOf(r roster) (nodes []*corev1.Node, moved bool) {
	if r.lines == (unique.Handle[string]{}) {
		return r.given, false
	}
	lister := *lb.nodeLister.Load()
	for line := range strings.Lines(r.lines.Value()) {
		name, _, _ := strings.Cut(line, " ")
		if now, err := lister.Get(name); err == nil {
			nodes, moved = append(nodes, now), moved || rosterLine(now) != line
		}
	}
	return nodes, moved
}
