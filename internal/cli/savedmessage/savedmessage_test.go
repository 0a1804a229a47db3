package savedmessage

import (
	"encoding/json"
	"maps"
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/broker/failure"
)

func TestASavedMessageKeepsWhatABrokerTestCannotSend(t *testing.T) {
	m := client.Message{Priority: new(uint8(0)), Expiration: "5", UserID: "other", Body: []byte{}, Headers: amqp.Table{"inf": math.Inf(-1), "deep": codec.Value("A\x00\x00\x00\x00")}}
	line, err := json.Marshal(NewLine("q", failure.Read(&client.Delivery{Message: m, RoutingKey: "key"})))
	if err != nil {
		t.Fatal(err)
	}
	got, _, err := Parse(line, "guest")
	m.UserID = ""
	maps.Copy(m.Headers, amqp.Table{"x-workqueue-user-id": "other", "x-workqueue-attempt": int32(1), "x-workqueue-exchange": "", "x-workqueue-routing-key": "key"})
	if diff := cmp.Diff(m, got); err != nil || diff != "" {
		t.Errorf("error: %v; (-want +got):\n%s", err, diff)
	}
}

func TestADamagedSavedLineIsNamed(t *testing.T) {
	for rest, want := range map[string]string{
		`1,"body":"a","headers":{"n":5}}`:          `header "n": a number needs its type`,
		`1,"body":"a","headers":{"n":"int8:300"}}`: `header "n"`,
		`1,"bdoy":"a"}`:                            `unknown field "bdoy"`,
		`1}`:                                       "either body or bodyBase64",
		`1,"body":"a"}{}`:                          "more after it",
		"1,\"body\":\"\xe9\"}":                     "not UTF-8",
		`2,"body":"a"}`:                            "this plugin reads 1",
	} {
		if _, _, err := Parse([]byte(`{"workqueue.dev/saved":`+rest), ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", rest, err, want)
		}
	}
}
