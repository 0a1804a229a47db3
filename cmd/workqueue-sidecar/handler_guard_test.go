//go:build integration

package main

import (
	"fmt"
	"net/http"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/contract"
)

func TestACanarysHandlerFailsNoMoreJobsThanItsAllowance(t *testing.T) {
	t.Parallel()
	p := newDeclaredPod(t, classic)
	p.usePort()
	status := p.serveStatus(http.StatusInternalServerError)
	p.settings.Concurrency = 50
	p.settings.Rollout = &contract.Rollout{Allowances: map[string]int64{"worker-0": 3}}
	for i := range 100 {
		p.vhost.Publish(queue, fmt.Sprint(i))
	}
	p.startSidecar(contract.EnvPodTemplate + "=new")

	report := p.awaitOutcomes(0, 3)
	p.awaitRequests(3)
	p.noRequest()
	if !report.HoldsRollout {
		t.Error("the canary is ready")
	}

	status.Store(http.StatusOK)
	p.settings.Rollout = &contract.Rollout{Trusted: []string{"new"}}
	p.Configure(p.settings)
	if p.awaitOutcomes(97, 3).HoldsRollout {
		t.Error("the trusted pod is not ready")
	}
}

func TestTheReportNamesTheWorkersClientLibrary(t *testing.T) {
	t.Parallel()
	p, _ := newPod(t)
	rig.Serve(p)
	conn, err := amqp.DialConfig(p.URL(), amqp.Config{Properties: amqp.Table{"product": contract.CeleryClient}})
	must(t, err)
	defer conn.Close()
	p.AwaitReport(func(r contract.Report) bool { return r.Client == contract.CeleryClient })
}
