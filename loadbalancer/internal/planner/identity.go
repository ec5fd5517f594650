package planner

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// The texts in this file are stored in clouds, so none can ever change. All but
// the mark, the suffix of a member and the descriptions of a kept address and of a pool are the same as
// OCCM's, so that a cluster can come from OCCM and go back to it.

const (
	// servicePrefix starts the name of a balancer, and the tag of each Service that uses one.
	servicePrefix = "kube_service_"
	// floatingPrefix starts the description of a floating IP that was allocated for a Service.
	floatingPrefix = "Floating IP for "
	groupPrefix    = "lb-sg-"
	// monitoredPoolDescription is on a pool that gets its monitor by default, where a
	// monitor is made after the members. It shows that a missing one is still to be made.
	monitoredPoolDescription = "Has a health monitor, for Local traffic"
	// drainingSuffix ends the name of a member whose weight we have set to 0. A
	// balancer's status tree shows names and no weights, so this saves a request for each pool.
	drainingSuffix = "_draining"
	// maxText is OpenStack's limit for names, descriptions and tags.
	maxText = 255
)

// Identity says what a Service's resources are called, and which ones are its own.
type Identity struct {
	cluster, namespace, service string
	uid                         string
	// adoptedUID is the value of the annotation "adopt": the UID of an earlier Service of this name.
	adoptedUID string
}

// Identify returns the identity of a Service in a cluster.
func Identify(cluster string, svc *corev1.Service) Identity {
	return Identity{cluster, svc.Namespace, svc.Name, string(svc.UID), strings.TrimSpace(svc.Annotations[settings.KeyAdopt])}
}

// Truncate cuts text to a number of bytes, at the end of a character.
func Truncate(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}

// Name is the name of the Service's balancer. It is also the tag that shows that the Service uses a balancer.
func (id Identity) Name() string {
	return Truncate(servicePrefix+id.cluster+id.NameSuffix(), maxText)
}

// NameSuffix is the part of Name that does not depend on the cluster's name.
func (id Identity) NameSuffix() string { return "_" + id.namespace + "_" + id.service }

// InTreeName is what the provider that was built into Kubernetes called the Service's balancer.
func (id Identity) InTreeName() string { return inTreeName(id.uid) }

func inTreeName(uid string) string { return Truncate("a"+strings.ReplaceAll(uid, "-", ""), 32) }

var inTreePattern = regexp.MustCompile(`^a[0-9a-f]{31}$`)

// Mark shows that a balancer belongs to this very Service. It is a tag or,
// where there are no tags, the end of the description.
func (id Identity) Mark() string { return id.markPrefix() + id.uid }

// markPrefix starts the mark of every Service with this namespace and name.
func (id Identity) markPrefix() string {
	sum := sha256.Sum256([]byte(id.namespace + "/" + id.service))
	return fmt.Sprintf("regionstack_%x_", sum[:8])
}

// GroupNames returns the name of the Service's security group, and then that of the Service which it has adopted.
func (id Identity) GroupNames() []string {
	if id.adoptedUID == "" {
		return []string{id.groupName(id.uid)}
	}
	return []string{id.groupName(id.uid), id.groupName(id.adoptedUID)}
}

func (id Identity) groupName(uid string) string {
	return Truncate(groupPrefix+uid+"-"+id.namespace+"-"+id.service, maxText)
}

// IsServiceGroup reports whether a security group of this name belongs to some Service.
func IsServiceGroup(name string) bool { return strings.HasPrefix(name, groupPrefix) }

func (id Identity) groupDescription() string {
	return Truncate("Security Group for "+id.namespace+"/"+id.service+" Service LoadBalancer in cluster "+id.cluster, maxText)
}

func (id Identity) childName(kind string, portIndex int) string {
	return Truncate(fmt.Sprintf("%s_%d_%s", kind, portIndex, id.Name()), maxText)
}

// descriptionPrefix is the part of the balancer's description that does not depend on the cluster's name.
func (id Identity) descriptionPrefix() string {
	return "Kubernetes external service " + id.namespace + "/" + id.service + " from cluster "
}

func (id Identity) description() string { return Truncate(id.descriptionPrefix()+id.cluster, maxText) }

func (id Identity) keptDescription() string {
	return Truncate("Kept by Kubernetes Service "+id.namespace+"/"+id.service, maxText)
}
