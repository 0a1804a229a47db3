package declarer

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"

	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/problem"
)

// A pass serves all requests once.
type pass struct {
	broker *brokerInfo
	locks  *VhostLocks
	// queueDeclared is called for each queue that the pass creates.
	queueDeclared func(queue string)

	users map[*rabbitmq.Client]*user
	// tasks are those that can still be served.
	tasks []*task
	// reader is the user that makes the listings.
	reader *user

	// vhost starts as the reader's listings, and follows the changes that the pass makes.
	vhost *topology.Vhost
	// policies stay as they were listed.
	policies []topology.Policy
}

func newPass(broker *brokerInfo, locks *VhostLocks, queueDeclared func(string)) *pass {
	return &pass{broker: broker, locks: locks, queueDeclared: queueDeclared, users: map[*rabbitmq.Client]*user{}}
}

// addTask takes what the last pass found about the main queue, which stands until this one knows better.
func (p *pass) addTask(request Request, mainQueueTaken problem.Problem, log logr.Logger) *task {
	u := p.users[request.Client]
	if u == nil {
		u = newUser(request.Client)
		p.users[request.Client] = u
	}
	t := &task{
		desired:        request.Desired,
		user:           u,
		log:            log,
		queueDeclared:  p.queueDeclared,
		recorded:       request.Previous,
		recordedHere:   request.Client.Endpoint.IsLocationOf(request.Previous),
		mainQueueTaken: mainQueueTaken,
	}
	for _, desired := range request.Desired.Queues {
		t.queues = append(t.queues, &queueTask{task: t, desired: desired})
	}
	p.tasks = append(p.tasks, t)
	return t
}

func (p *pass) run(ctx context.Context) {
	slices.SortFunc(p.tasks, func(a, b *task) int { return strings.Compare(a.main().desired.Name, b.main().desired.Name) })
	if err := p.runSteps(ctx); err != nil {
		for _, t := range p.tasks {
			t.fail(err)
		}
	}
	for _, u := range p.users {
		u.conn.Close()
		u.probe.Close()
	}
}

// runSteps returns only an error that concerns all tasks. Each task keeps those of its own.
func (p *pass) runSteps(ctx context.Context) error {
	if err := p.checkUsers(ctx); err != nil {
		return err
	}
	if len(p.tasks) == 0 {
		return nil
	}
	p.broker.refresh(ctx, p.reader)
	unlock := p.locks.lock(ctx, vhostID{cluster: p.broker.cluster, vhost: p.reader.client.Endpoint.Vhost})
	defer unlock()
	if err := p.withReader(ctx, p.readVhost); err != nil {
		return err
	}
	p.connectNewcomers(ctx)
	p.checkClaims()
	p.broker.lookUpAckTimeout(ctx, p.tasks, p.vhost)

	// The order of the changes matters. Failures have a place before a policy sends any there, and
	// messages are bound to a queue only once its policy has been written.
	if err := p.createWorkQueues(ctx); err != nil {
		return err
	}
	for _, t := range p.tasks {
		if t.desired.Delete {
			t.deleteQueues(ctx)
		} else {
			t.prepareQueues(ctx, p.broker)
		}
	}
	newPolicyWriter(p.tasks, p.reader).write(ctx, p.vhost, p.policies)
	for _, t := range p.tasks {
		if t.main().plan != nil {
			t.updateBindings(ctx)
			t.rerouteFormerQueues(ctx)
			t.checkUndeclaredQueues()
		}
	}
	p.addDetours(ctx)
	return p.withReader(ctx, p.verify)
}

// checkUsers drops the tasks whose user may not see the vhost, and picks the user that sees most as reader.
func (p *pass) checkUsers(ctx context.Context) error {
	for _, u := range p.users {
		err := p.checkUser(ctx, u)
		if rabbitmq.KindOf(err) == rabbitmq.ManagementUnreachable {
			return err // It would be the same for the others.
		}
		if err != nil {
			p.dropTasksOf(u, err)
		}
	}
	return nil
}

func (p *pass) checkUser(ctx context.Context, u *user) (err error) {
	u.access, err = u.client.RecentAccess(ctx)
	if err != nil || !u.seesMoreThan(p.reader) {
		return err
	}
	// A recent answer is not enough here. A reader that had just lost its password would fail everybody.
	u.access, err = u.client.Access(ctx)
	if err == nil {
		p.reader = u
	}
	return err
}

// dropTasksOf fails a user's tasks, and takes them out of the pass.
func (p *pass) dropTasksOf(u *user, err error) {
	var remaining []*task
	for _, t := range p.tasks {
		if t.user == u {
			t.fail(err)
		} else {
			remaining = append(remaining, t)
		}
	}
	p.tasks = remaining
}

// withReader runs a step that makes listings. If the broker refuses the reader, that fails only its
// own tasks, and the step runs again with the user that sees most of the others.
func (p *pass) withReader(ctx context.Context, step func(context.Context) error) error {
	for {
		err := step(ctx)
		if !rabbitmq.DependsOnCredentials(err) {
			return err
		}
		p.dropTasksOf(p.reader, err)
		var next *user
		for _, t := range p.tasks {
			if t.user.seesMoreThan(next) {
				next = t.user
			}
		}
		if next == nil {
			return err
		}
		p.reader = next
	}
}

// readVhost makes the listings, and gives each task its view of them.
func (p *pass) readVhost(ctx context.Context) error {
	client := p.reader.client
	queues, err := client.Queues(ctx)
	if err != nil {
		return err
	}
	bindings, err := client.Bindings(ctx)
	if err != nil {
		return err
	}
	var policies, operatorPolicies []topology.Policy
	if p.reader.mayUsePolicies() {
		policies, err = client.Policies(ctx)
		if err != nil {
			return err
		}
		operatorPolicies, _ = client.OperatorPolicies(ctx) // They only feed a warning.
	}
	vhost := topology.NewVhost(queues, bindings, policies, operatorPolicies)
	vhost.Version = p.broker.version
	vhost.AckTimeout = p.broker.ackTimeout()
	if slices.ContainsFunc(p.tasks, (*task).statesAnExchangeType) {
		vhost.Exchanges, err = client.Exchanges(ctx)
		if err != nil {
			return err
		}
	}

	p.vhost = vhost
	p.policies = policies
	for _, t := range p.tasks {
		t.vhost = vhost
		if !t.user.mayUsePolicies() {
			t.vhost = vhost.WithoutPolicies()
		}
	}
	return nil
}

// connectNewcomers drops each task that has declared nothing at this address, and cannot connect to it.
// Other WorkQueues believe a status that names their broker's address, so only a user that can log in
// there may get one.
func (p *pass) connectNewcomers(ctx context.Context) {
	newcomers := map[*user]bool{}
	for _, t := range p.tasks {
		if !t.recordedHere {
			newcomers[t.user] = true
		}
	}
	// They connect at once, so that those with an address that hangs cost one wait between them.
	var connecting sync.WaitGroup
	for u := range newcomers {
		connecting.Go(func() { _ = u.connect(ctx) }) // The user keeps the error.
	}
	connecting.Wait()

	var remaining []*task
	for _, t := range p.tasks {
		if !t.recordedHere && t.user.connectErr != nil {
			t.fail(t.user.connectErr)
		} else {
			remaining = append(remaining, t)
		}
	}
	p.tasks = remaining
}

// checkClaims drops the tasks whose main queue is another WorkQueue's.
func (p *pass) checkClaims() {
	for _, t := range p.tasks {
		t.setCluster(p.broker.cluster)
		t.checkClaims()
	}
	p.tasks = slices.DeleteFunc(p.tasks, func(t *task) bool { return t.mainQueueTaken.Exists() })
}

// createWorkQueues comes before any planning and lists the queues again, since only the broker knows
// its default queue type.
func (p *pass) createWorkQueues(ctx context.Context) error {
	createdAny := false
	for _, t := range p.tasks {
		if t.desired.Delete {
			continue
		}
		if created := t.createWorkQueues(ctx); created {
			createdAny = true
		}
	}
	if !createdAny {
		return nil
	}
	return p.withReader(ctx, p.readQueuesAgain)
}

func (p *pass) readQueuesAgain(ctx context.Context) error {
	queues, err := p.reader.client.Queues(ctx)
	for _, queue := range queues {
		p.vhost.Queues[queue.Name] = queue
	}
	return err
}

// verify asks the broker what is in force on each queue, after the pass has made its changes. A write
// that was accepted proves nothing, since another policy can win, and one that was refused does not
// mean that failures are dropped. If the broker does not answer, what was known before stays.
func (p *pass) verify(ctx context.Context) error {
	var planned []*queueTask
	for _, t := range p.tasks {
		for _, q := range t.queues {
			if q.plan != nil {
				planned = append(planned, q)
			}
		}
	}
	if len(planned) == 0 {
		return nil
	}

	applied, err := p.reader.client.AppliedPolicies(ctx)
	if err != nil {
		return err
	}
	needsRoutes := slices.ContainsFunc(planned, func(q *queueTask) bool {
		return applied[q.desired.Name].UsesOwnExchange(p.vhost.Queues[q.desired.Name])
	})
	var routes topology.Routes
	if needsRoutes {
		routes, err = p.reader.client.Routes(ctx)
		if err != nil {
			return err
		}
	}

	now := time.Now()
	for _, q := range planned {
		policy, shown := applied[q.desired.Name]
		if !shown {
			q.reportUnverified()
			continue
		}
		q.verifyFailures(p.vhost, policy, routes)
		q.verifyAckTimeout(p.vhost, policy, now)
	}
	return nil
}
