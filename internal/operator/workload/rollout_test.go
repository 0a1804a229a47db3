package workload

import (
	"slices"
	"testing"

	"workqueue.dev/operator/internal/operator/pods"
)

func TestGrowthStopsOnlyIfMostPodsOfAllRevisionsCrashAndTheNewOnesDo(t *testing.T) {
	working := func(count int) pods.List { return slices.Repeat(pods.List{{}}, count) }
	crashing := func(count int) pods.List { return slices.Repeat(pods.List{{Crashing: true}}, count) }
	for name, c := range map[string]struct {
		old, staying pods.List
		want         bool
	}{
		"most crash":                       {staying: slices.Concat(crashing(2), working(1)), want: true},
		"a release crashes as it starts":   {old: working(3), staying: crashing(2)},
		"a fix replaces pods that crash":   {old: crashing(3), staying: working(2)},
		"the pods of both revisions crash": {old: crashing(3), staying: crashing(2), want: true},
	} {
		if got := Crashing(c.staying, slices.Concat(c.old, c.staying)); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
