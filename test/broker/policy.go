package broker

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
)

// storePolicyScript writes a policy to the broker's database and applies it to the queues, which is
// what the broker does once it has validated one. Its argument is the policy, as JSON in base64.
const storePolicyScript = `
	#{<<"vhost">> := Vhost, <<"name">> := Name, <<"policy">> := Policy} = rabbit_json:decode(base64:decode("%s")),
	Defaults = #{<<"priority">> => 0, <<"apply-to">> => <<"all">>},
	Fields = maps:with([<<"pattern">>, <<"definition">>, <<"priority">>, <<"apply-to">>], maps:merge(Defaults, Policy)),
	Term = maps:to_list(maps:update_with(<<"definition">>, fun maps:to_list/1, Fields)),
	rabbit_db_rtparams:set(Vhost, <<"policy">>, Name, Term),
	rabbit_policy:notify(Vhost, <<"policy">>, Name, Term, <<"guest">>).`

// StoreOldPolicy stores a policy without validating it, as if an older RabbitMQ had accepted it before
// an upgrade. It may have a pattern of any length, and keys such as ha-mode. The policy is marshalled
// to the JSON that the management API takes. This runs rabbitmqctl, which takes about a second.
func (v *Vhost) StoreOldPolicy(name string, policy any) {
	v.t.Helper()
	argument, err := json.Marshal(map[string]any{"vhost": v.Name, "name": name, "policy": policy})
	v.must(err)
	v.must(v.Broker.Ctl("eval", fmt.Sprintf(storePolicyScript, base64.StdEncoding.EncodeToString(argument))))
}
