package broker

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"testing"
	"time"
)

// Address is the host and port of the plain AMQP listener.
func (b *Broker) Address() string { return b.hostPort(b.Port) }

// ManagementURL is the address of the plain management listener.
func (b *Broker) ManagementURL() string { return "http://" + b.hostPort(b.ManagementPort) }

func (b *Broker) hostPort(port int) string { return net.JoinHostPort(b.Host, strconv.Itoa(port)) }

// AtLeast tells whether the server is of the given release series or a later one. It is for tests of
// what differs between them, since RABBITMQ_BIN may name any.
func (b *Broker) AtLeast(t testing.TB, major, minor int) bool {
	t.Helper()
	var overview struct {
		Version string `json:"rabbitmq_version"`
	}
	if err := b.Request(http.MethodGet, "overview?disable_stats=true&columns=rabbitmq_version", nil, &overview); err != nil {
		t.Fatal(err)
	}
	var hasMajor, hasMinor int
	if _, err := fmt.Sscanf(overview.Version, "%d.%d", &hasMajor, &hasMinor); err != nil {
		t.Fatalf("version %q: %v", overview.Version, err)
	}
	return cmp.Or(cmp.Compare(hasMajor, major), cmp.Compare(hasMinor, minor)) >= 0
}

// Request calls the management API as guest. The path follows /api/, and is escaped by the
// caller. The body and the result are JSON, and either may be nil.
func (b *Broker) Request(method, path string, body, result any) error {
	var payload bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&payload).Encode(body); err != nil {
			return err
		}
	}
	req, err := http.NewRequest(method, b.ManagementURL()+"/api/"+path, &payload)
	if err != nil {
		return err
	}
	req.SetBasicAuth("guest", "guest")
	req.Header.Set("Content-Type", "application/json")
	req.Close = true // an idle connection would look like a leak
	resp, err := (&http.Client{Timeout: time.Minute}).Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusBadRequest {
		text, _ := io.ReadAll(resp.Body)
		return fmt.Errorf("%s %s: %s %s", method, path, resp.Status, text)
	}
	if result == nil {
		return nil
	}
	return json.NewDecoder(resp.Body).Decode(result)
}
