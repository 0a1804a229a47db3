//go:build integration

package controllers_test

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"workqueue.dev/operator/test/await"
	"workqueue.dev/operator/test/broker"
)

// password is that of every broker user that the tests add. It needs escaping in a URL.
const password = "hunter2#/?%@ x"

// An operator is the program, running until its test ends.
type operator struct {
	t            testing.TB
	flags        []string
	log, address string
	process      *exec.Cmd
}

func newOperator(t testing.TB, flags ...string) *operator {
	t.Helper()
	o := &operator{t: t, flags: flags, log: filepath.Join(t.TempDir(), "log")}
	o.start()
	t.Cleanup(func() {
		err := o.end(syscall.SIGTERM)
		written, _ := os.ReadFile(o.log)
		for _, bad := range []string{"DATA RACE", "panic", "hunter2"} {
			if strings.Contains(string(written), bad) {
				t.Errorf("the operator logged %q", bad)
			}
		}
		if err != nil {
			t.Errorf("the operator ended with %v", err)
		}
		if t.Failed() {
			t.Logf("the operator's log:\n%s", written[max(len(written)-8000, 0):])
		}
	})
	return o
}

func (o *operator) start() {
	o.t.Helper()
	log, err := os.OpenFile(o.log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	must(o.t, err)
	defer log.Close()
	o.address, err = broker.FreeAddress()
	must(o.t, err)
	o.process = exec.Command(program, append([]string{
		"--kubeconfig", operatorConfig, "--metrics-bind-address", o.address, "--health-probe-bind-address", "0",
	}, o.flags...)...)
	o.process.Stderr = log
	must(o.t, o.process.Start())
	await.Until(o.t, patience, func() error {
		_, err := o.scrape()
		return err
	})
}

func (o *operator) end(signal syscall.Signal) error {
	if o.process.ProcessState != nil {
		return nil
	}
	_ = o.process.Process.Signal(signal) // Wait says if it had ended
	return o.process.Wait()
}

func (o *operator) kill() { _ = o.end(syscall.SIGKILL) }

func (o *operator) restart() {
	o.t.Helper()
	o.kill()
	o.start()
}

// scrape gives the value of each series, by its name and labels.
func (o *operator) scrape() (map[string]float64, error) {
	req, err := http.NewRequest(http.MethodGet, "http://"+o.address+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the metrics answer %s", resp.Status)
	}
	series, lines := map[string]float64{}, bufio.NewScanner(resp.Body)
	for lines.Scan() {
		if line := lines.Text(); !strings.HasPrefix(line, "#") {
			at := strings.LastIndexByte(line, ' ')
			if series[line[:at]], err = strconv.ParseFloat(line[at+1:], 64); err != nil {
				return nil, err
			}
		}
	}
	return series, lines.Err()
}

// metric adds up the series that have the name and any of the labels, or all if none is given.
func (o *operator) metric(name string, labels ...string) (sum float64) {
	o.t.Helper()
	all, err := o.scrape()
	must(o.t, err)
	for series, value := range all {
		matches := len(labels) == 0
		for _, label := range labels {
			matches = matches || strings.Contains(series, label)
		}
		if family, _, _ := strings.Cut(series, "{"); family == name && matches {
			sum += value
		}
	}
	return sum
}

func (o *operator) apiWrites() float64 {
	o.t.Helper()
	return o.metric("rest_client_requests_total", `method="POST"`, `method="PUT"`, `method="PATCH"`, `method="DELETE"`)
}
