//go:build unix

// Package runner runs one fixed command for each job, in the worker's container, at the sidecar's request.
//
// A job is one connection. The runner first says whether it can find the command. The sidecar then
// sends a file for standard input and the variables, and the runner answers with the outcome. If the
// sidecar's side ends before that, so does the job.
package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// killAfter is how long a job has between SIGTERM and SIGKILL.
	killAfter = 2 * time.Second
	// variablePrefix is added here, so that no request can set PATH or LD_PRELOAD.
	variablePrefix = "WORKQUEUE_"
)

// aliases are the only variables that a job also gets under a name without the prefix. Tracing
// libraries look for them there.
var aliases = map[string]string{"HEADER_TRACEPARENT": "TRACEPARENT", "HEADER_TRACESTATE": "TRACESTATE"}

// An Outcome is how a job ended. The zero value is success.
type Outcome struct {
	// NotStarted is why no job can start, and Failed why this one cannot.
	NotStarted string `json:"notStarted,omitempty"`
	Failed     string `json:"failed,omitempty"`
	// A command that has run ends with an ExitCode or by a Signal. Stderr is the end of its standard error.
	ExitCode int            `json:"exitCode,omitempty"`
	Signal   syscall.Signal `json:"signal,omitempty"`
	Stderr   []byte         `json:"stderr,omitempty"`
}

// Succeeded reports whether the command ran, and exited with 0.
func (o Outcome) Succeeded() bool {
	hasRun := o.NotStarted == "" && o.Failed == ""
	return hasRun && o.ExitCode == 0 && o.Signal == 0
}

// Address is an abstract unix socket, which exists only in the pod's network namespace.
func Address(drainPort uint16) string { return fmt.Sprintf("@workqueue-runner-%d", drainPort) }

// ProbeAddress is that of a further runner beside the one at address, whose command is that of an exec probe.
func ProbeAddress(address, probe string) string { return address + "-" + probe }

// Serve runs jobs until ctx ends, and waits for those that are running. It reaps every child of
// the process, so nothing else in it may start one.
func Serve(ctx context.Context, address string, command []string) error {
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: address})
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = l.Close() })
	r := runner{command: command, children: reapChildren()}
	var jobs sync.WaitGroup
	defer jobs.Wait()
	for {
		conn, err := l.AcceptUnix()
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		jobs.Go(func() {
			defer conn.Close()
			r.serve(conn)
		})
	}
}

type runner struct {
	command  []string
	children *children
}

// serve leaves a broken connection for the sidecar to report.
func (r runner) serve(conn *net.UnixConn) {
	answers := json.NewEncoder(conn)
	program, err := exec.LookPath(r.command[0])
	if err != nil {
		_ = answers.Encode(r.cannotStart(err))
		return
	}
	_ = answers.Encode(Outcome{})
	stdin, err := receiveFile(conn)
	if err != nil {
		return // the sidecar only wanted to know
	}
	defer stdin.Close()
	var variables map[string]string
	if json.NewDecoder(conn).Decode(&variables) != nil {
		return
	}
	abandoned := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, conn)
		close(abandoned)
	}()
	_ = answers.Encode(r.run(program, stdin, variables, abandoned))
}

func (r runner) run(program string, stdin *os.File, variables map[string]string, abandoned <-chan struct{}) Outcome {
	stderr, pipe, err := followStderr()
	if err != nil {
		return r.cannotStart(err)
	}
	pid, ended, err := r.children.start(program, r.command, environment(variables), stdin, pipe)
	_ = pipe.Close() // the command has its own
	if errors.Is(err, syscall.E2BIG) {
		return Outcome{Failed: "the message's headers are too large for environment variables"}
	} else if err != nil {
		return r.cannotStart(err)
	}
	status := awaitExit(pid, ended, abandoned)
	// What a job leaves behind would run beside its retry, and would pile up.
	signalGroup(pid, syscall.SIGKILL)
	if status.Signaled() {
		return Outcome{Signal: status.Signal(), Stderr: stderr.end()}
	}
	return Outcome{ExitCode: status.ExitStatus(), Stderr: stderr.end()}
}

// awaitExit ends the command if its job is abandoned.
func awaitExit(pid int, ended <-chan syscall.WaitStatus, abandoned <-chan struct{}) syscall.WaitStatus {
	var overdue <-chan time.Time
	for {
		select {
		case status := <-ended:
			return status
		case <-abandoned:
			signalGroup(pid, syscall.SIGTERM)
			abandoned = nil
			overdue = time.After(killAfter)
		case <-overdue:
			signalGroup(pid, syscall.SIGKILL)
		}
	}
}

func signalGroup(leader int, signal syscall.Signal) { _ = syscall.Kill(-leader, signal) } // it may be empty

func (r runner) cannotStart(err error) Outcome {
	if lookup, ok := errors.AsType[*exec.Error](err); ok {
		err = lookup.Err
	} else if errors.Is(err, syscall.ENOENT) {
		err = errors.New("the image lacks its interpreter or dynamic loader")
	}
	return Outcome{NotStarted: fmt.Sprintf("%q cannot be started (%v); check spec.workers.handler.exec.command, which no shell reads", r.command[0], err)}
}

// environment is the container's, with a job's variables in the place of those of the same name.
func environment(variables map[string]string) []string {
	ofJob := map[string]string{}
	for name, value := range variables {
		ofJob[variablePrefix+name] = value
		if alias, ok := aliases[name]; ok {
			ofJob[alias] = value
		}
	}
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		_, replaced := ofJob[name]
		return replaced
	})
	for name, value := range ofJob {
		env = append(env, name+"="+value)
	}
	return env
}
