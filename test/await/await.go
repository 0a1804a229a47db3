// Package await lets a test wait for a condition and not for a time.
package await

import (
	"testing"
	"time"
)

const step = 25 * time.Millisecond

// Until fails the test with check's last error, unless it returns nil within the limit.
func Until(t testing.TB, limit time.Duration, check func() error) {
	t.Helper()
	for began := time.Now(); ; time.Sleep(step + time.Since(began)/20) {
		err := check()
		if err == nil {
			return
		}
		if time.Since(began) > limit {
			t.Fatalf("after %s: %v", limit, err)
		}
	}
}

// Throughout fails the test if check returns an error at any point of the period. It checks at least once.
func Throughout(t testing.TB, period time.Duration, check func() error) {
	t.Helper()
	for began := time.Now(); ; time.Sleep(4 * step) {
		if err := check(); err != nil {
			t.Fatalf("after %s: %v", time.Since(began).Round(time.Millisecond), err)
		}
		if time.Since(began) >= period {
			return
		}
	}
}
