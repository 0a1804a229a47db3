//go:build integration

package broker_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/test/broker"
)

func policy(pattern string, definition map[string]any) map[string]any {
	return map[string]any{"name": "p", "pattern": pattern, "definition": definition, "apply-to": "queues", "priority": 1}
}

// ask sends a management request as one of the users that Vhost.AddUser makes.
func ask(t *testing.T, v *broker.Vhost, user, method, path string, body any) (int, string) {
	t.Helper()
	payload, err := json.Marshal(body)
	must(t, err)
	request, err := http.NewRequestWithContext(t.Context(), method, v.Broker.ManagementURL()+"/api/"+path, bytes.NewReader(payload))
	must(t, err)
	request.SetBasicAuth(v.Name+"-"+user, "secret")
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(answer)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The expected answers are those of a real RabbitMQ 4.3.5. When RABBITMQ_BIN names one, the proxy
// finds nothing to change, so this test also checks them against it.
func TestAStrictBroker(t *testing.T) {
	b := broker.New(t, broker.Options{Strict: true})
	limit := map[string]any{"max-length": 5}
	longest := "^q$|" + strings.Repeat("a", 1020)
	tooLong := longest + "a"

	t.Run("answers as RabbitMQ 4.3.5 does", func(t *testing.T) {
		v := b.NewVhost(t)
		v.AddUser("admin", "administrator")
		v.AddUser("operator", "monitoring,policymaker")
		for user, tags := range map[string]string{"outsider": "monitoring,policymaker", "viewer": "monitoring"} {
			v.AddUser(user, tags)
			v.Do(http.MethodDelete, v.Path("permissions", v.Name+"-"+user), nil, nil)
		}
		const (
			notFound       = `{"error":"not_found","reason":"Not Found"}`
			noTag          = `{"error":"not_authorised","reason":"User not authorised to access object"}`
			patternTooLong = `{"error":"bad_request","reason":"Validation failed\n\npattern must not exceed 1024 bytes\n"}`
		)
		importRefused := strings.TrimSuffix(patternTooLong, `"}`) + ` (vhost: \"` + v.Name + `\" key: \"p\")"}`
		path := v.Path("policies", "p")
		for _, c := range []struct {
			user, method, path string
			body               any
			status             int
			answer             string
		}{
			{"operator", "PUT", path, policy(tooLong, limit), 400, patternTooLong},
			{"admin", "PUT", v.Path("operator-policies", "p"), policy(tooLong, limit), 400, patternTooLong},
			{"admin", "POST", v.Path("definitions"), map[string]any{"policies": []any{policy(tooLong, limit)}}, 400, importRefused},
			{"operator", "GET", v.Path("policies"), nil, 200, "[]"},
			{"operator", "PUT", path, policy(longest, limit), 201, ""},
			{
				"operator", "PUT", path, policy("q", map[string]any{"ha-mode": "all"}), 400,
				`{"error":"bad_request","reason":"Validation failed\n\n[{<<\"ha-mode\">>,<<\"all\">>}] are not recognised policy settings\n"}`,
			},
			{
				"operator", "PUT", path, policy("q", map[string]any{"queue-master-locator": "client-local"}), 400,
				`{"error":"bad_request","reason":"Validation failed\n\nuse of deprecated queue-master-locator argument is not permitted\n"}`,
			},
			{"outsider", "GET", v.Path("queues"), nil, 404, notFound},
			{"outsider", "GET", v.Path("queues", "q"), nil, 404, notFound},
			{"outsider", "GET", v.Path("exchanges", "amq.direct"), nil, 404, notFound},
			{"outsider", "GET", v.Path("bindings"), nil, 404, notFound},
			{"outsider", "GET", v.Path("policies"), nil, 404, notFound},
			{"outsider", "GET", v.Path("operator-policies"), nil, 404, notFound},
			{"outsider", "PUT", path, policy(tooLong, limit), 404, notFound},
			{"outsider", "DELETE", path, nil, 404, notFound},
			{"outsider", "GET", v.Path("consumers"), nil, 200, "[]"},
			{"outsider", "GET", v.Path("vhosts", "channels"), nil, 404, notFound},
			{"viewer", "GET", v.Path("policies"), nil, 404, notFound},
			{"viewer", "PUT", path, policy(tooLong, limit), 401, noTag},
			{"operator", "GET", "queues/missing", nil, 404, `{"error":"Object Not Found","reason":"Not Found"}`},
			{"nobody", "GET", v.Path("queues"), nil, 401, `{"error":"not_authorized","reason":"Not_Authorized"}`},
		} {
			status, answer := ask(t, v, c.user, c.method, c.path, c.body)
			if status != c.status || answer != c.answer {
				t.Errorf("%s %s as %s: got %d %s, want %d %s", c.method, c.path, c.user, status, answer, c.status, c.answer)
			}
		}
	})

	t.Run("applies a policy that an older broker stored", func(t *testing.T) {
		v := b.NewVhost(t)
		v.Declare("q", nil)
		v.StoreOldPolicy("old", policy(tooLong, map[string]any{"ha-mode": "all", "max-length": 1}))

		var stored struct {
			Pattern    string
			Definition map[string]any
		}
		v.Do(http.MethodGet, v.Path("policies", "old"), nil, &stored)
		if stored.Pattern != tooLong || stored.Definition["ha-mode"] != "all" {
			t.Errorf("the broker shows %+v", stored)
		}
		v.Publish("q", "dropped", "kept")
		queue, err := v.Inspect("q")
		must(t, err)
		if queue.Messages != 1 {
			t.Errorf("a queue with max-length 1 holds %d messages", queue.Messages)
		}
	})

	t.Run("allows 10 consumers on a channel", func(t *testing.T) {
		v := b.NewVhost(t)
		v.Declare("q", nil)
		channel := v.Channel()
		for range 10 {
			_, err := channel.Consume("q", "", false, false, false, false, nil)
			must(t, err)
		}
		_, err := channel.Consume("q", "", false, false, false, false, nil)
		if refusal, ok := errors.AsType[*amqp.Error](err); !ok || refusal.Code != amqp.NotAllowed {
			t.Errorf("the eleventh consumer got %v", err)
		}
	})
}
