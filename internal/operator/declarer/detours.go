package declarer

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/problem"
)

const (
	// detourRetryPeriod is how long a refusal stands, since each try leaves an error in the broker's log.
	detourRetryPeriod = 5 * time.Minute
	// detourTimeout is how long one pass spends on detours. After an upgrade every WorkQueue may want one.
	detourTimeout = 2 * time.Second
	// detourQueuePercent is how much of a vhost's queue limit may be in use for a detour to add a queue.
	// The rest is left for queues that are needed.
	detourQueuePercent = 75
)

// refusedDetours has, by the work queue's name, why its detour could not be made.
type refusedDetours map[string]refusedDetour

type refusedDetour struct {
	caveat problem.Problem
	at     time.Time
}

// addDetours comes last in a pass, so that it takes nothing that another queue needs. See topology.Detour.
func (p *pass) addDetours(ctx context.Context) {
	maker := &detourMaker{reader: p.reader, queues: p.countQueues(), mayPublish: map[*user]error{}}
	deadline := time.Now().Add(detourTimeout)
	for _, t := range p.tasks {
		for _, q := range t.queues {
			if q.plan == nil || q.plan.Detour == nil || !q.hasDirectRoute() {
				continue
			}
			refused, wasRefused := t.refusedDetours[q.desired.Name]
			isDue := !wasRefused || time.Since(refused.at) > detourRetryPeriod
			if isDue && time.Now().Before(deadline) {
				maker.try(ctx, q)
			}
			t.caveat = t.caveat.And(t.refusedDetours[q.desired.Name].caveat)
		}
	}
}

// countQueues includes the auxiliary queues that the pass has set out to create.
func (p *pass) countQueues() int {
	count := len(p.vhost.Queues)
	for _, t := range p.tasks {
		for _, q := range t.queues {
			if q.plan != nil {
				count += len(q.plan.Declare)
			}
		}
	}
	return count
}

// hasDirectRoute is false where the dead-letter queue or its binding could not be made.
func (q *queueTask) hasDirectRoute() bool {
	return q.task.vhost.HasBinding(topology.RouteToDeadQueue(q.desired.Name))
}

// A detourMaker makes the detours of one pass, and asks the broker each question once.
type detourMaker struct {
	reader *user
	// queues is how many the vhost has, without those that are made for detours.
	queues int

	mayPublish map[*user]error
	// These are set when they are first needed.
	inAlarm   *bool
	queueRoom *int
}

// try remembers a refusal. After any other failure, the next pass tries again.
func (m *detourMaker) try(ctx context.Context, q *queueTask) {
	work := q.desired.Name
	refuse := func(format string, args ...any) {
		q.task.refusedDetours[work] = refusedDetour{caveat: topology.NoCauses(work, format, args...), at: time.Now()}
	}
	if m.isInAlarm(ctx) {
		return
	}
	if q.plan.Detour.Declare != nil && !m.hasRoomForQueue(ctx) {
		refuse("That takes one more queue, and %d%% of the vhost's max-queues are in use. Raise that limit.", detourQueuePercent)
		return
	}

	err := m.add(ctx, q)
	kind := rabbitmq.KindOf(err)
	switch {
	case err == nil:
		delete(q.task.refusedDetours, work)
	case kind == rabbitmq.PermissionDenied, kind == rabbitmq.RequestRefused:
		refuse("%s", rabbitmq.ErrorOf(err, kind).Message)
	case errors.Is(err, rabbitmq.ErrSlow):
		refuse("The broker did not answer in time. The operator tries again every %.0f minutes.", detourRetryPeriod.Minutes())
	}
}

// add leads no failure to the failed queue before it is known that the user can move it on from there.
func (m *detourMaker) add(ctx context.Context, q *queueTask) error {
	t := q.task
	work := q.desired.Name
	failed := contract.FailedQueue(work)
	if err := m.checkPublish(ctx, t.user); err != nil {
		return err
	}
	if declaration := q.plan.Detour.Declare; declaration != nil {
		if err := t.user.conn.DeclareQueue(ctx, *declaration); err != nil {
			return err
		}
		*m.queueRoom--
		q.plan.Auxiliary = append(q.plan.Auxiliary, failed)
		slices.Sort(q.plan.Auxiliary)
		t.log.Info("Declared a queue", "queue", failed)
		t.queueDeclared(failed)
	}
	if err := t.user.probe.CheckConsume(ctx, failed); err != nil {
		return err
	}

	// A message that fails between these two steps is kept twice. In the other order it would be dropped.
	route := topology.RouteToFailedQueue(work)
	if err := t.user.conn.Bind(ctx, route); err != nil {
		return err
	}
	t.vhost.RecordBinding(route, true)
	t.unbind(ctx, topology.RouteToDeadQueue(work))
	t.log.Info("Bound a queue", "queue", failed, "exchange", route.Exchange)
	return nil
}

func (m *detourMaker) checkPublish(ctx context.Context, u *user) error {
	if _, checked := m.mayPublish[u]; !checked {
		m.mayPublish[u] = u.probe.CheckPublish(ctx)
	}
	return m.mayPublish[u]
}

func (m *detourMaker) isInAlarm(ctx context.Context) bool {
	if m.inAlarm == nil {
		m.inAlarm = new(m.reader.client.InAlarm(ctx))
	}
	return *m.inAlarm
}

func (m *detourMaker) hasRoomForQueue(ctx context.Context) bool {
	if m.queueRoom == nil {
		m.queueRoom = new(math.MaxInt)
		// A limit that cannot be read shows when the broker refuses the queue.
		if limit, limited, _ := m.reader.client.QueueLimit(ctx); limited {
			*m.queueRoom = limit*detourQueuePercent/100 - m.queues
		}
	}
	return *m.queueRoom > 0
}
