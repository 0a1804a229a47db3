//go:build unix

package runner

import (
	"errors"
	"io"
	"os"
)

// Install copies the running program to a path that the worker's container shares, for any user to run.
func Install(path string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	from, err := os.Open(self)
	if err != nil {
		return err
	}
	defer from.Close()
	// After a restart of the sidecar the earlier copy is running, and cannot be written to.
	to, err := os.Create(path + ".new")
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	if err := errors.Join(err, to.Chmod(0o755), to.Close()); err != nil {
		return err
	}
	return os.Rename(to.Name(), path)
}
