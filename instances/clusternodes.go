package instances

import (
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	coreinformers "k8s.io/client-go/informers/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
)

// clusterNodes gives all Nodes of the cluster, once SetInformers has been called.
type clusterNodes struct {
	source atomic.Pointer[nodeSource]
}

type nodeSource struct {
	lister corelisters.NodeLister
	synced func() bool
}

func (c *clusterNodes) watch(informer coreinformers.NodeInformer) {
	c.source.Store(&nodeSource{informer.Lister(), informer.Informer().HasSynced})
}

func (c *clusterNodes) hasInformer() bool { return c.source.Load() != nil }

func (c *clusterNodes) synced() bool { return c.hasInformer() && c.source.Load().synced() }

// list returns the Nodes in no fixed order. It returns none without an informer.
func (c *clusterNodes) list() []*corev1.Node {
	if !c.hasInformer() {
		return nil
	}
	nodes, _ := c.source.Load().lister.List(labels.Everything()) // A lister reads memory and does not fail.
	return nodes
}
