//go:build integration

package plugin

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const priced = `apiVersion: v1
kind: Secret
metadata: {name: rabbitmq}
---
apiVersion: workqueue.dev/v1alpha1
kind: WorkQueue
metadata: {name: tasks}
spec:
  broker: {secretRef: {name: rabbitmq}}
  workers: {targetRef: {name: worker}, sidecar: {}}
  scaling: {maxReplicas: 20, scaleDownDelay: 10s}
`

func (u user) simulate(manifest, trace string, flags ...string) *command {
	path := filepath.Join(u.TempDir(), "jobs.csv")
	u.ok(os.WriteFile(path, []byte(trace), 0o600))
	return u.start(strings.NewReader(manifest), append([]string{"simulate", "-f", "-", path}, flags...)...)
}

func TestSimulatePricesATraceAndDrawsIt(t *testing.T) {
	u, picture := newUser(t), filepath.Join(t.TempDir(), "run.svg")
	out := u.simulate(priced, "at_ms,duration_ms,rejects\n0,1000,\n0,1000,1\n", "--pod-start=20s", "--explain", "--svg", picture).
		ends(exitOK, "2 waiting and 0 running", "pods take about 20s to start")
	if got := strings.Join(strings.Fields(out), " "); !strings.Contains(got, "jobs tasks 2 20.0s 20.0s 20.0s") || !strings.HasSuffix(got, " 2 2 0 1") {
		t.Errorf("got\n%s", out)
	}
	if svg := must(os.ReadFile(picture)); xml.Unmarshal(svg, new(struct{})) != nil || !strings.Contains(string(svg), "p95 wait 20.0 s") {
		t.Errorf("the picture is\n%s", svg)
	}
}

func TestSimulateNamesAMistake(t *testing.T) {
	u, trace := newUser(t), "at_ms,duration_ms\n0,1000\n"
	for change, words := range map[[2]string]string{
		{"scaleDownDelay: 10s", "targetWait: 5 s"}:   `targetWait is "5 s"`,
		{"scaleDownDelay", "scaleDownDely"}:          "scaleDownDely",
		{"maxReplicas: 20", "minReplicas: 2"}:        "maxReplicas must be",
		{"kind: WorkQueue", "kind: ScaledObject"}:    "holds no WorkQueue",
		{"sidecar: {}", "sidecar: {}, paused: true"}: "paused",
	} {
		u.simulate(strings.Replace(priced, change[0], change[1], 1), trace).ends(exitFailed, words)
	}
	u.simulate(priced, "at_ms,duration_ms,queue\n0,1,other\n").ends(exitFailed, `queue "other"`, "extraQueues")
	u.simulate(priced, "at_ms,duration_ms\n0,1.5\n").ends(exitFailed, "row 2", "whole number of milliseconds")
	u.simulate(priced, trace, "--warm-up=1m").ends(exitFailed, "within the warm-up")
}
