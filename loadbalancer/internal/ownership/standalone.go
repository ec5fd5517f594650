package ownership

import (
	"regexp"
	"slices"

	"github.com/google/uuid"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A standalone balancer has an owner and no Service. It is labelled as if the owner were a cluster with
// one Service. All IDs come from the owner's name, so the balancer is found again without any record.
// Clouds store the results, so nothing here can change.

// MaxOwner is the length in bytes up to which an owner fits whole in every name and description.
const MaxOwner = 150

// StandaloneCluster returns the cluster that stands for an owner.
func StandaloneCluster(owner string) Cluster {
	return Cluster{Name: owner, ID: uuid.NewSHA1(uuid.NameSpaceURL, []byte("regionstack:owner:"+owner)).String()}
}

// StandaloneService names the Service that stands for an owner's balancer. The name differs between owners, so that they are no namesakes.
func StandaloneService(owner string) metav1.ObjectMeta {
	id := StandaloneCluster(owner).ID
	return metav1.ObjectMeta{Namespace: "standalone", Name: id[:8], UID: types.UID(id)}
}

var describedOwner = regexp.MustCompile(` standalone/[0-9a-f]{8} (?:from|Service LoadBalancer in) cluster (.+)$`)

// withOwner fills in the owner, if a resource's description names one and its cluster's tag agrees.
func (o Origin) withOwner(description string) Origin {
	match := describedOwner.FindStringSubmatch(describedMark.ReplaceAllString(description, ""))
	if match != nil && slices.Contains(o.ClusterIDs, StandaloneCluster(match[1]).ID) {
		o.Owner, o.Services = match[1], nil
	}
	return o
}
