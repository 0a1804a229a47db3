package crew

import "slices"

// OnOldCredentials lists the pods that were made before the workers' user changed. It includes those
// that drain, since deleting the old user would cut off their jobs too.
func (c Crew) OnOldCredentials(stamp string) Crew {
	return c.where(func(p Member) bool { return p.PredatesCredentials(stamp) })
}

// AllTerminating tells whether every pod is already on its way out.
func (c Crew) AllTerminating() bool { return len(c.live()) == 0 }

// AllProtected tells whether a rollout would let every job finish.
func (c Crew) AllProtected() bool {
	return !slices.ContainsFunc(c.live(), func(p Member) bool { return !p.Protected })
}

// HidesJobs tells whether a rollout could cut off a job even while the queue shows no message.
func (c Crew) HidesJobs() bool {
	return slices.ContainsFunc(c.live(), func(p Member) bool { return !p.Protected && p.AutoAck })
}
