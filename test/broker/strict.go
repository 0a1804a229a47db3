package broker

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// strictConfig is the part of Options.Strict that the broker can enforce by itself: the consumer
// limit of Amazon MQ, and the policy key that RabbitMQ 4.3 refuses.
const strictConfig = `consumer_max_per_channel = 10
deprecated_features.permit.queue_master_locator = false
`

const (
	// maxPatternBytes is the longest policy pattern that RabbitMQ accepts from 4.2.8 and 4.3.2.
	maxPatternBytes = 1024
	// malformedPattern is sent to the broker in place of a pattern that is too long. The broker then
	// checks the credentials, stores nothing and frames its answer as it does for any bad pattern.
	malformedPattern = "("
	patternTooLong   = "pattern must not exceed 1024 bytes"

	// These are the reasons of a 401 for a user who has no permissions in a vhost. The second is also
	// given to one who lacks the tag policymaker.
	noAccessToVhost  = "User not authorised to access virtual host"
	noAccessToObject = "User not authorised to access object"
	notFoundBody     = `{"error":"not_found","reason":"Not Found"}`
)

// malformedPatternReason matches the broker's complaint about malformedPattern, inside a JSON string.
var malformedPatternReason = regexp.MustCompile(`pattern should be regular expression but is invalid: \{[^}]*\}`)

// A strictProxy stands in front of the management API of RabbitMQ 4.2.5, and refuses and answers as
// 4.3.5 does.
type strictProxy struct {
	target    *url.URL
	transport *http.Transport
	server    *http.Server
}

// startStrictProxy serves the broker's public management ports.
func (b *Broker) startStrictProxy() (*strictProxy, error) {
	proxy := &strictProxy{
		target:    &url.URL{Scheme: "http", Host: b.hostPort(b.ownManagementPort)},
		transport: &http.Transport{DisableCompression: true},
	}
	proxy.server = &http.Server{
		Handler:  proxy,
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}
	listeners, err := b.listenForManagement()
	if err != nil {
		return nil, err
	}
	for _, listener := range listeners {
		go func() { _ = proxy.server.Serve(listener) }() // It ends when the proxy is closed.
	}
	return proxy, nil
}

func (b *Broker) listenForManagement() ([]net.Listener, error) {
	plain, err := net.Listen("tcp", b.hostPort(b.ManagementPort))
	if err != nil {
		return nil, err
	}
	if b.PKI == nil {
		return []net.Listener{plain}, nil
	}
	certificate, err := tls.X509KeyPair([]byte(b.PKI.ServerCert), []byte(b.PKI.ServerKey))
	if err != nil {
		_ = plain.Close()
		return nil, err
	}
	secure, err := tls.Listen("tcp", b.hostPort(b.ManagementTLSPort), &tls.Config{Certificates: []tls.Certificate{certificate}})
	if err != nil {
		_ = plain.Close()
		return nil, err
	}
	return []net.Listener{plain, secure}, nil
}

func (p *strictProxy) close() {
	_ = p.server.Close()
	p.transport.CloseIdleConnections()
}

func (p *strictProxy) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	hadLongPattern, err := spoilLongPatterns(request)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	forwarder := httputil.ReverseProxy{
		Transport: p.transport,
		ErrorLog:  p.server.ErrorLog,
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(p.target) },
		ModifyResponse: func(response *http.Response) error {
			switch {
			case response.StatusCode == http.StatusUnauthorized:
				return p.hideForbiddenVhost(response)
			case response.StatusCode == http.StatusBadRequest && hadLongPattern:
				return blamePatternLength(response)
			}
			return nil
		},
		// A broker that goes away breaks the connection. It does not answer 502.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
	forwarder.ServeHTTP(w, request)
}

// spoilLongPatterns replaces each pattern that is too long, in a policy or in imported definitions,
// with malformedPattern.
func spoilLongPatterns(request *http.Request) (found bool, err error) {
	isPolicy := request.Method == http.MethodPut && hasKind(request, "policies", "operator-policies")
	isImport := request.Method == http.MethodPost && hasKind(request, "definitions")
	if !isPolicy && !isImport {
		return false, nil
	}
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return false, err
	}
	var document map[string]any
	_ = json.Unmarshal(body, &document) // The broker refuses what is not JSON.
	policies := []any{document}
	if isImport {
		policies, _ = document["policies"].([]any)
	}
	for _, entry := range policies {
		policy, _ := entry.(map[string]any)
		if pattern, _ := policy["pattern"].(string); len(pattern) > maxPatternBytes {
			policy["pattern"] = malformedPattern
			found = true
		}
	}
	if found {
		body, err = json.Marshal(document)
	}
	request.Body = io.NopCloser(bytes.NewReader(body))
	request.ContentLength = int64(len(body))
	return found, err
}

func blamePatternLength(response *http.Response) error {
	body, err := takeBody(response)
	setBody(response, malformedPatternReason.ReplaceAll(body, []byte(patternTooLong)))
	return err
}

// hideForbiddenVhost turns the 401 for a user who has no permissions in a vhost into the 404 that
// RabbitMQ gives from 4.2.9 and 4.3.3.
func (p *strictProxy) hideForbiddenVhost(response *http.Response) error {
	body, err := takeBody(response)
	if err != nil {
		return err
	}
	var refusal struct{ Reason string }
	_ = json.Unmarshal(body, &refusal) // A request without credentials gets no body.
	hidden := refusal.Reason == noAccessToVhost
	if refusal.Reason == noAccessToObject && hasKind(response.Request, "policies", "operator-policies", "parameters") {
		hidden, err = p.isPolicymaker(response.Request)
	}
	if hidden {
		response.StatusCode = http.StatusNotFound
		body = []byte(notFoundBody)
	}
	setBody(response, body)
	return err
}

// isPolicymaker asks the broker about the user who sent a request.
func (p *strictProxy) isPolicymaker(refused *http.Request) (bool, error) {
	request, err := http.NewRequestWithContext(refused.Context(), http.MethodGet, p.target.String()+"/api/whoami", nil)
	if err != nil {
		return false, err
	}
	request.Header.Set("Authorization", refused.Header.Get("Authorization"))
	response, err := p.transport.RoundTrip(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	var user struct{ Tags []string }
	err = json.NewDecoder(response.Body).Decode(&user)
	return slices.Contains(user.Tags, "policymaker"), err
}

// hasKind tells whether the part of the request's path that follows /api/ is one of the kinds.
func hasKind(request *http.Request, kinds ...string) bool {
	kind, _, _ := strings.Cut(strings.TrimPrefix(request.URL.Path, "/api/"), "/")
	return slices.Contains(kinds, kind)
}

func takeBody(response *http.Response) ([]byte, error) {
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

func setBody(response *http.Response, body []byte) {
	response.Body = io.NopCloser(bytes.NewReader(body))
	response.ContentLength = int64(len(body))
	response.Header.Set("Content-Length", strconv.Itoa(len(body)))
}
