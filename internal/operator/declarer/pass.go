package declarer

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/go-logr/logr"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/problem"
)

type pass struct {
	facts    *facts
	turns    *VhostLocks
	declared func(queue string)
	poke     func()

	logins map[*rabbitmq.Client]*login
	// tasks are those that can still be served.
	tasks []*task
	// reader makes the listings.
	reader *login
}

func (p *pass) add(request Request, taken problem.Problem, log logr.Logger) *task {
	client := request.Client
	if p.logins == nil {
		p.logins = map[*rabbitmq.Client]*login{}
	}
	if p.logins[client] == nil {
		p.logins[client] = &login{client: client, link: client.NewLink("declarer", requestLimit)}
	}
	t := &task{Request: request, login: p.logins[client], log: log, here: client.Endpoint.IsLocationOf(request.Previous), taken: taken}
	for _, want := range request.Desired.Queues {
		t.jobs = append(t.jobs, &job{task: t, want: want})
	}
	p.tasks = append(p.tasks, t)
	return t
}

func (p *pass) run(ctx context.Context) {
	slices.SortFunc(p.tasks, func(a, b *task) int { return strings.Compare(a.Desired.Queues[0].Name, b.Desired.Queues[0].Name) })
	if err := p.steps(ctx); err != nil {
		for _, t := range p.tasks {
			t.fail(err)
		}
	}
	for _, l := range p.logins {
		l.link.Close()
	}
}

func (p *pass) steps(ctx context.Context) error {
	if err := p.admit(ctx); err != nil || len(p.tasks) == 0 {
		return err
	}
	p.facts.refresh(ctx, p)
	defer p.turns.take(ctx, p.facts.cluster, p.reader.client.Endpoint.Vhost)()
	var vhost *topology.Vhost
	var policies []topology.Policy
	err := p.withReader(func() (err error) {
		vhost, policies, err = p.read(ctx)
		return err
	})
	if err != nil {
		return err
	}
	p.claim(ctx)
	p.facts.learnAckTimeout(ctx, p, vhost)
	if err := p.makeWorkQueues(ctx, vhost); err != nil {
		return err
	}
	for _, t := range p.tasks {
		if t.Desired.Delete {
			t.deleteQueues(ctx)
			continue
		}
		for _, j := range t.jobs {
			if _, exists := vhost.Queues[j.want.Name]; exists && !j.yields {
				p.prepareFailures(ctx, j)
			}
		}
	}
	p.sharePolicies(ctx, vhost, policies)
	for _, t := range p.tasks {
		if main := t.jobs[0]; main.plan != nil {
			t.bind(ctx)
			t.letGo(ctx)
			t.checkWatched()
		}
	}
	return p.withReader(func() error { return p.check(ctx, vhost) })
}

// admit keeps the tasks whose login may see the vhost, and picks the login that sees most as reader.
func (p *pass) admit(ctx context.Context) error {
	refused := map[*login]error{}
	for _, l := range p.logins {
		access, err := l.client.RecentAccess(ctx)
		if err == nil && (p.reader == nil || sight(access) > sight(p.reader.access)) {
			// A reader that had just lost its password would fail everybody.
			if access, err = l.client.Access(ctx); err == nil {
				p.reader = l
			}
		}
		if l.access, refused[l] = access, err; err != nil && problem.From(err, "").Reason == v1alpha1.ReasonManagementUnreachable {
			return err // it is the same for the others
		}
	}
	p.tasks = slices.DeleteFunc(p.tasks, func(t *task) bool {
		t.fail(refused[t.login])
		return refused[t.login] != nil
	})
	return nil
}

// withReader makes listings. If the broker refuses the reader's login, that fails only its own tasks,
// and the login that sees most of the others takes over.
func (p *pass) withReader(list func() error) error {
	for {
		err := list()
		if !rabbitmq.AboutTheLogin(err) {
			return err
		}
		var next *login
		for _, t := range p.tasks {
			if t.login == p.reader {
				t.fail(err)
			} else if next == nil || sight(t.access) > sight(next.access) {
				next = t.login
			}
		}
		p.tasks = slices.DeleteFunc(p.tasks, func(t *task) bool { return t.login == p.reader })
		if next == nil {
			return err
		}
		p.reader = next
	}
}

const (
	seesQueues = iota
	seesPolicies
	seesAll
)

func sight(access rabbitmq.Access) int {
	switch {
	case access.NoPolicies.Exists():
		return seesQueues
	case access.NoConsumers.Exists():
		return seesPolicies
	}
	return seesAll
}

func (p *pass) read(ctx context.Context) (_ *topology.Vhost, policies []topology.Policy, _ error) {
	client := p.reader.client
	queues, err := client.Queues(ctx)
	if err != nil {
		return nil, nil, err
	}
	bindings, err := client.Bindings(ctx)
	if err != nil {
		return nil, nil, err
	}
	var limits []topology.Policy
	if !p.reader.access.NoPolicies.Exists() {
		if policies, err = client.Policies(ctx); err != nil {
			return nil, nil, err
		}
		limits, _ = client.OperatorPolicies(ctx) // they only feed a warning
	}
	vhost := topology.NewVhost(queues, bindings, policies, limits)
	vhost.Version, vhost.AckTimeout = p.facts.version, p.facts.ackTimeout.Load().known()
	if slices.ContainsFunc(p.tasks, (*task).statesAnExchange) {
		if vhost.Exchanges, err = client.Exchanges(ctx); err != nil {
			return nil, nil, err
		}
	}
	for _, t := range p.tasks {
		if t.vhost = vhost; t.access.NoPolicies.Exists() {
			t.vhost = vhost.WithoutPolicies()
		}
	}
	return vhost, policies, nil
}

func (t *task) statesAnExchange() bool {
	return slices.ContainsFunc(t.Desired.Queues[0].Bindings, func(b v1alpha1.Binding) bool { return b.ExchangeType != "" })
}

// claim keeps the tasks whose main queue is theirs.
func (p *pass) claim(ctx context.Context) {
	// Others believe a status that names their broker's address, so only a login there may give one.
	// They connect at once, so that those with an address that hangs cost one wait between them.
	var connecting sync.WaitGroup
	started := map[*login]bool{}
	for _, t := range p.tasks {
		if !t.here && !started[t.login] {
			started[t.login] = true
			connecting.Go(func() { _ = t.connect(ctx) }) // the login keeps the error
		}
	}
	connecting.Wait()
	p.tasks = slices.DeleteFunc(p.tasks, func(t *task) bool {
		if !t.here && t.lost != nil {
			t.fail(t.lost)
			return true
		}
		t.cluster = p.facts.cluster
		t.here = t.here || t.Previous != nil && t.cluster != "" && t.Previous.Cluster == t.cluster && t.Previous.Vhost == t.Client.Endpoint.Vhost
		for i, j := range t.jobs {
			taken := t.vhost.Taken(j.want, t.cluster, t.before().Queue(j.want.Name).Name != "")
			if j.yields = taken.Exists(); i == 0 {
				t.taken = taken
			} else if !t.taken.Exists() {
				t.problem = t.problem.And(taken)
			}
		}
		return t.taken.Exists()
	})
}
