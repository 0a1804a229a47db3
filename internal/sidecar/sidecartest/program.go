//go:build unix

package sidecartest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/test/broker"
)

// A Rig is a real broker and the built program, for the tests of one package.
type Rig struct {
	Broker  *broker.Broker
	Program string
}

// Run is the body of a TestMain.
func (r *Rig) Run(m *testing.M) error {
	dir, err := os.MkdirTemp("", "sidecar")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	r.Program = filepath.Join(dir, "workqueue-sidecar")
	build := exec.Command("go", "build", "-o", r.Program, "workqueue.dev/operator/cmd/workqueue-sidecar")
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // as in the image
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building the sidecar: %w\n%s", err, out)
	}
	if r.Broker, err = broker.Launch(broker.Options{Strict: true}); err != nil {
		return err
	}
	defer r.Broker.Close()
	m.Run()
	return nil
}

// Serve starts the program in a pod, and runs its postStart hook.
func (r *Rig) Serve(p *Pod) *Process {
	p.t.Helper()
	process := p.Start(r.ServeCommand(p))
	p.must(r.command(p, "wait").Run())
	return process
}

// ServeCommand is the command of the sidecar's container.
func (r *Rig) ServeCommand(p *Pod) *exec.Cmd {
	serve := r.command(p, "serve", fmt.Sprintf("--port=%d", p.Port))
	serve.Env = []string{contract.EnvSecretDir + "=" + p.SecretDir, contract.EnvPodNamespace + "=team", contract.EnvPodName + "=worker-0"}
	return serve
}

// Drain runs the sidecar's preStop hook.
func (r *Rig) Drain(p *Pod) {
	p.t.Helper()
	p.must(r.command(p, "drain").Run())
}

func (r *Rig) command(p *Pod, name string, flags ...string) *exec.Cmd {
	cmd := exec.Command(r.Program, append([]string{name, fmt.Sprintf("--drain-port=%d", p.DrainPort)}, flags...)...)
	cmd.Stderr = p
	return cmd
}
