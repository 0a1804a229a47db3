package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"workqueue.dev/operator/internal/cli/simulate/plot"
	"workqueue.dev/operator/internal/cli/simulate/trace"
)

func TestAnInterruptedJobWaitsUntilTheAttemptThatFinishes(t *testing.T) {
	now := time.Unix(1, 0)
	tally := newTally([]trace.Job{{Takes: 2 * time.Second}}, 0, func() time.Time { return now })
	for _, event := range []string{"publish", "ADDED", "start", "DELETED", "ADDED", "start", "MODIFIED", "done", "DELETED"} {
		if tally.settled() {
			t.Fatalf("settled before %s", event)
		}
		tally.jobEvent(event, 0)
		tally.podEvent(event)
		now = now.Add(time.Second)
	}
	got := tally.result()
	if last := got.timeline[len(got.timeline)-1]; got.timeline[0].Backlog != 1 || last.Backlog != 0 || last.Pods != 0 {
		t.Errorf("the timeline is %v, want it to go from one message to nothing", got.timeline)
	}
	got.timeline = nil
	want := result{Jobs: 1, Interrupted: 1, FirstPod: 1, WaitP50: 5, WaitP95: 5, WaitMax: 5, Makespan: 7, Work: 2, PodSeconds: 6, PodsCreated: 2, PeakPods: 1}
	if !tally.settled() || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v, and settled", got, want)
	}
}

func TestAWarmUpCountsTowardTheCostAndTheOperatorsFigureButNotTheWait(t *testing.T) {
	now := time.Unix(1, 0)
	tally := newTally([]trace.Job{{}, {At: time.Minute}}, time.Minute, func() time.Time { return now })
	tally.podEvent("ADDED")
	for id, wait := range []time.Duration{20 * time.Second, time.Second} {
		tally.jobEvent("publish", id)
		now = now.Add(wait)
		tally.jobEvent("start", id)
		tally.jobEvent("done", id)
	}
	tally.statusEvent(19 * time.Second)
	now = now.Add(time.Minute)
	tally.statusEvent(time.Second)
	if got := tally.result(); got.WaitP95 != 1 || got.PodSeconds != 81 || got.StatusP95 != 19 || got.RecentP95 != 20 {
		t.Errorf("got %+v", got)
	}
}

func TestGeneratedTracesRepeat(t *testing.T) {
	if first, second := generatedTraces(), generatedTraces(); !reflect.DeepEqual(first, second) {
		t.Error("two calls gave different traces")
	}
}

func TestAReportHasTheMedianEachRunAndPlotsTheMedianRun(t *testing.T) {
	r, err := newReport(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for n, wait := range []float64{9, 1, 4} {
		if err := r.add(record{"spike", "a<b", n + 1, result{WaitP95: wait, timeline: []plot.Moment{{Backlog: 3}, {At: 2, Pods: 1}}}}); err != nil {
			t.Fatal(err)
		}
	}
	for name, want := range map[string]string{"summary.md": "| 4 (9, 1, 4) |", "runs.jsonl": `"run":3`, "spike.svg": "p95 wait 4.0 s"} {
		content, err := os.ReadFile(filepath.Join(r.dir, name))
		if err != nil || !strings.Contains(string(content), want) {
			t.Errorf("%s lacks %q: %v\n%s", name, want, err, content)
		}
	}
	if err := xml.Unmarshal([]byte(r.plot("spike")), new(struct{})); err != nil {
		t.Errorf("the plot is not XML: %v", err)
	}
}
