//go:build integration

package controllers_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// staleKubeconfig gives the operator's access to the API server, with each read of the resource's watch
// delayed. An operator that uses it has a cache that is behind its own writes, as on a busy cluster.
func staleKubeconfig(t *testing.T, resource string, delay time.Duration) (path string) {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", operatorConfig)
	must(t, err)
	server, err := url.Parse(config.Host)
	must(t, err)

	proxy := httputil.NewSingleHostReverseProxy(server)
	proxy.Transport, err = rest.TransportFor(config)
	must(t, err)
	proxy.ModifyResponse = func(response *http.Response) error {
		request := response.Request.URL
		if request.Query().Has("watch") && strings.HasSuffix(request.Path, "/"+resource) {
			response.Body = delayedBody{ReadCloser: response.Body, delay: delay}
		}
		return nil
	}
	front := httptest.NewServer(proxy)
	t.Cleanup(front.Close)

	path = filepath.Join(t.TempDir(), "kubeconfig")
	must(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"stale": {Server: front.URL}},
		Contexts:       map[string]*clientcmdapi.Context{"stale": {Cluster: "stale"}},
		CurrentContext: "stale",
	}, path))
	return path
}

type delayedBody struct {
	io.ReadCloser
	delay time.Duration
}

func (b delayedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	time.Sleep(b.delay)
	return n, err
}
