package decision

import (
	"cmp"
	"slices"

	"workqueue.dev/operator/internal/operator/pods"
)

// A rank orders pods from the first to go to the last.
type rank int

const (
	rankExhausted rank = iota
	rankNotReady
	rankTakesNoWork
	rankIdle
	rankUnknown
	rankBusy
	rankCannotDrain
)

func rankOf(pod *pods.Pod) rank {
	switch {
	case cannotDrain(pod):
		return rankCannotDrain
	case pod.Held > 0:
		return rankBusy
	case pod.Exhausted():
		return rankExhausted
	case !pod.Ready():
		return rankNotReady
	case !pod.ActivityKnown:
		return rankUnknown
	case pod.TakesWork:
		return rankIdle
	}
	return rankTakesNoWork
}

func compareWorth(a, b *pods.Pod) int {
	return cmp.Or(cmp.Compare(rankOf(a), rankOf(b)), cmp.Compare(a.Held, b.Held))
}

// podsToRemove names the pods that should go when the replicas change. It names none where that makes
// no difference, and the ReplicaSet's own order then holds.
func podsToRemove(list pods.List, from, to int32) []string {
	if to == 0 || to >= from {
		return nil
	}
	live := list.Live()
	surplus := len(live) - int(to)
	if surplus <= 0 {
		return nil
	}
	slices.SortFunc(live, func(a, b *pods.Pod) int { return cmp.Or(compareWorth(a, b), cmp.Compare(a.Name, b.Name)) })
	if allAlike := compareWorth(live[0], live[len(live)-1]) == 0; allAlike {
		return nil
	}
	names := make([]string, surplus)
	for i := range names {
		names[i] = live[i].Name
	}
	return names
}
