package contract

import (
	"testing"
	"time"
)

func TestEqualDelaysHaveOneNameThatLeadsBackToItsQueue(t *testing.T) {
	for written, want := range map[string]string{
		"60s": "1m", "1m": "1m", "90s": "1m30s", "1.5h": "1h30m", "1001ms": "1s1ms", "719h59m59.999s": "719h59m59s999ms",
	} {
		delay, err := time.ParseDuration(written)
		name := RetryQueue("a.retry.1s", delay)
		if work, ok := WorkQueueOf(name); err != nil || name != "a.retry.1s.retry."+want || !ok || work != "a.retry.1s" {
			t.Errorf("%s: named %q, which belongs to %q; error: %v", written, name, work, err)
		}
	}
}

func TestAQueueOverlapsItselfAndItsHelpersOnly(t *testing.T) {
	for other, want := range map[string]bool{
		"a": true, "a.dead": true, "a.failed": true, "a.retry.10s": true,
		"A": false, "b.dead": false, "a.deadline": false, "a.dead.dead": false, "a.retry.60s": false, "a.retry.soon": false, "a.retry.": false,
	} {
		if Overlap("a", other) != want || Overlap(other, "a") != want {
			t.Errorf("a and %s: want %t both ways", other, want)
		}
	}
}
