package regional

import (
	"os"
	"reflect"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/loadbalancer/internal/pass"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

// stepOfEachKind fails if the planner has a kind that it lacks.
func stepOfEachKind(t *testing.T) (steps []planner.Step) {
	t.Helper()
	var listed, declared []string
	for _, op := range []planner.Op{
		planner.CreateBalancer{}, planner.RelabelBalancer{}, planner.DeleteBalancer{},
		planner.CreateListener{}, planner.UpdateListener{}, planner.DeleteListener{},
		planner.CreatePool{}, planner.SetPersistence{}, planner.SetAlgorithm{}, planner.DescribePool{},
		planner.RetagPool{}, planner.ReapplyPool{}, planner.DeletePool{},
		planner.SetMembers{}, planner.MergeMembers{}, planner.CreateMember{}, planner.SetMonitorPort{}, planner.ReweighMember{}, planner.DeleteMember{},
		planner.CreateMonitor{}, planner.UpdateMonitor{}, planner.DeleteMonitor{},
		planner.AllocateFloatingIP{}, planner.AttachFloatingIP{}, planner.DetachFloatingIP{}, planner.DescribeFloatingIP{}, planner.ReleaseFloatingIP{},
		planner.CreateGroup{}, planner.DeleteDefaultRules{}, planner.DeleteGroup{}, planner.CreateRule{}, planner.DeleteRule{},
		planner.JoinGroup{}, planner.LeaveGroup{}, planner.UntagPort{}, planner.AddTag{}, planner.RemoveTag{},
	} {
		steps = append(steps, planner.Step{Op: op})
		listed = append(listed, reflect.TypeOf(op).Name())
	}
	source, err := os.ReadFile("../planner/ops.go")
	require.NoError(t, err)
	for _, match := range regexp.MustCompile(`(\w+)\) Resource\(\)`).FindAllStringSubmatch(string(source), -1) {
		declared = append(declared, match[1])
	}
	require.ElementsMatch(t, declared, listed, "list each Op of planner/ops.go in stepOfEachKind")
	return steps
}

func TestADryRunCannotWrite(t *testing.T) {
	cloud := openstacktest.NewWithOptions(t, openstacktest.Options{InMemory: true, Regions: []openstacktest.RegionOptions{{Name: "east"}}})
	pool, err := regions.New(cloud.Config(), regions.Options{Transport: cloud.Transport()})
	require.NoError(t, err)
	reconciler := New(pool.Default(), true)
	executorFor := func(mayWrite bool) Executor {
		return reconciler.newExecutor(Request{MayWrite: mayWrite, Request: pass.Request{Service: &corev1.Service{}}}, &Work{})
	}
	steps := stepOfEachKind(t)

	dryRun := executorFor(false)
	assert.Zero(t, reflect.TypeOf(dryRun).Size(), "%T must hold nothing, so that it can hold no client or function", dryRun)
	progress, err := dryRun.Run(t.Context(), steps)
	require.NoError(t, err)
	assert.Equal(t, Progress{Planned: steps}, progress)
	assert.Empty(t, cloud.Requests())

	// This shows that the cloud would have seen a request. It refuses these steps, since they are empty.
	_, err = executorFor(true).Run(t.Context(), steps)
	assert.Error(t, err)
	assert.NotEmpty(t, cloud.Requests())
}
