package status

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/problem"
)

var (
	start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

	broker  = Condition(v1alpha1.ConditionBrokerReachable)
	workers = Condition(v1alpha1.ConditionWorkersConfigured)
	scaling = Condition(v1alpha1.ConditionScalingActive)
	flowing = Condition(v1alpha1.ConditionFlowing)

	connected   = broker.OK(v1alpha1.ReasonConnected, "Connected.")
	unreachable = problem.New(v1alpha1.ReasonBrokerUnreachable, "Down.")
	alarm       = problem.New(v1alpha1.ReasonBrokerAlarm, "Alarm.")
)

func describe(conditions []metav1.Condition, conditionType string) string {
	c := meta.FindStatusCondition(conditions, conditionType)
	if c == nil {
		return "absent"
	}
	return string(c.Status) + " " + c.Reason + " " + c.Message
}

func TestAConditionHasItsMostSevereReasonAndEveryProblemsMessage(t *testing.T) {
	for want, findings := range map[string]Findings{
		"absent":                               nil,
		"True Connected Connected.":            slices.Concat(connected, broker.Errors(problem.Problem{})),
		"True BrokerAlarm Alarm.":              slices.Concat(connected, broker.Warnings(alarm)),
		"False BrokerUnreachable Down. Alarm.": slices.Concat(connected, broker.Warnings(alarm), broker.Errors(unreachable, unreachable)),
		"Unknown Pending Soon.":                slices.Concat(broker.Warnings(alarm), broker.Pending("Soon.")),
	} {
		if got := describe(Fold(nil, findings, 1, start), v1alpha1.ConditionBrokerReachable); got != want {
			t.Errorf("the condition is %q, want %q", got, want)
		}
	}
}

func TestAPendingAnswerKeepsOnlyWhatWasSaidOfTheSameSpec(t *testing.T) {
	before := Fold(nil, broker.Errors(unreachable), 1, start)
	for _, c := range []struct {
		findings   Findings
		generation int64
		want       string
	}{
		{broker.Pending("Soon."), 1, "False BrokerUnreachable Down."},
		{broker.Pending("Soon."), 2, "Unknown Pending Soon."},
		{broker.Unchanged(), 2, "False BrokerUnreachable Down."},
	} {
		after := Fold(before, c.findings, c.generation, start)
		if got := describe(after, v1alpha1.ConditionBrokerReachable); got != c.want || after[0].ObservedGeneration != c.generation {
			t.Errorf("the conditions are %+v, want %q for generation %d", after, c.want, c.generation)
		}
	}
}

func TestReadyNamesTheCauseAndNotItsSymptom(t *testing.T) {
	podsFailing := workers.Errors(problem.New(v1alpha1.ReasonPodsFailing, "Failing."))
	for want, findings := range map[string]Findings{
		"True Ready All is as the spec says.": connected,
		"True BrokerAlarm Alarm.":             broker.Warnings(alarm),
		"True Paused Paused.":                 flowing.Report(Inactive, problem.New(v1alpha1.ReasonPaused, "Paused.")),
		"False PodsFailing Failing.":          slices.Concat(broker.Pending("Soon."), podsFailing),
		"False WorkerCrashing Crashing.":      slices.Concat(podsFailing, flowing.Errors(problem.New(v1alpha1.ReasonWorkerCrashing, "Crashing."))),

		"True Ready It works, but see the condition ScalingActive: TargetMissed.": scaling.Warnings(problem.New(v1alpha1.ReasonTargetMissed, "Late.")),
	} {
		if got := describe(Fold(nil, findings, 1, start), v1alpha1.ConditionReady); got != want {
			t.Errorf("Ready is %q, want %q", got, want)
		}
	}
}

func TestAProblemIsAnnouncedOnceUnlessItHasBeenGoneForAWhile(t *testing.T) {
	down := slices.Concat(broker.Errors(unreachable), scaling.Errors(unreachable))
	history := NewHistory(nil)
	for _, step := range []struct {
		at       time.Duration
		findings Findings
		begun    int
		resolved []Resolved
	}{
		{at: 0, findings: down, begun: 1},
		{at: time.Hour, findings: down},
		{at: 2 * time.Hour, findings: connected, resolved: []Resolved{{v1alpha1.ReasonBrokerUnreachable, 2 * time.Hour}}},
		{at: 2*time.Hour + time.Second, findings: down},
		{at: 3 * time.Hour, findings: connected, resolved: []Resolved{{v1alpha1.ReasonBrokerUnreachable, 3 * time.Hour}}},
		{at: 4 * time.Hour, findings: down, begun: 1},
	} {
		now := start.Add(step.at)
		begun, resolved := history.Record(step.findings, Fold(nil, step.findings, 1, now), now)
		if len(begun) != step.begun || !slices.Equal(resolved, step.resolved) {
			t.Errorf("at %s, %v began and %v went", step.at, begun, resolved)
		}
	}
}

func TestARestartAnnouncesNoProblemAgain(t *testing.T) {
	findings := broker.Errors(unreachable)
	stored := Fold(nil, findings, 1, start)
	if begun, _ := NewHistory(stored).Record(findings, stored, start.Add(time.Hour)); len(begun) > 0 {
		t.Errorf("%v began", begun)
	}
}

func TestAConditionsTimeIsWhenItsReasonBegan(t *testing.T) {
	missed := func(message string) Findings {
		return scaling.Warnings(problem.New(v1alpha1.ReasonTargetMissed, "%s", message))
	}
	began := start.Add(35 * time.Minute)
	conditions := Fold(nil, scaling.OK(v1alpha1.ReasonScaling, "Scaling."), 1, start)
	conditions = Fold(conditions, missed("Slow."), 1, began)
	conditions = Fold(conditions, missed("Slower."), 1, began.Add(2*time.Minute))
	if got := meta.FindStatusCondition(conditions, v1alpha1.ConditionScalingActive).LastTransitionTime; !got.Time.Equal(began) {
		t.Errorf("got %s, want %s", got, began)
	}
}
