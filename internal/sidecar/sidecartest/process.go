//go:build unix

package sidecartest

import (
	"os/exec"
	"syscall"
	"time"
)

// A Process is one of a pod's containers.
type Process struct {
	*exec.Cmd
	pod    *Pod
	exited chan struct{}
}

// Start runs a container that writes to the pod's log, and ends with the test, children and all.
func (p *Pod) Start(cmd *exec.Cmd) *Process {
	p.t.Helper()
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = p, p, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p.must(cmd.Start())
	process := &Process{cmd, p, make(chan struct{})}
	go func() {
		_ = cmd.Wait() // see ExitCode
		close(process.exited)
	}()
	p.t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // it may have ended
		<-process.exited
	})
	return process
}

// Signal signals the container's first process.
func (c *Process) Signal(signal syscall.Signal) {
	c.pod.t.Helper()
	c.pod.must(c.Process.Signal(signal))
}

// ExitCode waits for the container to end. It is -1 after a signal that was not handled.
func (c *Process) ExitCode() int {
	c.pod.t.Helper()
	select {
	case <-c.exited:
	case <-time.After(Patience):
		c.pod.t.Fatalf("%s is still running", c.Path)
	}
	return c.ProcessState.ExitCode()
}
