//go:build integration

package retry

import (
	"sync"
	"testing"
)

// TakeBudget leaves no memory for large messages until release is called.
func TakeBudget(t *testing.T) (release func()) {
	if err := budget.Acquire(t.Context(), budgetBytes); err != nil {
		t.Fatal(err)
	}
	release = sync.OnceFunc(func() { budget.Release(budgetBytes) })
	t.Cleanup(release)
	return release
}
