package poller

import (
	"context"
	"time"
)

// Each login is checked every healthPeriod, and less often where they would be closer than accessGap.
const accessGap, slowestAccess = 300 * time.Millisecond, 30 * time.Second

// accessLoop leaves the lister's reader to the lister, so that one login needs one HTTP connection.
func (s *Poller) accessLoop(ctx context.Context) {
	l := s.lister
	period := func() time.Duration {
		l.mu.Lock()
		defer l.mu.Unlock()
		if !s.health.admitted {
			return activeListPeriod
		}
		return min(max(healthPeriod, time.Duration(len(l.pollers))*accessGap), slowestAccess)
	}
	pace(ctx, period, func() {
		if l.reader() != s {
			s.checkAccess(ctx)
		}
	})
}

// checkAccess asks the broker whether it shows the vhost to this login. One that it does not loses
// its counts, and takes no further part in the shared listings until it is admitted again.
func (s *Poller) checkAccess(ctx context.Context) (admitted bool) {
	access, err := s.login.Management.Access(ctx)
	s.lister.mu.Lock()
	defer s.lister.mu.Unlock()
	if err != nil {
		s.health.admitted = false
		s.storeTotals(totals{}, err)
		return false
	}
	s.changeHealth(func(h *health) {
		h.admitted = true
		h.monitoring = access.NoConsumers
	})
	return true
}
