//go:build unix

package runner

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"syscall"
	"time"
)

// answerTimeout is how long the runner may take over an answer that depends on no job.
const answerTimeout = 10 * time.Second

var errAbsent = errors.New("the worker's container takes no jobs: it is starting or restarting, or sets a command or args of its own")

// A Job is a connection to a runner that can find its command.
type Job struct {
	conn    *net.UnixConn
	answers *json.Decoder
}

// Open starts nothing. Its error says why no job can start, in words for the user.
func Open(address string) (*Job, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: address})
	if err != nil {
		return nil, errAbsent
	}
	j := &Job{conn, json.NewDecoder(conn)}
	var greeting Outcome
	_ = conn.SetReadDeadline(time.Now().Add(answerTimeout))
	if j.answers.Decode(&greeting) != nil {
		greeting.NotStarted = errAbsent.Error()
	}
	if greeting.NotStarted != "" {
		j.Close()
		return nil, errors.New(greeting.NotStarted)
	}
	_ = conn.SetReadDeadline(time.Time{})
	return j, nil
}

// Close is always needed.
func (j *Job) Close() { _ = j.conn.Close() }

// Run runs the command once, and ends it when ctx ends. The variables' names get WORKQUEUE_ in
// front. An error means that the runner has gone.
func (j *Job) Run(ctx context.Context, stdin *os.File, variables map[string]string) (outcome Outcome, err error) {
	// As a file, the input is whole whatever becomes of the sidecar, and is copied nowhere.
	_, _, err = j.conn.WriteMsgUnix([]byte{0}, syscall.UnixRights(int(stdin.Fd())), nil)
	if err == nil {
		err = json.NewEncoder(j.conn).Encode(variables)
	}
	if err != nil {
		return Outcome{NotStarted: errAbsent.Error()}, nil
	}
	stopWatching := context.AfterFunc(ctx, func() {
		_ = j.conn.CloseWrite()
		_ = j.conn.SetReadDeadline(time.Now().Add(killAfter + answerTimeout))
	})
	defer stopWatching()
	err = j.answers.Decode(&outcome)
	return outcome, err
}

func receiveFile(conn *net.UnixConn) (*os.File, error) {
	control := make([]byte, syscall.CmsgSpace(4))
	_, size, _, _, err := conn.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return nil, err
	}
	if messages, _ := syscall.ParseSocketControlMessage(control[:size]); len(messages) == 1 {
		if files, _ := syscall.ParseUnixRights(&messages[0]); len(files) == 1 {
			return os.NewFile(uintptr(files[0]), "body"), nil
		}
	}
	return nil, errors.New("no file was sent")
}
