//go:build e2e && chaos

package e2e

import (
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/test/await"
)

// A database takes queryTime for each call, and serves two at a time until its limit is lifted.
type database struct {
	address string
	served  atomic.Int64
	// lift lets it serve any number at once.
	lift func()
}

const (
	queryTime           = 500 * time.Millisecond
	databaseConnections = 2
)

func newDatabase(t *testing.T) *database {
	listener, err := net.Listen("tcp", kube.Host+":0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })

	inUse, lifted := make(chan struct{}, databaseConnections), make(chan struct{})
	db := &database{address: listener.Addr().String(), lift: sync.OnceFunc(func() { close(lifted) })}
	serve := func(conn net.Conn) {
		defer conn.Close()
		select {
		case inUse <- struct{}{}:
			defer func() { <-inUse }()
		case <-lifted:
		}
		time.Sleep(queryTime)
		db.served.Add(1)
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	return db
}

func TestPodsAreHeldBackWhileADatabaseIsSaturatedAndGrowOnceItIsNot(t *testing.T) {
	s, db := newSite(t), newDatabase(t)
	s.Apply(stubbornWorker)
	s.applyWorkQueue("sidecar: {}", "maxReplicas: 10")
	s.AwaitReady("tasks")

	bodies := make([]string, 6000)
	for i := range bodies {
		bodies[i] = fmt.Sprintf(`{"id":%d,"reportTo":%q,"dependency":%q}`, i, s.address, db.address)
	}
	s.Vhost.Publish("tasks", bodies...)

	isHeld := func() error {
		status := s.WorkQueue("tasks").Status
		c := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionScalingActive)
		saysSo := c.Reason == string(v1alpha1.ReasonDependencySaturated) && !strings.Contains(c.Message, "maxReplicas")
		if pods := len(s.Pods()); pods > 5 || !saysSo {
			return fmt.Errorf("%d pods run, for %q, and the condition is %+v", pods, status.Decision, c)
		}
		return nil
	}
	await.Until(t, 3*time.Minute, isHeld)

	before, began := db.served.Load(), time.Now()
	await.Throughout(t, 90*time.Second, isHeld)
	possible := databaseConnections * float64(time.Since(began)) / float64(queryTime)
	if served := float64(db.served.Load() - before); served < 0.95*possible {
		t.Errorf("%.0f jobs were done, of %.0f that the database could serve", served, possible)
	}

	db.lift()
	await.Until(t, 2*time.Minute, func() error {
		if pods := len(s.Pods()); pods < 10 {
			return fmt.Errorf("%d pods run, for %q", pods, s.WorkQueue("tasks").Status.Decision)
		}
		return nil
	})
	if interrupted := len(s.interruptions()); interrupted > 0 {
		t.Errorf("%d jobs were interrupted", interrupted)
	}
}
