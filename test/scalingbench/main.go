// Command scalingbench simulates generated workloads under `anticipate: {}`. It prints the wait and the
// cost beside those of the best plain rule, which is tuned to each workload after seeing all of it.
package main

import (
	"bytes"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/cli/simulate"
)

// These hold for the operator and the rules alike.
const (
	maxPods = 100
	podStop = 2
	// tail is how long after the last job pods still count.
	tail = 7 * minute
)

func main() {
	only := flag.String("run", "", "a pattern for the names of the workloads")
	seed := flag.Uint64("seed", 1, "another seed gives other traces of the same shapes")
	directory := flag.String("write", "", "write the traces into this directory, for `kubectl workqueue simulate`")
	flag.Parse()
	if err := run(*only, *seed, *directory); err != nil {
		log.Fatal(err)
	}
}

func run(only string, seed uint64, directory string) error {
	pattern, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	fmt.Println("| Workload | Start, s | Target, s | This operator | Tuned rule | Cost ratio |")
	fmt.Println("|---|---|---|---|---|---|")
	for _, w := range workloads(seed) {
		if !pattern.MatchString(w.name) {
			continue
		}
		if directory != "" {
			if err := writeTrace(&w, directory); err != nil {
				return err
			}
		}
		if err := compare(&w); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	return nil
}

// compare prints a workload's row.
func compare(w *workload) error {
	ours, err := simulateOperator(w)
	if err != nil {
		return err
	}
	reference := "none keeps the target | "
	if tuned, found := tune(w); found {
		reference = fmt.Sprintf("%s | %.2f", tuned, ours.podSeconds/tuned.podSeconds)
	}
	fmt.Printf("| %s | %g | %g | %s | %s |\n", w.name, w.podStart, w.target, ours, reference)
	return nil
}

func (o outcome) String() string { return fmt.Sprintf("%.1f / %.0f", o.waitP95, o.podSeconds) }

func simulateOperator(w *workload) (outcome, error) {
	manifest := fmt.Sprintf(`
apiVersion: %s
kind: WorkQueue
metadata: {name: worker}
spec:
  broker: {secretRef: {name: rabbitmq}}
  workers: {targetRef: {name: worker}, sidecar: {}}
  scaling: {maxReplicas: %d, targetWait: %gs, anticipate: {}}
`, v1alpha1.GroupVersion, maxPods, w.target)
	workQueues, err := simulate.WorkQueuesIn(bytes.NewBufferString(manifest))
	if err != nil {
		return outcome{}, err
	}
	result, err := simulate.Run(workQueues[0], simulate.Conditions{
		Begin:    time.Date(2027, time.January, 4, 0, 0, 0, 0, time.UTC),
		PodStart: duration(w.podStart),
		PodStop:  duration(podStop),
		WarmUp:   duration(w.warmUp),
		Tail:     duration(tail),
	}, w.jobs)
	return outcome{waitP95: result.WaitP95().Seconds(), podSeconds: result.PodSeconds}, err
}

func writeTrace(w *workload, directory string) error {
	csv := []byte("at_ms,duration_ms\n")
	for _, job := range w.jobs {
		csv = fmt.Appendf(csv, "%d,%d\n", job.At.Milliseconds(), job.Takes.Milliseconds())
	}
	return os.WriteFile(filepath.Join(directory, w.name+".csv"), csv, 0o644)
}
