package pods

import (
	"fmt"
	"slices"

	"workqueue.dev/operator/internal/operator/queuestats"
)

// A List is some pods of one Deployment.
type List []*Pod

// Where returns the pods that match.
func (l List) Where(matches func(*Pod) bool) List {
	var found List
	for _, pod := range l {
		if matches(pod) {
			found = append(found, pod)
		}
	}
	return found
}

// Majority returns the pods that match if they are more than half, and otherwise nil.
func (l List) Majority(matches func(*Pod) bool) List {
	found := l.Where(matches)
	if 2*len(found) <= len(l) {
		return nil
	}
	return found
}

// Any tells whether some pod matches.
func (l List) Any(matches func(*Pod) bool) bool { return slices.ContainsFunc(l, matches) }

// Live leaves out the pods that are terminating.
func (l List) Live() List {
	return l.Where(func(p *Pod) bool { return !p.Terminating })
}

// String names the first pod and counts the rest, for a status message. The list must not be empty.
func (l List) String() string {
	if len(l) == 1 {
		return "pod " + l[0].Name
	}
	return fmt.Sprintf("pod %s (and %d more)", l[0].Name, len(l)-1)
}

// WithoutWithheld returns the counts without the messages that sidecars withhold: rejects and suspects.
// The broker counts those as unacked, but they are nobody's work.
func (l List) WithoutWithheld(counts queuestats.Counts) queuestats.Counts {
	holders := l.Where(func(p *Pod) bool { return p.HeldRejects+p.Suspects > 0 })
	if len(holders) == 0 {
		return counts
	}
	counts.Queues = slices.Clone(counts.Queues)
	for _, pod := range holders {
		counts.Listing = withFewerUnacked(counts.Listing, pod.HeldRejects+pod.Suspects)
		for _, reported := range pod.Report.Queues {
			for i, queue := range counts.Queues {
				if queue.Name == reported.Name && queue.Pattern == reported.Pattern {
					counts.Queues[i].Listing = withFewerUnacked(queue.Listing, reported.HeldRejects+reported.Suspects)
				}
			}
		}
	}
	return counts
}

func withFewerUnacked(listing *queuestats.Listing, messages int64) *queuestats.Listing {
	if listing == nil {
		return nil
	}
	rest := *listing
	rest.Unacked = max(listing.Unacked-messages, 0)
	return &rest
}
