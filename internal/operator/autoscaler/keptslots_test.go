package autoscaler

import (
	"testing"
	"time"

	"workqueue.dev/operator/internal/contract"
)

func TestASlotThatIsKeptForUrgentWorkIsNoSlotForTheBacklog(t *testing.T) {
	s := newScene(1, 7).byWait(20 * time.Second).with(eightSlots).reporting()
	s.says(t, 1, "1 waiting and 7 running")
	s.tell(0, func(r *contract.Report, _ *contract.QueueReport) { r.KeptSlots = 1 })
	s.says(t, 2, "1 slot kept free for urgent work")
}
