package joblog

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"workqueue.dev/operator/internal/contract"
)

var (
	done   = contract.Job{MessageID: "good", Outcome: contract.OutcomeDone}
	failed = contract.Job{MessageID: "bad", Outcome: contract.OutcomeFailed}
)

func TestAStormDropsSuccessesFirstAndSaysHowMany(t *testing.T) {
	log := New()
	reader := log.NewReader(time.Now())
	log.Add(failed)
	for range maxOthers + 500 {
		log.Add(done)
	}

	records, dropped := reader.Read()
	if len(records) != maxOthers+1 || dropped != 500 || records[0].Job != failed {
		t.Errorf("got %d records from %+v on, with %d dropped", len(records), records[0], dropped)
	}
	if records, dropped := reader.Read(); len(records) > 0 || dropped > 0 {
		t.Errorf("a second read gave %d records, with %d dropped", len(records), dropped)
	}
}

func TestALateReaderGetsTheJobsSinceItsStartInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := New()
		for _, job := range []contract.Job{failed, done, failed, done} {
			log.Add(job)
			time.Sleep(time.Second)
		}
		records, dropped := log.NewReader(time.Now().Add(-3500 * time.Millisecond)).Read()
		if len(records) != 3 || dropped != 0 || records[0].Age != 3*time.Second || records[1].Job != failed {
			t.Errorf("got %+v, with %d dropped", records, dropped)
		}

		for range maxOthers {
			log.Add(done)
		}
		if _, dropped := log.NewReader(time.Now().Add(-time.Hour)).Read(); dropped == 0 {
			t.Error("the reader is not told that records of its period are gone")
		}
	})
}

func TestAFullLogAllocatesNothingAndCutsLongErrors(t *testing.T) {
	log := New()
	for range maxOthers {
		log.Add(done)
		log.Add(failed)
	}
	if allocations := testing.AllocsPerRun(5000, func() { log.Add(done); log.Add(failed) }); allocations > 0 {
		t.Errorf("two jobs took %v allocations", allocations)
	}

	reader := log.NewReader(time.Now())
	log.Add(contract.Job{Outcome: contract.OutcomeFailed, Error: strings.Repeat("x", 1<<20)})
	if records, _, _ := reader.ReadFailures(); len(records[0].Error) != contract.MaxErrorBytes {
		t.Errorf("the error has %d bytes", len(records[0].Error))
	}
}
