package broker

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
)

// ManagementProxy gives the URL of a proxy for the management API, which ends with the test. It
// passes on each request that intercept does not answer itself.
func (v *Vhost) ManagementProxy(intercept func(http.ResponseWriter, *http.Request) (answered bool)) string {
	v.t.Helper()
	target, err := url.Parse(v.Broker.ManagementURL())
	v.must(err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !intercept(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	v.t.Cleanup(server.Close)
	return server.URL
}

// AddUser gives the content of a Secret for a new user, who has every permission on the vhost.
func (v *Vhost) AddUser(name, tags string) map[string][]byte {
	v.t.Helper()
	name = v.Name + "-" + name
	v.Do(http.MethodPut, "users/"+url.PathEscape(name), map[string]string{"password": "secret", "tags": tags}, nil)
	v.Do(http.MethodPut, v.Path("permissions", name), map[string]string{"configure": ".*", "write": ".*", "read": ".*"}, nil)
	return map[string][]byte{
		"uri": []byte(v.URL()), "managementUri": []byte(v.Broker.ManagementURL()), "username": []byte(name), "password": []byte("secret"),
	}
}
