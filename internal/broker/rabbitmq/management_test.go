package rabbitmq_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
)

func serve(t *testing.T, handle http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server
}

// clientOf sends both protocols to the server.
func clientOf(t *testing.T, server *httptest.Server, more ...string) *rabbitmq.Client {
	uri := strings.Replace(strings.Replace(server.URL, "http", "amqp", 1), "//", "//u:hunter2@", 1)
	return newClient(t, append([]string{"uri", uri + "/team/a", "managementUri", server.URL}, more...)...)
}

func TestARequestHasThePrefixTheEscapedVhostAndTheManagementLogin(t *testing.T) {
	seen := make(chan string, 1)
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		seen <- fmt.Sprint(user, " ", password, " ", r.RequestURI)
		w.WriteHeader(http.StatusNoContent)
	})
	for uri, login := range map[string]string{server.URL: "u hunter2", strings.Replace(server.URL, "//", "//m:a#b@", 1): "m a#b"} {
		must(t, clientOf(t, server, "managementUri", uri+"/mq/").DeletePolicy(t.Context(), "a/b?"))
		if got, want := <-seen, login+" /mq/api/policies/team%2Fa/a%2Fb%3F"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	target := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	server := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, target.URL, http.StatusFound) })
	_, err := clientOf(t, server).Totals(t.Context())
	wantProblem(t, err, v1alpha1.ReasonManagementUnreachable, "redirects")
}

func TestABadAnswerGivesAReasonAndNothingOfItsBody(t *testing.T) {
	const unreachable = v1alpha1.ReasonManagementUnreachable
	answer := func(status int, body string) string {
		return fmt.Sprintf("HTTP/1.1 %d private\r\n\r\n%s", status, body)
	}
	for _, c := range []struct {
		raw    string
		reason v1alpha1.Reason
		words  string
	}{
		{answer(200, "<p>private</p>"), unreachable, "not RabbitMQ's"},
		{answer(200, `{"private": 1}`), unreachable, "not RabbitMQ's"},
		{answer(200, `[{"messages_ready": "private"}]`), unreachable, "not RabbitMQ's"},
		{answer(200, `[{"name": "private"}`), unreachable, "not RabbitMQ's"},
		{answer(200, ""), unreachable, "not RabbitMQ's"},
		{answer(400, "private"), unreachable, "HTTP 400"},
		{answer(401, "private"), v1alpha1.ReasonLoginRefused, `user "u"`},
		{answer(404, "private"), v1alpha1.ReasonVhostNotFound, `"team/a"`},
		{answer(502, "private"), unreachable, "HTTP 502"},
		{"private\r\n", unreachable, "another protocol"},
		{"HTTP/1.1 200 OK\r\nnote on tls: private\x00\r\n\r\n", unreachable, "another protocol"},
	} {
		rows, err := clientOf(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				_, _ = io.WriteString(conn, c.raw)
				_ = conn.Close()
			}
		})).Totals(t.Context())
		wantProblem(t, err, c.reason, c.words)
		if text := fmt.Sprint(err); rows != nil || strings.Contains(text, "private") || strings.Contains(text, "hunter2") {
			t.Errorf("%q gave %v and %v", c.raw, rows, err)
		}
	}
}

func TestAnEndlessAnswerIsCutOff(t *testing.T) {
	// Nulls and spaces are the quickest to read, so the limits on size come well before the one on time.
	for _, row := range []string{strings.Repeat("null,", 1000), "null" + strings.Repeat(" ", 1<<12) + ","} {
		var sent atomic.Int64
		server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			for n, err := io.WriteString(w, "["); err == nil; n, err = io.WriteString(w, row) {
				sent.Add(int64(n))
			}
		})
		_, err := clientOf(t, server).Totals(t.Context())
		wantProblem(t, err, v1alpha1.ReasonManagementUnreachable, "more than 16 MB or 100000 rows")
		if sent.Load() > 48<<20 { // the sockets hold some
			t.Errorf("%d bytes were taken", sent.Load())
		}
	}
}

func TestMissingCountsAreNotZero(t *testing.T) {
	rows, err := clientOf(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `[{"name": "new", "type": "quorum"}]`)
	})).Totals(t.Context())
	if err != nil || len(rows) != 1 || rows[0] != (rabbitmq.QueueTotals{Name: "new", Type: "quorum"}) {
		t.Errorf("got %+v and %v", rows, err)
	}
}

func TestTheCountsOfAnUnavailableQuorumQueueAreNotBelieved(t *testing.T) {
	for _, state := range []string{
		`"state": "minority"`, `"state": "down"`, `"state": "recovering"`, `"state": "timeout"`,
		`"state": "minority", "state": "running"`, // as RabbitMQ 3.13 sends it
	} {
		rows, err := clientOf(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `[{"name": "q", "type": "quorum", "messages_ready": 0, "messages_unacknowledged": 0, `+state+`}]`)
		})).Totals(t.Context())
		if err != nil || len(rows) != 1 || rows[0] != (rabbitmq.QueueTotals{Name: "q", Type: "quorum", Unavailable: true}) {
			t.Errorf("%s: got %+v and %v", state, rows, err)
		}
	}
}

func TestAHungOrStoppedServerIsNamed(t *testing.T) {
	server := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	client := clientOf(t, server)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := client.Totals(ctx)
	wantProblem(t, err, v1alpha1.ReasonManagementUnreachable, "does not answer")

	server.Close()
	_, err = client.Totals(t.Context())
	wantProblem(t, err, v1alpha1.ReasonManagementUnreachable, "refused")
	_, err = client.Dial(t.Context(), "test")
	wantProblem(t, err, v1alpha1.ReasonBrokerUnreachable, "refused")
}

func TestTLSFailuresHaveTheirOwnReason(t *testing.T) {
	pki := newPKI(t)
	certificate, err := tls.X509KeyPair([]byte(pki.ServerCert), []byte(pki.ServerKey))
	must(t, err)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "[]") }))
	// From TLS 1.3 the refusal of a client comes after the handshake, and races with the request.
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, ClientAuth: tls.RequireAnyClientCert, MaxVersion: tls.VersionTLS12}
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.StartTLS()
	defer server.Close()

	_, err = clientOf(t, server, "ca.crt", pki.CA, "tls.crt", pki.ClientCert, "tls.key", pki.ClientKey).Totals(t.Context())
	must(t, err)
	for ca, words := range map[string]string{newPKI(t).CA: "not trusted", pki.CA: "tls.crt"} {
		client := clientOf(t, server, "ca.crt", ca)
		_, err = client.Totals(t.Context())
		wantProblem(t, err, v1alpha1.ReasonTLSFailed, words)
		_, err = client.Dial(t.Context(), "test")
		wantProblem(t, err, v1alpha1.ReasonTLSFailed, words)
	}
}
