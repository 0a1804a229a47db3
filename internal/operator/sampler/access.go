package sampler

import (
	"context"
	"time"
)

// Each login is checked every healthPeriod, and less often where they would be closer than accessGap.
const accessGap, slowestAccess = 300 * time.Millisecond, 30 * time.Second

// accessLoop leaves the lister's reader to the lister, so that one login needs one HTTP connection.
func (s *Sampler[Key]) accessLoop(ctx context.Context) {
	l := s.lister
	period := func() time.Duration {
		l.mu.Lock()
		defer l.mu.Unlock()
		if !s.health.admitted {
			return activeListPeriod
		}
		return min(max(healthPeriod, time.Duration(len(l.samplers))*accessGap), slowestAccess)
	}
	pace(ctx, period, func() {
		if l.reader() != s {
			s.checkAccess(ctx)
		}
	})
}

func (s *Sampler[Key]) checkAccess(ctx context.Context) {
	access, err := s.login.Management.Access(ctx)
	s.lister.mu.Lock()
	defer s.lister.mu.Unlock()
	if err != nil {
		s.shutOut(err)
	} else {
		s.changeHealth(func(h *health) { h.admitted, h.monitoring = true, access.NoConsumers })
	}
}

// shutOut needs the lock.
func (s *Sampler[Key]) shutOut(err error) {
	s.health.admitted = false
	s.storeTotals(totals{}, err)
}
