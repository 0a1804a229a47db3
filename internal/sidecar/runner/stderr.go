//go:build unix

package runner

import (
	"os"
	"sync"
	"time"

	"workqueue.dev/operator/internal/contract"
)

// stderrWait is how long a job's last output is waited for. It is reached only if a process that has
// left the job's group keeps the pipe open.
const stderrWait = 250 * time.Millisecond

// A stderrTail passes a job's standard error on to the container's log, and remembers its end.
type stderrTail struct {
	// copied is closed once no process has the pipe open any more.
	copied chan struct{}

	mu   sync.Mutex
	tail []byte
}

// followStderr gives the file for the job's standard error, which the caller must close.
func followStderr() (*stderrTail, *os.File, error) {
	readEnd, writeEnd, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	s := &stderrTail{copied: make(chan struct{})}
	go s.copy(readEnd)
	return s, writeEnd, nil
}

// copy outlasts the job if it has to, since closing the pipe would kill a daemon that writes to it.
func (s *stderrTail) copy(pipe *os.File) {
	defer close(s.copied)
	defer pipe.Close()
	buffer := make([]byte, 16<<10)
	for {
		n, err := pipe.Read(buffer)
		if err != nil {
			return
		}
		s.remember(buffer[:n])
		_, _ = os.Stderr.Write(buffer[:n]) // a log that fails must not block the job
	}
}

func (s *stderrTail) remember(output []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tail = append(s.tail, output...)
	excess := max(len(s.tail)-contract.MaxErrorBytes, 0)
	s.tail = append(s.tail[:0], s.tail[excess:]...)
}

// end is for when the job's processes have ended.
func (s *stderrTail) end() []byte {
	select {
	case <-s.copied:
	case <-time.After(stderrWait):
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]byte(nil), s.tail...)
}
