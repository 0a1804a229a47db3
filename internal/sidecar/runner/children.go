//go:build unix

package runner

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// children does all of the process's waiting. As a container's first process, the runner inherits
// every orphan, and a wait for those could take an exit status from under os/exec.
type children struct {
	mu    sync.Mutex
	ended map[int]chan<- syscall.WaitStatus
}

func reapChildren() *children {
	c := &children{ended: map[int]chan<- syscall.WaitStatus{}}
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	go func() {
		for range exits {
			c.reap()
		}
	}()
	return c
}

// start makes the child the leader of a process group, with the container's log as its standard output.
func (c *children) start(program string, args, env []string, stdin, stderr *os.File) (pid int, _ <-chan syscall.WaitStatus, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	pid, err = syscall.ForkExec(program, args, &syscall.ProcAttr{
		Env:   env,
		Files: []uintptr{stdin.Fd(), uintptr(syscall.Stdout), stderr.Fd()},
		Sys:   &syscall.SysProcAttr{Setpgid: true},
	})
	if err != nil {
		return 0, nil, err
	}
	ended := make(chan syscall.WaitStatus, 1)
	c.ended[pid] = ended
	return pid, ended, nil
}

func (c *children) reap() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil) // it fails once there is no child
		if pid <= 0 {
			return
		}
		if ended, ok := c.ended[pid]; ok {
			ended <- status
			delete(c.ended, pid)
		}
	}
}
