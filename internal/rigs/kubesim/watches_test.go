package kubesim

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAChangeBetweenListAndWatchIsNotLost(t *testing.T) {
	c := New()
	nodes := c.Client.CoreV1().Nodes()
	c.AddNode(Joining("early", ""))
	list, err := nodes.List(t.Context(), metav1.ListOptions{ResourceVersion: "0"})
	require.NoError(t, err)
	c.AddNode(Joining("late", ""))
	w, err := nodes.Watch(t.Context(), metav1.ListOptions{ResourceVersion: list.ResourceVersion})
	require.NoError(t, err)
	defer w.Stop()
	assert.Len(t, w.ResultChan(), 1)
}
