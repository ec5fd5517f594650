package placement_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
)

// offer reads "NAME TRAIT…". Without traits, the region is listed, published, complete and able to serve.
func offer(text string) placement.Offer {
	words := strings.Fields(text)
	has := func(trait string) bool { return slices.Contains(words, trait) }
	return placement.Offer{
		Region: words[0], IsListed: !has("omitted"), IsPublished: !has("hidden"), IsDrained: has("drained"), IsEmpty: has("empty"),
		MayServeSoon: !has("dead") && !has("empty"),
		CanServe:     !has("dead") && !has("failing") && !has("recovering") && !has("empty"), IsRecovering: has("recovering"), IsComplete: !has("unseen") && !has("empty"),
	}
}

func TestPublish(t *testing.T) {
	for _, c := range []struct{ offers, all, healthy, failover string }{
		{"a, b", "a b", "a b", "a"},
		{"a dead, b hidden", "a b", "b", "b"},
		{"a hidden, b", "a b", "a b", "a"},
		{"a recovering hidden, b", "a b", "b", "b"},
		{"a recovering hidden, b dead", "a b", "a", "a"},
		{"a recovering, b", "a b", "a b", "a"},
		{"a dead hidden, b dead", "a b", "b", "b"},
		{"a dead hidden, b dead hidden", "a b", "a b", "a"},
		{"a drained, b hidden", "b", "b", "b"},
		{"a drained hidden, b dead", "b", "b", "b"},
		{"a drained, b drained", "a b", "a b", "a b"},
		{"a drained hidden, b drained hidden", "a b", "a b", "a"},
		{"a empty, b", "b", "b", "b"},
		{"a empty hidden, b drained", "b", "b", "b"},
		{"a empty hidden, b empty", "a b", "b", "b"},
		{"a, b omitted", "a", "a", "a"},
		{"a unseen, b omitted", "a b", "a b", "a"},
		{"a dead, b omitted", "a b", "b", "b"},
		{"a dead, b omitted dead", "a", "a", "a"},
		{"a dead, b omitted failing", "a b", "a b", "a b"},
		{"a drained, b omitted", "b", "b", "b"},
		{"a dead, b omitted hidden", "a", "a", "a"},
		{"b omitted hidden", "b", "b", "b"},
	} {
		var offers []placement.Offer
		for text := range strings.SplitSeq(c.offers, ",") {
			offers = append(offers, offer(text))
		}
		for mode, want := range map[config.Publish]string{config.PublishAll: c.all, config.PublishHealthy: c.healthy, config.PublishFailover: c.failover} {
			assert.Equal(t, strings.Fields(want), placement.Publish(placement.Policy{Mode: mode}, offers), "%s, with publish: %s", c.offers, mode)
		}
	}
}

func TestPublishIsNeverEmptyAndNeverWavers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		policy := placement.Policy{
			Mode: []config.Publish{config.PublishAll, config.PublishHealthy, config.PublishFailover}[random.IntN(3)], IsInDoubt: random.IntN(8) == 0,
		}
		var offers []placement.Offer
		for _, text := range []string{"a", "b", "c"}[:1+random.IntN(3)] {
			for _, trait := range []string{"omitted", "hidden", "drained", "empty", "dead", "recovering", "unseen"} {
				if random.IntN(4) == 0 {
					text += " " + trait
				}
			}
			offers = append(offers, offer(text))
		}
		published := placement.Publish(policy, offers)
		require.NotEmpty(t, published, "%+v %+v", policy, offers)
		next := slices.Clone(offers)
		for i := range next {
			next[i].IsPublished = slices.Contains(published, next[i].Region)
		}
		require.Equal(t, published, placement.Publish(policy, next), "%+v %+v", policy, offers)
	}
}

func TestPublishInDoubtOnlyFailsOver(t *testing.T) {
	for offers, want := range map[string]string{
		"a, b hidden":      "a",
		"a drained, b":     "a b",
		"a, b dead":        "a",
		"a dead, b hidden": "b",
		"a dead, b dead":   "a b",
	} {
		a, b, _ := strings.Cut(offers, ",")
		got := placement.Publish(placement.Policy{Mode: config.PublishHealthy, IsInDoubt: true}, []placement.Offer{offer(a), offer(b)})
		assert.Equal(t, strings.Fields(want), got, offers)
	}
}
