package instances

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"
)

// lookup is one call about one Node. It holds no pointer to the Node, since it
// may go on after the call has returned.
type lookup struct {
	// method is the name of the exported method that was called.
	method   string
	purpose  purpose
	nodeName string
	nodeUID  string
	// bootID changes when the Node's server is replaced, even if its name and system UUID do not.
	bootID string
	ref    nodeRef
	// abandoned is the result of looksAbandoned at the time of the call.
	abandoned bool
	// detached is set if the lookup runs in a goroutine that its caller may stop waiting for.
	detached bool
}

// answer is the result of a lookup.
type answer struct {
	foundServer
	// metadata is set only if the purpose needs it.
	metadata *cloudprovider.InstanceMetadata
}

// lookUp answers a call about a Node. Its error is cloudprovider.InstanceNotFound
// only if the Node may be deleted.
func (in *Instances) lookUp(ctx context.Context, node *corev1.Node, method string, why purpose) (answer, error) {
	ref, err := readNodeRef(in.index, node)
	if err != nil {
		return answer{}, withNode(node, err)
	}
	l := lookup{
		method: method, purpose: why, nodeName: node.Name, nodeUID: string(node.UID), bootID: node.Status.NodeInfo.BootID,
		ref: ref, abandoned: looksAbandoned(node, in.unregisteredGrace),
	}
	got, err := in.answerFromCache(ctx, l)
	switch {
	case err == nil:
		in.background.discard(l)
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case in.mayDetach():
		l.detached = true
		got, err = in.background.run(withLogger(ctx), l, in.expectedRegions(ref), in.resolve)
	default:
		got, err = in.resolve(withLogger(ctx), l)
	}
	return got, withNode(node, err)
}

// mayDetach reports whether lookups may go on in the background. That needs a
// caller who asks again, as the controllers do, and informers are the sign of
// those. With one region there is no other whose Nodes could be held up.
func (in *Instances) mayDetach() bool { return len(in.caches) > 1 && in.nodes.hasInformer() }

var errNotCached = errors.New("the server is not cached")

// answerFromCache is resolve without any request.
func (in *Instances) answerFromCache(ctx context.Context, l lookup) (answer, error) {
	found, ok := in.cachedServer(l)
	if !ok {
		return answer{}, errNotCached
	}
	got, err := in.complete(withoutRequests(ctx), l, found)
	if err == nil {
		in.lookups.Count(found.cache.region.Name(), true)
	}
	return got, err
}

// resolve does the work of a lookup, however long the regions take.
func (in *Instances) resolve(ctx context.Context, l lookup) (answer, error) {
	found, err := in.find(ctx, l)
	if err != nil {
		return answer{}, err
	}
	return in.complete(ctx, l, found)
}

// complete remembers where a server was found, and adds its metadata if that is needed.
func (in *Instances) complete(ctx context.Context, l lookup, found foundServer) (answer, error) {
	in.regionByServer.Put(found.server.ID, found.cache.region)
	if found.server.ID == l.ref.serverID { // A name could match in any project.
		found.cache.hasFoundNode.Store(true)
	}
	if !l.purpose.needsMetadata() {
		return answer{foundServer: found}, nil
	}
	metadata, err := in.describe(ctx, l, found)
	if err != nil {
		return answer{}, withRegion(found.cache.region, err)
	}
	return answer{found, metadata}, nil
}

func withNode(node *corev1.Node, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("node %q: %w", node.Name, err)
}
