//go:build integration

package main

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
	"workqueue.dev/operator/worker"
)

func TestAGoWorkerFollowsTheSidecarAndNotTheSettingsOfItsStart(t *testing.T) {
	t.Parallel()
	pod, v := newPod(t)
	sidecartest.Fill(v, queue, 5)
	settings := contract.Settings{Queues: []contract.Queue{{Name: queue}}, Concurrency: 3, AckMode: contract.AckManual}
	pod.SetSettings(settings)
	rig.Serve(pod)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	config := worker.Config{URL: pod.URL(), Queue: queue, Concurrency: 3, Prefetch: 1, AckMode: worker.Auto, Logger: slog.New(slog.NewTextHandler(pod, nil))}
	running.Go(func() {
		_ = config.Run(t.Context(), func(_ context.Context, m worker.Message) error {
			_, _ = pod.Write(append([]byte("started "), m.Body...))
			<-t.Context().Done()
			return nil
		})
	})
	pod.AwaitLog("started 3")
	sidecartest.Settles(t, v, queue, 2, 1)
	if sum := new(pod.Report()).Total(); sum.Acked > 0 {
		t.Errorf("%d messages were acked while their jobs ran", sum.Acked)
	}
}
