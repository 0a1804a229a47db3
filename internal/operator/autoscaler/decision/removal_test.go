package decision

import (
	"slices"
	"testing"
	"time"

	"workqueue.dev/operator/internal/operator/pods"
)

func TestTheLeastUsefulPodsGoFirst(t *testing.T) {
	ready := time.Unix(1e9, 0)
	idle := func(name string) *pods.Pod {
		return &pods.Pod{Name: name, ReadySince: ready, ActivityKnown: true, TakesWork: true}
	}
	list := pods.List{
		{Name: "draining", Terminating: true},
		{Name: "busy", ReadySince: ready, ActivityKnown: true, TakesWork: true, Held: 1},
		{Name: "unknown", ReadySince: ready},
		idle("idle"),
		{Name: "not consuming", ReadySince: ready, ActivityKnown: true},
		{Name: "starting", ActivityKnown: true},
	}
	for replicas, want := range map[int32][]string{
		5: nil,
		4: {"starting"},
		3: {"starting", "not consuming"},
		1: {"starting", "not consuming", "idle", "unknown"},
		0: nil,
	} {
		if got := podsToRemove(list, 5, replicas); !slices.Equal(got, want) {
			t.Errorf("down to %d: got %q, want %q", replicas, got, want)
		}
	}
	if got := podsToRemove(pods.List{idle("a"), idle("b"), idle("c")}, 3, 1); got != nil {
		t.Errorf("among equals: got %q, want no choice", got)
	}
}
