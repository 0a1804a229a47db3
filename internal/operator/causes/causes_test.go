package causes

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/amqp/origin"
	"workqueue.dev/operator/internal/broker/failure"
	"workqueue.dev/operator/internal/broker/retry"
	"workqueue.dev/operator/internal/contract"
)

var owner = types.NamespacedName{Namespace: "team", Name: "tasks"}

type scene struct {
	*Store
	// pod is nil once it has been deleted.
	pod *corev1.Pod
}

func inScene(t *testing.T, test func(*testing.T, *scene)) {
	synctest.Test(t, func(t *testing.T) {
		s := &scene{}
		s.Store = NewStore(Sources{LastExit: func(types.NamespacedName) (Exit, bool) {
			if s.pod == nil {
				return Exit{}, false
			}
			return LastExitOf(s.pod)
		}})
		test(t, s)
	})
}

func (s *scene) add(job contract.Job) {
	job.Queue = "tasks"
	job.Fingerprint = 7
	job.Attempt = 1
	s.Add(owner, "pod-a", contract.JobRecord{Job: job})
}

func (s *scene) exit(reason string, code int32) {
	ended := &corev1.ContainerStateTerminated{Reason: reason, ExitCode: code, FinishedAt: metav1.Now()}
	status := corev1.ContainerStatus{Name: "app", LastTerminationState: corev1.ContainerState{Terminated: ended}}
	s.pod = &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{status}}}
}

func message(attempt int, failedAt time.Time) failure.Message {
	record := failure.Record{Origin: origin.Origin{Attempt: attempt}, Time: failedAt}
	return failure.Message{Delivery: &client.Delivery{Fingerprint: 7}, Failure: record}
}

func (s *scene) take(lastChance bool) *retry.Match {
	return s.Of(owner).Take("tasks", message(1, time.Now()), lastChance)
}

func TestIdenticalMessagesEachGetOneRecordInOrder(t *testing.T) {
	inScene(t, func(t *testing.T, s *scene) {
		s.add(contract.Job{Error: "first"})
		s.add(contract.Job{Error: "second"})
		first := s.take(false)
		second := s.take(false)
		if first.Cause.Error != "first" || second.Cause.Error != "second" || s.take(true) != nil {
			t.Errorf("got %+v and %+v, or a third", first, second)
		}
		second.PutBack()
		if again := s.take(false); again == nil || again.Cause != second.Cause {
			t.Errorf("the record that was put back is %+v", again)
		}
	})
}

func TestARecordIsOnlyForItsOwnWorkQueueQueueAndAttempt(t *testing.T) {
	inScene(t, func(t *testing.T, s *scene) {
		s.add(contract.Job{Permanent: true})
		stranger := types.NamespacedName{Namespace: "other", Name: "tasks"}
		for name, match := range map[string]*retry.Match{
			"WorkQueue": s.Of(stranger).Take("tasks", message(1, time.Now()), true),
			"queue":     s.Of(owner).Take("mail", message(1, time.Now()), true),
			"attempt":   s.Of(owner).Take("tasks", message(2, time.Now()), true),
		} {
			if match != nil {
				t.Errorf("another %s got the record", name)
			}
		}
	})
}

func TestALeftOverRecordGivesWayAndNeverSkipsRetries(t *testing.T) {
	inScene(t, func(t *testing.T, s *scene) {
		s.add(contract.Job{Error: "old", Permanent: true, Reason: contract.ReasonDeliveryLimit})
		time.Sleep(time.Minute)
		if match := s.take(false); match != nil {
			t.Fatalf("the message took %+v without waiting for its own record", match)
		}
		s.add(contract.Job{Error: "new"})
		if match := s.take(false); match.Cause.Error != "new" {
			t.Errorf("got %+v", match)
		}
		if match := s.take(true); match.Cause.Error != "old" || match.Permanent || match.Reason != failure.Rejected {
			t.Errorf("as a last resort got %+v", match)
		}
	})
}

func TestARecordIsTimelyInABacklogAndUnderAWrongBrokerClock(t *testing.T) {
	inScene(t, func(t *testing.T, s *scene) {
		s.add(contract.Job{Permanent: true})
		failedAt := time.Now()
		time.Sleep(10 * time.Minute)
		if match := s.Of(owner).Take("tasks", message(1, failedAt), false); match == nil || !match.Permanent {
			t.Errorf("in a backlog got %+v", match)
		}
		s.add(contract.Job{Permanent: true})
		if match := s.Of(owner).Take("tasks", message(1, time.Now().Add(time.Hour)), false); match == nil || !match.Permanent {
			t.Errorf("under a wrong clock got %+v", match)
		}
	})
}

func TestLookAlikesKeepTheirRetriesIfOnlySomeFailedForGood(t *testing.T) {
	inScene(t, func(t *testing.T, s *scene) {
		s.add(contract.Job{})
		s.add(contract.Job{Permanent: true})
		for range 2 {
			if s.take(false).Permanent {
				t.Error("one of them skips its retries")
			}
		}
	})
}

func TestACrashWaitsForTheContainersExit(t *testing.T) {
	inScene(t, func(t *testing.T, s *scene) {
		s.exit("Error", 1)
		time.Sleep(20 * time.Second)
		s.add(contract.Job{Reason: contract.ReasonCrashed})
		if match := s.take(false); match != nil {
			t.Fatalf("got %+v before Kubernetes had seen the crash", match)
		}
		s.exit("OOMKilled", 137)
		match := s.take(false)
		if match.Reason != failure.Crashed || match.Cause.Error != `container "app" ended with exit code 137 (OOMKilled)` {
			t.Errorf("got %+v", match)
		}
	})
}

func TestACrashInAPodThatIsRemovedAtOnceHasItsEarlierExit(t *testing.T) {
	inScene(t, func(t *testing.T, s *scene) {
		s.exit("OOMKilled", 137)
		time.Sleep(20 * time.Second)
		s.add(contract.Job{Reason: contract.ReasonCrashed})
		s.pod = nil
		if got := s.take(true).Cause.Error; got != `container "app" last ended with exit code 137 (OOMKilled)` {
			t.Errorf("got %q", got)
		}
	})
}

func TestAPodsTextAndReasonStayData(t *testing.T) {
	inScene(t, func(t *testing.T, s *scene) {
		s.add(contract.Job{Reason: "expired", Error: "a\x1b[2J\x00\xff\u202e\r\n" + strings.Repeat("é", 1<<20)})
		match := s.take(false)
		text := match.Cause.Error
		if !strings.HasPrefix(text, "a?[2J???\né") || !utf8.ValidString(text) || len(text) > contract.MaxErrorBytes {
			t.Errorf("got %d bytes: %.40q", len(text), text)
		}
		if match.Reason != failure.Rejected {
			t.Errorf("the reason is %q", match.Reason)
		}
	})
}

func TestColouredOutputKeepsItsLastLine(t *testing.T) {
	inScene(t, func(t *testing.T, s *scene) {
		output := strings.Repeat("\x1b[31mat frame\x1b[0m\a\n", 100) + "\x1b[1;31mno such bucket\x1b[0m"
		s.add(contract.Job{Error: output[len(output)-contract.MaxErrorBytes:]})
		if text := s.take(false).Cause.Error; !strings.HasSuffix(text, "\nat frame?\nno such bucket") {
			t.Errorf("got %q", text)
		}
	})
}

func TestOldRecordsThatAreSentAgainPushOutNoNewOne(t *testing.T) {
	inScene(t, func(t *testing.T, s *scene) {
		s.add(contract.Job{Error: "new"})
		for i := range 2 * budgetBytes / recordBytes {
			s.Add(owner, "pod-b", contract.JobRecord{Job: contract.Job{Fingerprint: uint64(i)}, Age: time.Minute})
		}
		if match := s.take(false); match == nil {
			t.Error("the newest failure has lost its record")
		}
	})
}

func TestRecordsThatNoMessageComesForStayWithinTheBudget(t *testing.T) {
	inScene(t, func(t *testing.T, s *scene) {
		for i := range 2 * budgetBytes / recordBytes {
			s.Add(owner, "pod-a", contract.JobRecord{Job: contract.Job{Fingerprint: uint64(i)}})
		}
		if len(s.byKey) > budgetBytes/recordBytes {
			t.Errorf("%d records are kept", len(s.byKey))
		}
		time.Sleep(contract.FailureRetention + time.Second)
		s.add(contract.Job{})
		if len(s.byKey) != 1 {
			t.Errorf("%d records are kept after their time", len(s.byKey))
		}
	})
}
