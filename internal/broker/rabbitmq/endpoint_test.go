package rabbitmq_test

import (
	"fmt"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/test/broker"
)

func newPKI(t *testing.T) *broker.PKI {
	pki, err := broker.NewPKI("127.0.0.1")
	must(t, err)
	return pki
}

func TestBothSecretShapesGiveOneSpelling(t *testing.T) {
	const plain, secure = "http://mq:15672", "https://mq:15671"
	keys := func(more ...string) rabbitmq.SecretData {
		return secret(append([]string{"host", "mq", "username", "u", "password", "p"}, more...)...)
	}
	ca := newPKI(t).CA
	for name, c := range map[string]struct {
		data                   rabbitmq.SecretData
		vhost, url, management string
	}{
		"uri":               {secret("uri", "amqp://u:p@mq"), "", "amqp://u:p@mq:5672/%2F", plain},
		"made with echo":    {secret("uri", "amqp://u:p@mq:5673/v\r\n"), "", "amqp://u:p@mq:5673/v", plain},
		"capitals":          {secret("uri", "AMQP://U:P@MQ/V"), "", "amqp://U:P@mq:5672/V", plain},
		"trailing slash":    {secret("uri", "amqp://u:p@mq/"), "", "amqp://u:p@mq:5672/%2F", plain},
		"escaped root":      {secret("uri", "amqp://u:p@mq/%2f"), "", "amqp://u:p@mq:5672/%2F", plain},
		"Celery's root":     {secret("uri", "amqp://u:p@mq//"), "", "amqp://u:p@mq:5672/%2F", plain},
		"bare slash":        {secret("uri", "amqp://u:p@mq/team/a"), "", "amqp://u:p@mq:5672/team%2Fa", plain},
		"spec's vhost":      {secret("uri", "amqp://u:p@mq/v"), "team/a b?#", "amqp://u:p@mq:5672/team%2Fa%20b%3F%23", plain},
		"spec's root":       {secret("uri", "amqp://u:p@mq/v"), "/", "amqp://u:p@mq:5672/%2F", plain},
		"no login":          {secret("uri", "amqp://mq"), "", "amqp://guest:guest@mq:5672/%2F", plain},
		"pasted password":   {secret("uri", "amqp://u:a#b@c:d%@mq"), "", "amqp://u:a%23b%40c%3Ad%25@mq:5672/%2F", plain},
		"escaped password":  {secret("uri", "amqp://u:a%23%2Fb@mq"), "", "amqp://u:a%23%2Fb@mq:5672/%2F", plain},
		"parameters":        {secret("uri", "amqps://u:p@mq?heartbeat=5"), "", "amqps://u:p@mq:5671/%2F?heartbeat=5", secure},
		"IPv6":              {secret("uri", "amqp://u:p@[2001:db8::1]/v"), "", "amqp://u:p@[2001:db8::1]:5672/v", "http://[2001:db8::1]:15672"},
		"keys":              {keys(), "", "amqp://u:p@mq:5672/%2F", plain},
		"keys with echo":    {secret("host", "mq\n", "port", "5673\n", "username", "u\n", "password", "#/% \n"), "", "amqp://u:%23%2F%25%20@mq:5673/%2F", plain},
		"keys over the uri": {keys("uri", "amqp://x:y@other:1/v", "port", "2"), "", "amqp://u:p@mq:2/v", plain},
		"IPv6 key":          {keys("host", "[2001:db8::1]"), "", "amqp://u:p@[2001:db8::1]:5672/%2F", "http://[2001:db8::1]:15672"},
		"TLS by port":       {keys("port", "5671"), "", "amqps://u:p@mq:5671/%2F", secure},
		"TLS by CA":         {keys("ca.crt", ca), "", "amqps://u:p@mq:5671/%2F", secure},
		"CA and plain port": {keys("ca.crt", ca, "port", "5672"), "", "amqp://u:p@mq:5672/%2F", plain},
		"path prefix":       {keys("managementUri", "https://x:y@ui/mq/\n"), "", "amqp://u:p@mq:5672/%2F", "https://ui/mq"},
		"the API's path":    {keys("managementUri", "http://ui:1/api/"), "", "amqp://u:p@mq:5672/%2F", "http://ui:1"},
		"from a browser":    {keys("managementUri", "http://ui:1/#/"), "", "amqp://u:p@mq:5672/%2F", "http://ui:1"},
	} {
		e, err := rabbitmq.ParseSecret(c.data, c.vhost)
		if err != nil || e.Login.URL != c.url || e.ManagementURL != c.management {
			t.Errorf("%s: got %s and %s, want %s and %s; error: %v", name, e.Login.URL, e.ManagementURL, c.url, c.management, err)
			continue
		}
		if uri, err := amqp.ParseURI(e.Login.URL); err != nil || uri.Vhost != e.Vhost || uri.Username != e.Username {
			t.Errorf("%s: a client reads %+v, not vhost %q and user %q; error: %v", name, uri, e.Vhost, e.Username, err)
		}
	}
}

func TestABadSecretIsNamedWithoutItsPassword(t *testing.T) {
	const good = "amqp://u:hunter2@mq"
	for _, c := range []struct {
		data  rabbitmq.SecretData
		words string
	}{
		{secret(), "the key uri"},
		{secret("host", "mq", "password", "hunter2"), "username"},
		{secret("host", "mq", "username", "u", "pasword", "hunter2"), "password"},
		{secret("uri", "http://u:hunter2@mq"), "amqp[s]://"},
		{secret("uri", "u:hunter2@mq"), "amqp[s]://"},
		{secret("uri", "amqp:u:hunter2@mq", "host", "mq"), "amqp[s]://"},
		{secret("uri", `"`+good+`"`), "without quotes"},
		{secret("uri", good+"\n/v"), "one line"},
		{secret("uri", "amqp://u:12/hunter2@mq"), "percent-encoded"},
		{secret("uri", "amqp://u:12?hunter2@mq"), "percent-encoded"},
		{secret("uri", "amqp://u:hunter2"), "amqp[s]://"},
		{secret("uri", "amqp://u:hunter2@"), "host"},
		{secret("uri", good+":70000"), "port"},
		{secret("uri", good+"/"+strings.Repeat("v", 256)), "255 bytes"},
		{secret("uri", good+"?heartbeat=hunter2"), "numbers"},
		{secret("uri", good+"?cacertfile=ca.pem"), "local file"},
		{secret("uri", good+"?heartbeat=5&certfile=cert.pem"), "local file"},
		{secret("uri", good+"?KeyFile=key.pem"), "local file"},
		{secret("uri", good, "host", good), "bare name"},
		{secret("uri", good, "host", "mq:5672"), "bare name"},
		{secret("uri", good, "host", `"mq"`), "bare name"},
		{secret("uri", good, "port", "hunter2"), "port"},
		{secret("uri", good, "ca.crt", "hunter2"), "ca.crt"},
		{secret("uri", good, "tls.key", "hunter2"), "tls.crt"},
		{secret("uri", good, "managementUri", good), "managementUri"},
		{secret("uri", good, "managementUri", "http://ui?password=hunter2"), "managementUri"},
		{secret("uri", good, "managementUri", "http://ui/page?"), "managementUri"},
	} {
		_, err := rabbitmq.ParseSecret(c.data, "")
		if err == nil || !strings.Contains(err.Error(), c.words) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want an error with %q and no password", c.data, err, c.words)
		}
	}
}

func TestEndpointsWithOtherCredentialsDifferAndPrintAlike(t *testing.T) {
	pki, seen := newPKI(t), map[rabbitmq.Endpoint]bool{}
	for _, more := range [][]string{
		nil, {"username", "v"}, {"password", "other"}, {"ca.crt", pki.CA}, {"tls.crt", pki.ClientCert, "tls.key", pki.ClientKey},
		{"managementUri", "http://u:other@mq:15672"},
	} {
		e, err := rabbitmq.ParseSecret(secret(append([]string{"uri", "amqp://u:hunter2@mq"}, more...)...), "")
		must(t, err)
		if printed := fmt.Sprintf("%+v", e); seen[e] || printed != `vhost "/" at mq:5672` {
			t.Errorf("with %.20q: printed as %s; equal to an earlier one: %t", more, printed, seen[e])
		}
		seen[e] = true
	}
}

func TestWorkersInheritTheBrokersAddressButNotItsLogin(t *testing.T) {
	pki, otherCA := newPKI(t), newPKI(t).CA
	operator, err := rabbitmq.ParseSecret(secret("uri", "amqps://admin:hunter2@mq?auth_mechanism=external&server_name_indication=name",
		"ca.crt", pki.CA, "tls.crt", pki.ClientCert, "tls.key", pki.ClientKey), "team/a@b")
	must(t, err)
	const inherited = "amqps://w:p%23@mq:5671/team%2Fa@b?server_name_indication=name"
	for name, c := range map[string]struct {
		data rabbitmq.SecretData
		want contract.Login
	}{
		"a login only":       {secret("username", "w\n", "password", "p#\n"), contract.Login{URL: inherited, CA: pki.CA}},
		"a login and a CA":   {secret("username", "w", "password", "p#", "ca.crt", otherCA), contract.Login{URL: inherited, CA: otherCA}},
		"an address as well": {secret("uri", "amqp://w:p@near/ignored"), contract.Login{URL: "amqp://w:p@near:5672/team%2Fa@b"}},
		"no password":        {data: secret("username", "w")},
		"no user":            {data: secret("password", "p")},
	} {
		if got, err := rabbitmq.WorkerEndpoint(c.data, operator, ""); got.Login != c.want || (err == nil) != (c.want.URL != "") {
			t.Errorf("%s: got %.80q, want %.80q; error: %v", name, got.Login, c.want, err)
		}
	}
}
