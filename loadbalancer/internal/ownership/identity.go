package ownership

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// The texts in this file are stored in clouds, so none can ever change. Names, and the
// descriptions of what is in use, are OCCM's, so that a cluster can come from OCCM and go back to it.

const (
	// servicePrefix starts the name of a balancer, and the tag of each Service that uses one.
	servicePrefix = "kube_service_"
	// FloatingPrefix starts the description of a floating IP that was allocated for a Service.
	FloatingPrefix = "Floating IP for "
	groupPrefix    = "lb-sg-"
	// balancerPrefix starts the description of a balancer that Kubernetes has made.
	balancerPrefix = "Kubernetes external service "
	keptPrefix     = "Kept by Kubernetes Service "
	// clusterTagPrefix is followed by the ID of a cluster that uses the resource.
	clusterTagPrefix = "regionstack_cluster_"
	// KeepTag is on a floating IP that is to outlive its Service, so that a sweep spares it.
	KeepTag = "regionstack_keep"
	// MonitoredPoolDescription is on a pool that gets its monitor by default, where a
	// monitor is made after the members. It shows that a missing one is still to be made.
	MonitoredPoolDescription = "Has a health monitor, for Local traffic"
	// DrainingSuffix ends the name of a member whose weight we have set to 0. A
	// balancer's status tree shows names and no weights, so this saves a request for each pool.
	DrainingSuffix = "_draining"
	// DisabledSuffix comes before that, if we have disabled the member too.
	DisabledSuffix = "_disabled"
	// BackupSuffix comes before both, for a backup member.
	BackupSuffix = "_backup"
	// ResendNote ends the description of a listener that has failed, until its settings have been sent again.
	ResendNote = " regionstack_resend"
	// HeaderTagPrefix is followed by the name of a header that an annotation has added to a listener.
	HeaderTagPrefix = "regionstack_header_"
	// MaxText is OpenStack's limit for names, descriptions and tags.
	MaxText = 255
)

// Cluster is the one that a Service is in.
type Cluster struct {
	Name string
	// ID is the UID of its Service default/kubernetes. It is empty if that is not known.
	ID string
	// AdoptedID is the key adopt-cluster.
	AdoptedID string
}

// Identity says what a Service's resources are called, and which ones are its own.
type Identity struct {
	cluster            Cluster
	namespace, service string
	uid                string
	ports              []corev1.ServicePort
	// adoptedUID is that of an earlier Service of this name, from the annotation "adopt" or from adopt-cluster.
	adoptedUID string
	custom     Custom

	// The other fields hold for one balancer. See WithFormerName, WithForksTag and Among.

	formerName string
	forksTag   string
	// sharesWithinCluster is true if the balancer is known to have another user in this cluster.
	sharesWithinCluster bool
	// sharesWithOtherClusters is true if it may have one in another.
	sharesWithOtherClusters bool
}

// Identify returns the identity of a Service in a cluster.
func Identify(cluster Cluster, svc *corev1.Service) Identity {
	if cluster.AdoptedID == cluster.ID {
		cluster.AdoptedID = ""
	}
	return Identity{
		cluster: cluster, namespace: svc.Namespace, service: svc.Name, uid: string(svc.UID), ports: svc.Spec.Ports,
		adoptedUID: strings.TrimSpace(svc.Annotations[settings.KeyAdopt]),
	}
}

// Truncate cuts text to a number of bytes, at the end of a character.
func Truncate(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}

// BalancerName is the name of the Service's balancer.
func (id Identity) BalancerName() string { return cmp.Or(id.custom.Name, id.Name()) }

// Name is the tag that shows that the Service uses a balancer, and the balancer's name by default.
func (id Identity) Name() string {
	return Truncate(servicePrefix+id.cluster.Name+id.nameSuffix(), MaxText)
}

// nameSuffix is the part of Name that does not depend on the cluster's name.
func (id Identity) nameSuffix() string { return "_" + id.namespace + "_" + id.service }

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

var markPattern = regexp.MustCompile(`^regionstack_[0-9a-f]{16}_(.+)$`)

// MarkOf returns the mark of the namesake that has a UID.
func (id Identity) MarkOf(uid string) string { return id.markPrefix() + uid }

// AdoptedClusterTag is on what the cluster in adopt-cluster has left. It is empty without that key.
func (id Identity) AdoptedClusterTag() string {
	if id.cluster.AdoptedID == "" {
		return ""
	}
	return clusterTagPrefix + id.cluster.AdoptedID
}

// GroupNames returns the names that the Service's security group can have, and then those of the Service which it has adopted.
func (id Identity) GroupNames() []string {
	names := []string{id.GroupName(), id.AutoGroupName()}
	if id.adoptedUID != "" {
		names = append(names, id.groupName(id.adoptedUID), id.groupName(autoGroupInfix+id.adoptedUID))
	}
	return names
}

// autoGroupInfix is in the name of a group that nobody has asked for. With manage-security-groups
// unset, OCCM deletes a group of the plain name, which would cut the Service off after going back.
const autoGroupInfix = "auto-"

// AutoGroupName is the name of a security group that the Service gets while manage-security-groups is unset.
func (id Identity) AutoGroupName() string { return id.groupName(autoGroupInfix + id.uid) }

func (id Identity) groupName(uid string) string {
	return Truncate(groupPrefix+uid+"-"+id.namespace+"-"+id.service, MaxText)
}

// IsServiceGroup reports whether a security group of this name belongs to some Service.
func IsServiceGroup(name string) bool { return strings.HasPrefix(name, groupPrefix) }

func (id Identity) groupDescriptionPrefix() string {
	return "Security Group for " + id.namespace + "/" + id.service + " Service LoadBalancer in cluster "
}

// GroupDescription is that of the Service's security group.
func (id Identity) GroupDescription() string {
	return Truncate(id.groupDescriptionPrefix()+id.cluster.Name, MaxText)
}

// IsNamesakesGroup reports whether a security group was made for a Service of this namespace and name, in any cluster.
func (id Identity) IsNamesakesGroup(g neutron.Group) bool {
	return IsServiceGroup(g.Name) && strings.HasPrefix(g.Description, id.groupDescriptionPrefix())
}

// ChildName is the name of a listener, pool or monitor.
func (id Identity) ChildName(kind string, portIndex int) string {
	return Truncate(fmt.Sprintf("%s_%d_%s", kind, portIndex, id.Name()), MaxText)
}

// DescriptionPrefix is the part of the balancer's description that does not depend on the cluster's name.
func (id Identity) DescriptionPrefix() string {
	return balancerPrefix + id.namespace + "/" + id.service + " from cluster "
}

// Description is that of a new balancer.
func (id Identity) Description() string {
	return Truncate(id.DescriptionPrefix()+id.cluster.Name, MaxText)
}

// FloatingDescription is that of a floating IP which is allocated for the Service.
func (id Identity) FloatingDescription() string {
	return Truncate(FloatingPrefix+id.Description(), MaxText)
}

// SetAsideDescription is that of a floating IP which the Service has lost without an edit, and may need again.
func (id Identity) SetAsideDescription() string {
	return Truncate(FloatingPrefix+id.DescriptionPrefix()+"(set aside for "+id.uid+")", MaxText)
}

// KeptDescription is that of a floating IP which is to outlive the Service.
func (id Identity) KeptDescription() string {
	return Truncate(keptPrefix+id.namespace+"/"+id.service, MaxText)
}

// GroupName is the name of the Service's own security group.
func (id Identity) GroupName() string { return id.groupName(id.uid) }

// AdoptedClusterID is the key adopt-cluster, unless that names this very cluster.
func (id Identity) AdoptedClusterID() string { return id.cluster.AdoptedID }
