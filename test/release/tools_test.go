//go:build integration

// Package release tests the set-up of a checkout. test.sh tests what `make release` writes.
package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnUnsupportedPlatformIsNamedBeforeAnythingIsBuilt(t *testing.T) {
	for _, c := range []struct{ target, system, machine string }{
		{"test", "Darwin", "arm64"}, {"test", "Linux", "aarch64"}, {"demo", "Darwin", "x86_64"}, {"demo", "Linux", "aarch64"},
	} {
		dir := t.TempDir()
		programs := map[string]string{"uname": "[ $1 = -s ] && echo " + c.system + " || echo " + c.machine, "go": "[ $1 = env ] || ! echo compiling"}
		for name, script := range programs {
			if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
				t.Fatal(err)
			}
		}
		cmd := exec.Command("make", "--directory", "../..", c.target)
		cmd.Env = []string{"PATH=" + dir + ":" + os.Getenv("PATH")}
		out, err := cmd.CombinedOutput()
		if text := string(out); err == nil || !strings.Contains(text, "This is "+c.system+" "+c.machine) || strings.Contains(text, "compiling") {
			t.Errorf("%v: %v\n%s", c, err, out)
		}
	}
}

func TestABrokersFolderMustHoldABroker(t *testing.T) {
	dir := t.TempDir()
	install := func() (string, error) {
		cmd := exec.Command("../../hack/tool.sh", "rabbitmq")
		cmd.Env = append(os.Environ(), "RABBITMQ_BIN="+dir)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	if out, err := install(); err == nil || !strings.Contains(out, "holds rabbitmq-server") {
		t.Errorf("with an empty folder: %v\n%s", err, out)
	}
	if err := os.WriteFile(filepath.Join(dir, "rabbitmq-server"), nil, 0o700); err != nil {
		t.Fatal(err)
	}
	if out, err := install(); err != nil || out != "" {
		t.Errorf("with a broker in it: %v\n%s", err, out)
	}
}
