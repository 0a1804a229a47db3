package scaling

import (
	"cmp"
	"slices"

	"workqueue.dev/operator/internal/contract"
)

// removalOrder names the pods to remove on the way down to replicas. It names none where it makes
// no difference, and the ReplicaSet's own order then holds.
func removalOrder(f Fleet, replicas int32) []string {
	if replicas == 0 || replicas >= f.Replicas {
		return nil
	}
	pods := slices.DeleteFunc(slices.Clone(f.Pods), func(pod Pod) bool { return pod.Terminating })
	surplus := len(pods) - int(replicas)
	if surplus <= 0 {
		return nil
	}
	byWorth := func(a, b Pod) int {
		return cmp.Or(cmp.Compare(rankOf(a), rankOf(b)), cmp.Compare(a.Unacked, b.Unacked))
	}
	slices.SortFunc(pods, func(a, b Pod) int { return cmp.Or(byWorth(a, b), cmp.Compare(a.Name, b.Name)) })
	if byWorth(pods[0], pods[len(pods)-1]) == 0 {
		return nil
	}
	names := make([]string, surplus)
	for i := range names {
		names[i] = pods[i].Name
	}
	return names
}

// A rank orders pods from the first to go to the last.
type rank int

const (
	rankSpent rank = iota
	rankNotReady
	rankTakesNoWork
	rankIdle
	rankUnknown
	rankBusy
	rankParks
)

func rankOf(pod Pod) rank {
	switch {
	case pod.parks(), pod.holdsRejects():
		return rankParks
	case pod.Unacked > 0:
		return rankBusy
	case pod.gate() == contract.GateSpent:
		return rankSpent
	case !pod.Ready:
		return rankNotReady
	case !pod.Known:
		return rankUnknown
	case pod.TakesWork:
		return rankIdle
	}
	return rankTakesNoWork
}
