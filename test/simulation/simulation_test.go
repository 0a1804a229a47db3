package simulation

import (
	"flag"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	oneSeed   = flag.Uint64("seed", 0, "run only this seed, and print its whole timeline")
	firstSeed = flag.Uint64("first", 1, "the first seed to run")
	seedCount = flag.Int("seeds", 300, "how many seeds to run")
)

// maxExplained is how many kinds of violation get a timeline. The others get a line each.
const maxExplained = 3

func TestThePromisesHoldInEveryScenario(t *testing.T) {
	if *oneSeed != 0 {
		t.Log(Explain(*oneSeed, true))
		if Run(*oneSeed).Violation != nil {
			t.Fail()
		}
		return
	}

	var kinds []string
	seedsByKind := map[string][]uint64{}
	waived := map[string]int{}
	for i, result := range runSeeds(*firstSeed, *seedCount) {
		for _, kind := range result.Waived {
			waived[kind]++
		}
		if v := result.Violation; v != nil {
			detail, _, _ := strings.Cut(v.Detail, "\n")
			kind := fmt.Sprintf("%s: %s", v.Promise, detail)
			if seedsByKind[kind] == nil {
				kinds = append(kinds, kind)
			}
			seedsByKind[kind] = append(seedsByKind[kind], *firstSeed+uint64(i))
		}
	}

	for _, kind := range slices.Sorted(maps.Keys(waived)) {
		t.Logf("%d seeds needed the waiver for %s", waived[kind], kind)
	}
	for _, kind := range kinds[:min(len(kinds), maxExplained)] {
		t.Log(Explain(seedsByKind[kind][0], false))
	}
	for _, kind := range kinds {
		seeds := seedsByKind[kind]
		t.Errorf("%d seeds, such as %v, break that %s", len(seeds), seeds[:min(len(seeds), 12)], kind)
	}
	if t.Failed() {
		t.Log("To see one in full: go test ./test/simulation -run Promises -v -seed N")
	}
}

func TestTheSameSeedGivesTheSameRun(t *testing.T) {
	for seed := uint64(1); seed <= 40; seed++ {
		first := strings.Split(Explain(seed, true), "\n")
		second := strings.Split(Explain(seed, true), "\n")
		for i := range min(len(first), len(second)) {
			if first[i] != second[i] {
				t.Fatalf("two runs of seed %d part ways:\n%s\n%s", seed, first[i], second[i])
			}
		}
	}
}

// runSeeds uses every processor, and gives the results in the order of the seeds.
func runSeeds(first uint64, count int) []Result {
	results := make([]Result, count)
	var next atomic.Int64
	var running sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		running.Go(func() {
			for i := next.Add(1) - 1; i < int64(count); i = next.Add(1) - 1 {
				result := Run(first + uint64(i))
				// Thousands of scenarios would take gigabytes, and Explain can make any of them again.
				result.Scenario = nil
				results[i] = result
			}
		})
	}
	running.Wait()
	return results
}
