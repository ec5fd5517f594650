package kubesim

import (
	"sync"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	clienttesting "k8s.io/client-go/testing"
)

// earlyWatches opens an informer's watch together with its list. The fake of client-go
// v0.34 has no resource versions, so it would lose a change between the two.
type earlyWatches struct {
	store tracker

	mu sync.Mutex
	// byVersion holds each watch under the made-up resource version of its list.
	byVersion map[string]watch.Interface
}

func (e *earlyWatches) list(action clienttesting.Action) (handled bool, list runtime.Object, err error) {
	if isOfInformer := action.(clienttesting.ListActionImpl).ListOptions.ResourceVersion == "0"; !isOfInformer {
		return false, nil, nil
	}
	if _, list, err = clienttesting.ObjectReaction(e.store)(action); err != nil {
		return true, nil, err
	}
	listMeta := must(meta.ListAccessor(list))
	if hasVersions := listMeta.GetResourceVersion() != ""; hasVersions {
		return true, list, nil
	}
	listMeta.SetResourceVersion(uuid.NewString())
	e.mu.Lock()
	defer e.mu.Unlock()
	e.byVersion[listMeta.GetResourceVersion()] = must(e.store.Watch(action.GetResource(), action.GetNamespace()))
	return true, list, nil
}

func (e *earlyWatches) watch(action clienttesting.Action) (handled bool, _ watch.Interface, _ error) {
	version := action.(clienttesting.WatchAction).GetWatchRestrictions().ResourceVersion
	e.mu.Lock()
	defer e.mu.Unlock()
	opened, handled := e.byVersion[version]
	delete(e.byVersion, version)
	return handled, opened, nil
}
