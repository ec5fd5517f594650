package main

import (
	"context"
	"io"
	"sync"

	"github.com/regionstack/regionstack/examples/internal/cli"
	"github.com/regionstack/regionstack/instances"
	"github.com/regionstack/regionstack/loadbalancer/inventory"
	"github.com/regionstack/regionstack/regions"
)

// streams are the standard output and error. progress is the second on a terminal, and otherwise discards.
type streams struct{ out, messages, progress io.Writer }

type sweeper struct {
	*cli.Session
	// clusterID is empty if the regions are only listed.
	clusterID string
	deletes   bool
	opts      inventory.SweepOptions
}

func (s *sweeper) run(ctx context.Context, to streams) (verdict, error) {
	r := &report{Cluster: s.clusterID, Regions: make([]regionReport, len(s.Pool.All()))}
	if nodesChooseRegion := s.Pool.Default().KeystoneRegion() == ""; nodesChooseRegion && s.Kube != nil {
		if _, err := cli.ReadNodes(ctx, s.Kube, instances.New(s.Pool, instances.Options{})); err != nil {
			return unknown, err
		}
	}
	cli.Show(to.progress, "Reading %d regions", len(r.Regions))
	s.inEachRegion(r, func(region *regions.Region, part *regionReport) (err error) {
		part.Name = region.Name()
		if s.clusterID == "" {
			part.Items, err = inventory.Read(ctx, region, s.Kube)
		} else {
			part.Plan, err = inventory.PlanSweepWith(ctx, region, s.Kube, s.clusterID, s.opts)
		}
		return err
	})
	cli.Show(to.progress, "")

	// The plan is shown before anything is deleted. With JSON, the standard output holds only the result.
	table := to.out
	if s.AsJSON {
		table = to.messages
	}
	if s.deletes || !s.AsJSON {
		if err := r.print(table); err != nil {
			return unknown, err
		}
	}
	if s.deletes {
		s.delete(ctx, r, to.progress)
	}
	r.judge()
	if s.AsJSON {
		return r.Verdict, cli.WriteJSON(to.out, r)
	}
	return r.Verdict, r.printOutcome(to.out)
}

// inEachRegion works on all regions at once. An error ends only its own region's work.
func (s *sweeper) inEachRegion(r *report, work func(*regions.Region, *regionReport) error) {
	all := s.Pool.All()
	var running sync.WaitGroup
	for i, region := range all {
		running.Go(func() {
			if err := work(region, &r.Regions[i]); err != nil {
				r.Regions[i].Error = err.Error()
			}
		})
	}
	running.Wait()
}

func (s *sweeper) delete(ctx context.Context, r *report, progress io.Writer) {
	defer cli.Show(progress, "")
	var showing sync.Mutex
	s.inEachRegion(r, func(_ *regions.Region, part *regionReport) error {
		if part.Plan == nil {
			return nil
		}
		return part.Plan.Run(ctx, func(item inventory.Item) {
			part.Deleted = append(part.Deleted, item)
			showing.Lock()
			defer showing.Unlock()
			cli.Show(progress, "Deleted %d of %d in %s", len(part.Deleted), len(part.Plan.Delete), part.Name)
		})
	})
}
