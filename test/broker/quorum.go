package broker

import "fmt"

// StopLeader stops the process of a quorum queue's leader, as the loss of its node would. On a
// broker of one node, the queue then has no leader until restart is called, and a passive declare
// answers 0. The broker also forgets the queue's last counts, as a node that restarts does.
func (v *Vhost) StopLeader(queue string) (restart func()) {
	v.t.Helper()
	v.evalOnLeader(queue, "ok = ra:stop_server(quorum_queues, Leader), ets:delete(queue_coarse_metrics, Name)")
	return func() {
		v.t.Helper()
		v.evalOnLeader(queue, "ok = ra:restart_server(quorum_queues, Leader)")
	}
}

// PauseLeader keeps a quorum queue's leader from answering until resume is called, as a heavy load
// would. A passive declare then answers 0, while the broker lists the queue as running.
func (v *Vhost) PauseLeader(queue string) (resume func()) {
	v.t.Helper()
	v.evalOnLeader(queue, "ok = sys:suspend(Leader)")
	return func() {
		v.t.Helper()
		v.evalOnLeader(queue, "ok = sys:resume(Leader)")
	}
}

// evalOnLeader evaluates Erlang expressions, in which Name is the queue's resource and Leader its process.
func (v *Vhost) evalOnLeader(queue, expressions string) {
	v.t.Helper()
	v.must(v.Broker.Ctl("eval", fmt.Sprintf(
		"Name = rabbit_misc:r(<<%q>>, queue, <<%q>>), {ok, Queue} = rabbit_amqqueue:lookup(Name), Leader = amqqueue:get_pid(Queue), %s.",
		v.Name, queue, expressions)))
}
