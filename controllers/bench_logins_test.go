//go:build integration

package controllers_test

import (
	"fmt"
	"testing"
	"time"

	"workqueue.dev/operator/test/broker"
)

// BenchmarkLogins has 100 idle WorkQueues in one vhost, first on one login and then each on its own.
func BenchmarkLogins(b *testing.B) {
	e := newEstate(b, 100, "Classic")
	time.Sleep(10 * time.Second) // for the broker's first statistics
	one := e.cores(e.Broker.PID())[0]
	for _, name := range e.names {
		e.secret(name, e.addUser(name, enoughTags))
		e.apply(name, fmt.Sprintf("broker: {secretRef: {name: %[1]s}}\nqueue: {type: Classic}\nworkers: {targetRef: {name: %[1]s}}\nscaling: {maxReplicas: 20}", name))
	}
	for _, name := range e.names {
		e.awaitReady(name)
	}
	time.Sleep(15 * time.Second)
	writes := e.operator.apiWrites()
	each := e.cores(e.Broker.PID(), e.operator.process.Process.Pid)
	b.ReportMetric(e.operator.apiWrites()-writes, "idle-writes")
	b.ReportMetric(e.megabytes(), "operator-MB")
	b.ReportMetric(each[1], "operator-cores")
	b.ReportMetric(one, "broker-cores-1-login")
	b.ReportMetric(each[0], "broker-cores-100-logins")
	b.ReportMetric(each[0]/one, "times")
}

// BenchmarkPattern has one WorkQueue whose pattern matches 2,000 queues.
func BenchmarkPattern(b *testing.B) {
	const matches = 2000
	e := &estate{world: newNamespace(b, broker.New(b, broker.Options{}).NewVhost(b)).served(), b: b}
	ch := e.Channel()
	for i := range matches {
		_, err := ch.QueueDeclare(fmt.Sprint("tenant-", i), true, false, false, false, nil)
		must(b, err)
	}
	f := e.newFleet(0)
	e.apply(tasks, workers+"failures: {action: Discard}\nscaling: {maxReplicas: 20, extraQueues: [{pattern: ^tenant-}]}")
	e.awaitEachQueue("tasks=0/0/0/-", fmt.Sprint(matches, "^tenant-=0/0/-/-"))
	e.awaitReady(tasks)
	with := e.cores(e.operator.process.Process.Pid, e.Broker.PID())
	began := time.Now()
	e.Publish("tenant-1234", hold)
	f.awaitReplicas(1)
	b.ReportMetric(time.Since(began).Seconds(), "wake-s")
	b.ReportMetric(with[0], "operator-cores")
	b.ReportMetric(e.megabytes(), "operator-MB")
	e.operator.kill()
	b.ReportMetric(with[1]-e.cores(e.Broker.PID())[0], "broker-added-cores")
	b.ReportMetric(0, "ns/op")
}
