package server

import (
	"crypto/subtle"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"

	"workqueue.dev/operator/internal/contract"
)

// An access is what a request may read.
type access int

const (
	readsNothing access = iota
	// readsCounts is anybody's access while the Secret has no token, as when it is older than the sidecar.
	readsCounts
	readsRecords
)

// A tokenFile is the token in the mounted Secret. It is read each time, so it may appear or change.
type tokenFile struct {
	secretDir string
	// pod is "namespace/name".
	pod string
}

func (f tokenFile) accessOf(request *http.Request) access {
	secretToken, err := os.ReadFile(filepath.Join(f.secretDir, contract.KeyToken))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return readsNothing
	}
	if len(secretToken) == 0 {
		return readsCounts
	}
	expected := contract.PodToken(string(secretToken), f.pod)
	if subtle.ConstantTimeCompare([]byte(request.Header.Get(contract.TokenHeader)), []byte(expected)) != 1 {
		return readsNothing
	}
	return readsRecords
}

// require refuses the requests that have less than this access.
func (f tokenFile) require(needed access, serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		if f.accessOf(request) < needed {
			http.Error(w, "this needs the pod's token in the header "+contract.TokenHeader, http.StatusForbidden)
			return
		}
		serve(w, request)
	}
}
