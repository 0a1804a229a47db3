package runner

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"workqueue.dev/operator/test/await"
)

func TestOrphansAreReapedAndTakeNoJobsStatus(t *testing.T) {
	// As a subreaper, the test inherits orphans as a container's first process does.
	const setChildSubreaper = 36
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, setChildSubreaper, 1, 0); errno != 0 {
		t.Fatal(errno)
	}
	file := filepath.Join(t.TempDir(), "orphan")
	_, ended, err := reapChildren().start("/bin/sh", []string{"sh", "-c", `(sleep 0.1 & echo $! >"$0"); sleep 0.3; exit 7`, file}, os.Environ(), os.Stdin, os.Stderr)
	if err != nil {
		t.Fatal(err)
	}
	if code := (<-ended).ExitStatus(); code != 7 {
		t.Errorf("the job's status is %d, want 7", code)
	}
	orphan, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	await.Until(t, 30*time.Second, func() error {
		if _, err := os.Stat("/proc/" + strings.TrimSpace(string(orphan))); err == nil {
			return errors.New("the orphan is still there")
		}
		return nil
	})
}
