//go:build integration

package worker_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/worker"
)

func TestABadSettingIsAQuickErrorThatNamesIt(t *testing.T) {
	url := "amqp://user:hunter2@" + rabbit.Address()
	for _, c := range []struct{ name, value, want string }{
		{contract.EnvURL, "", contract.EnvURL},
		{contract.EnvURL, url + "\n", "newline"},
		{contract.EnvQueue, "", contract.EnvQueue},
		{contract.EnvQueue, strings.Repeat("q", 256), "255 bytes"},
		{contract.EnvPrefetch, "ten", contract.EnvPrefetch},
		{contract.EnvPrefetch, "65536", "65535"},
		{contract.EnvConcurrency, "-1", contract.EnvConcurrency},
		{contract.EnvAckMode, "none", `"manual" or "auto"`},
		{contract.EnvSecretDir, t.TempDir(), contract.EnvSecretDir},
	} {
		setEnv(t, map[string]string{contract.EnvURL: url, contract.EnvQueue: queue})
		t.Setenv(c.name, c.value)
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		err := worker.Run(ctx, func(context.Context, worker.Message) error { return nil })
		cancel()
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s=%q gave %v, want %q and no password", c.name, c.value, err, c.want)
		}
	}
}

func TestTheMountedSecretIsReadForEachConnection(t *testing.T) {
	t.Parallel()
	b, dir := newBench(t, 1), t.TempDir()
	mount := func(key, content string) { // at one stroke, as the kubelet does
		staged := filepath.Join(dir, "staged")
		if err := os.WriteFile(staged, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Rename(staged, filepath.Join(dir, key)); err != nil {
			t.Fatal(err)
		}
	}
	address := fmt.Sprintf("%s:%d/%s", rabbit.Host, rabbit.TLSPort, b.Name)
	mount(contract.KeyCA, rabbit.PKI.CA)
	mount(contract.KeyURL, "amqps://"+b.Name+":old-password@"+address)
	b.start(worker.Config{SecretDir: dir, Prefetch: 1}, b.succeed)
	b.log.await(t, "username or password not allowed")

	b.Do(http.MethodPut, "users/"+b.Name, map[string]string{"password": "new-password", "tags": ""}, nil)
	b.Do(http.MethodPut, b.Path("permissions", b.Name), map[string]string{"configure": "", "write": "", "read": ".*"}, nil)
	mount(contract.KeyURL, "amqps://"+b.Name+":new-password@"+address)
	b.awaitJobs(1)
	if log := b.log.String(); strings.Contains(log, "-password") {
		t.Errorf("a password is in the log:\n%s", log)
	}
}
