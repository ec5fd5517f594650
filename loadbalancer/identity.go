package loadbalancer

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/lbaas"
)

// The texts in this file are stored in clouds. They are OCCM's, but for the
// mark and the description of a kept address, so that a cluster can come from it and go back; none can ever change.

const (
	userPrefix     = "kube_service_"
	floatingPrefix = "Floating IP for "
	maxText        = 255
)

// identity says what a Service's things are called, and which are its own.
type identity struct {
	cluster, namespace, service string
	// adopted is the UID of the Service that this one succeeds, if any.
	uid, adopted string
}

func identify(cluster string, svc *corev1.Service) identity {
	return identity{cluster, svc.Namespace, svc.Name, string(svc.UID), strings.TrimSpace(svc.Annotations[keyAdopt])}
}

func cut(text string, limit int) string { return strings.ToValidUTF8(text[:min(len(text), limit)], "") }

// name is the balancer's name, and the tag of each Service that uses it.
func (id identity) name() string {
	return cut(userPrefix+id.cluster+"_"+id.namespace+"_"+id.service, maxText)
}

func (id identity) childName(kind string, index int) string {
	return cut(fmt.Sprintf("%s_%d_%s", kind, index, id.name()), maxText)
}

// inTreeName is what the provider that was built into Kubernetes called a balancer.
func inTreeName(uid string) string { return cut("a"+strings.ReplaceAll(uid, "-", ""), 32) }

var inTreePattern = regexp.MustCompile(`^a[0-9a-f]{31}$`)

func (id identity) describedAs() string {
	return "Kubernetes external service " + id.namespace + "/" + id.service + " from cluster "
}

func (id identity) description() string { return cut(id.describedAs()+id.cluster, maxText) }

func (id identity) keptDescription() string {
	return cut("Kept by Kubernetes Service "+id.namespace+"/"+id.service, maxText)
}

func (id identity) groupName(uid string) string {
	return cut("lb-sg-"+uid+"-"+id.namespace+"-"+id.service, maxText)
}

func (id identity) groupDescription() string {
	return cut("Security Group for "+id.namespace+"/"+id.service+" Service LoadBalancer in cluster "+id.cluster, maxText)
}

// markPrefix starts the mark of every Service with this namespace and name.
func (id identity) markPrefix() string {
	sum := sha256.Sum256([]byte(id.namespace + "/" + id.service))
	return fmt.Sprintf("regionstack_%x_", sum[:8])
}

func (id identity) mark() string { return id.markPrefix() + id.uid }

// markedFor returns the UIDs in the marks of this namespace and name.
func (id identity) markedFor(b *lbaas.Balancer) (uids []string) {
	for _, word := range slices.Concat(b.Tags, strings.Fields(b.Description)) {
		if uid, ok := strings.CutPrefix(word, id.markPrefix()); ok {
			uids = append(uids, uid)
		}
	}
	return uids
}

func (id identity) marked(b *lbaas.Balancer) bool { return slices.Contains(id.markedFor(b), id.uid) }

// means reports whether a name or tag is this Service's, whatever its cluster
// was called. Neither a namespace nor a Service has an underscore in its name.
func (id identity) means(text string) bool {
	return text == id.name() || strings.HasPrefix(text, userPrefix) && strings.HasSuffix(text, id.nameSuffix())
}

func (id identity) nameSuffix() string { return "_" + id.namespace + "_" + id.service }

// founded reports whether the balancer was made for this Service.
func (id identity) founded(b *lbaas.Balancer) bool {
	return id.means(b.Name) || b.Name == inTreeName(id.uid) || id.adopted != "" && b.Name == inTreeName(id.adopted)
}

// uses reports whether the Service is on the balancer already, rather than asking to join it.
func (id identity) uses(b *lbaas.Balancer) bool {
	return id.marked(b) || id.founded(b) || slices.ContainsFunc(b.Tags, id.means)
}

// outside reports whether the Service has nothing on the balancer: it never
// joined, or it has left one that still has its name to the other users.
func (id identity) outside(b *lbaas.Balancer) bool {
	return !id.uses(b) || !id.marked(b) && !slices.ContainsFunc(b.Tags, id.means) && len(id.otherUsers(b.Tags)) > 0
}

// otherUsers returns the tags of the other Services on a balancer or listener.
func (id identity) otherUsers(tags []string) []string {
	return slices.DeleteFunc(slices.Clone(tags), func(tag string) bool { return !strings.HasPrefix(tag, userPrefix) || id.means(tag) })
}

// alone reports whether the balancer is this Service's to expose and to delete.
// Unless the Service founded it, its listeners must have been read.
func (id identity) alone(b *lbaas.Balancer) bool {
	madeByKubernetes := strings.HasPrefix(b.Name, userPrefix) || inTreePattern.MatchString(b.Name)
	return len(id.otherUsers(b.Tags)) == 0 && (id.founded(b) || madeByKubernetes && len(id.listeners(b)) == len(b.Listeners))
}

// listeners returns the Service's own. Old ones have no tag, and some no name.
func (id identity) listeners(b *lbaas.Balancer) []*lbaas.Listener {
	return slices.DeleteFunc(slices.Clone(b.Listeners), func(l *lbaas.Listener) bool {
		old := id.founded(b) && len(id.otherUsers(l.Tags)) == 0 && (l.Name == "" || strings.HasPrefix(l.Name, "listener_"))
		return !old && !slices.ContainsFunc(l.Tags, id.means)
	})
}

// loosePools returns the Service's pools whose listener someone has deleted.
func (id identity) loosePools(b *lbaas.Balancer) []*lbaas.Pool {
	return slices.DeleteFunc(slices.Clone(b.LoosePools), func(p *lbaas.Pool) bool {
		_, owner, _ := strings.Cut(p.Name, userPrefix)
		return !id.means(userPrefix+owner) && (!id.founded(b) || !strings.HasPrefix(p.Name, "pool_"+b.Name))
	})
}

// verdict says whether a balancer is a Service's.
type verdict int

const (
	strangers verdict = iota
	// unproven needs an address in the Service's status, or members that are its own.
	unproven
	ours
)

// judge also returns why the balancer is a stranger's, should it be. named
// says that load-balancer-id names it.
func (id identity) judge(b *lbaas.Balancer, named bool) (verdict, string) {
	uids := id.markedFor(b)
	elsewhere := slices.IndexFunc(append([]string{b.Name}, b.Tags...), func(text string) bool { return id.means(text) && text != id.name() })
	switch {
	case slices.Contains(uids, id.uid), slices.Contains(uids, id.adopted):
		return ours, ""
	case len(uids) > 0:
		return strangers, fmt.Sprintf("it belongs to another Service of this name, with the UID %s; "+
			"if that one is gone for good, set %s to that UID", uids[0], keyAdopt)
	case b.Name == inTreeName(id.uid):
		return ours, ""
	case elsewhere >= 0:
		return unproven, "it belongs to a Service of this name in a cluster of another name"
	case named:
		return ours, ""
	case b.Name == id.name():
		return unproven, ""
	}
	return strangers, ""
}

// labels returns a balancer's labels with this Service on it, or off it.
func (id identity) labels(b *lbaas.Balancer, on, canTag bool) lbaas.Labels {
	mine := func(text string) bool { return id.means(text) || strings.HasPrefix(text, id.markPrefix()) }
	l := lbaas.Labels{Name: b.Name, Description: b.Description}
	if at := strings.Index(b.Description, " "+id.markPrefix()); at >= 0 {
		l.Description = b.Description[:at]
	}
	if on && id.founded(b) && b.Name != inTreeName(id.uid) {
		l.Name = id.name()
	}
	switch {
	case canTag && on:
		l.Tags = retag(b.Tags, mine, id.name(), id.mark())
	case canTag:
		l.Tags = retag(b.Tags, mine)
	case on:
		l.Description = cut(l.Description, maxText-len(id.mark())-1) + " " + id.mark()
	}
	return l
}

// retag replaces our tags, and keeps those of others. The result is not nil.
func retag(tags []string, mine func(string) bool, with ...string) []string {
	kept := slices.DeleteFunc(append([]string{}, tags...), func(tag string) bool { return tag == "" || mine(tag) })
	return append(kept, with...)
}

func sameTags(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
