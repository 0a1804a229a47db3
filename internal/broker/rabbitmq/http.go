package rabbitmq

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"workqueue.dev/operator/internal/amqp/dial"
)

const (
	// A listing of 10,000 queues has about 2 MB.
	maxAnswerBytes = 16 << 20
	maxRows        = 100_000
	maxHeaderBytes = 64 << 10

	readTimeout = 8 * time.Second
	// The broker matches every queue against every policy before it answers a policy write.
	writeTimeout = 2 * time.Minute
	idleTimeout  = 30 * time.Second
)

// A managementAPI sends HTTP requests for one endpoint, within limits of time and size.
type managementAPI struct {
	endpoint Endpoint
	http     *http.Client
}

func newManagementAPI(endpoint Endpoint, dialer dial.Dialer) *managementAPI {
	// ParseSecret has checked this.
	tlsConfig, _ := endpoint.Login.TLSConfig()
	transport := &http.Transport{
		DialContext:            dialer.DialContext,
		TLSClientConfig:        tlsConfig,
		TLSHandshakeTimeout:    connectTimeout,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxHeaderBytes,
		// Compressing a listing costs the broker more than sending it.
		DisableCompression: true,
	}
	return &managementAPI{
		endpoint: endpoint,
		http: &http.Client{
			Transport:     transport,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
}

// vhostPath is the path of the vhost's queues, policies or other resources.
func (a *managementAPI) vhostPath(resource string) string {
	return resource + "/" + url.PathEscape(a.endpoint.Vhost)
}

// objectPath is the path of one of them.
func (a *managementAPI) objectPath(resource, name string) string {
	return a.vhostPath(resource) + "/" + url.PathEscape(name)
}

// call sends one request to a path below /api/, and hands a successful answer to read, unless that is nil.
func (a *managementAPI) call(ctx context.Context, method, path string, body []byte, read func(*json.Decoder) error) error {
	timeout := writeTimeout
	if method == http.MethodGet {
		timeout = readTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, a.endpoint.ManagementURL+"/api/"+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.SetBasicAuth(a.endpoint.managementUser, a.endpoint.managementPassword)
	req.Header.Set("Content-Type", "application/json")
	resp, err := a.http.Do(req)
	if err != nil {
		return noAnswerError(a.endpoint, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		return httpRefusalError(a.endpoint, resp, path)
	}
	if err := readAnswer(resp.Body, read); err != nil {
		if ctx.Err() != nil {
			return noAnswerError(a.endpoint, ctx.Err())
		}
		return unreadableAnswerError(a.endpoint)
	}
	return nil
}

func readAnswer(body io.Reader, read func(*json.Decoder) error) error {
	answer := io.LimitReader(body, maxAnswerBytes)
	if read != nil {
		decoder := json.NewDecoder(answer)
		decoder.UseNumber()
		if err := read(decoder); err != nil {
			return err
		}
	}
	// The connection is used again only if the answer has been read to its end.
	_, err := io.Copy(io.Discard, answer)
	return err
}

// get reads one object.
func get[T any](ctx context.Context, api *managementAPI, path string) (T, error) {
	var object T
	err := api.call(ctx, http.MethodGet, path, nil, func(decoder *json.Decoder) error { return decoder.Decode(&object) })
	return object, err
}

// list reads a whole listing a row at a time. It asks for no page, so no row can slip between two.
func list[Row any](ctx context.Context, api *managementAPI, path string) ([]Row, error) {
	var rows []Row
	err := api.call(ctx, http.MethodGet, path, nil, func(decoder *json.Decoder) error {
		if open, err := decoder.Token(); err != nil || open != json.Delim('[') {
			return errors.New("not a list")
		}
		for len(rows) < maxRows && decoder.More() {
			var row Row
			if err := decoder.Decode(&row); err != nil {
				return err
			}
			rows = append(rows, row)
		}
		if end, err := decoder.Token(); err != nil || end != json.Delim(']') {
			return errors.New("the list does not end")
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return rows, nil
}

// An optionalObject is a JSON object that the broker writes as [] or "" while it has nothing to say.
type optionalObject[T any] struct {
	value T
}

func (o *optionalObject[T]) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("{")) {
		return nil
	}
	return json.Unmarshal(data, &o.value)
}
