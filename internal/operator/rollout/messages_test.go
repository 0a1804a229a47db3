package rollout_test

import (
	"testing"
	"time"
)

func TestAHaltTellsOfCrashesThatNoPodShowsAnyMore(t *testing.T) {
	w := newWorld(1)
	w.fails = newRevisionFails
	w.release(newTemplate, 2)
	w.observe()
	canary := w.podsOf(newTemplate)[0]
	canary.report.Crashes = 2
	canary.crashLoop = `keeps crashing in container "app" (Error, exit code 3)`
	w.observe()
	canary.crashLoop = ""
	w.awaitVerdict(time.Minute)
	wantMentions(t, w.result.Halted.Message, "crashed in 2 of its jobs", "exit code 3")
}

func TestAFailingRevisionSaysWhatItsVerdictWaitsFor(t *testing.T) {
	w := newWorld(1)
	w.fails = newRevisionFails
	w.release(newTemplate, 2)
	w.observe()
	for w.newest().Jobs == 0 {
		w.tick()
	}
	wantMentions(t, w.newest().Message, "more jobs of both revisions")
}

func TestARollbackDoesNotRepeatTheMessageOfAnEarlierRollout(t *testing.T) {
	w := haltedWorld(t)
	w.release(oldTemplate, 0)
	w.pass(time.Second)
	wantMentions(t, w.newest().Message, "It is revision 1 again")
}
