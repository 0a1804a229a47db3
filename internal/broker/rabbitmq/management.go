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

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/problem"
)

const (
	// A listing of 10,000 queues has about 2 MB.
	maxAnswerBytes = 16 << 20
	maxRows        = 100_000
	readLimit      = 8 * time.Second
	// The broker matches every queue against every policy before it answers a policy write.
	writeLimit = 2 * time.Minute
)

func (c *Client) vhostPath(kind string) string { return kind + "/" + url.PathEscape(c.Endpoint.Vhost) }

// call sends one request to a path below /api/, and hands a successful answer to read, if there is one.
func (c *Client) call(ctx context.Context, method, path string, body []byte, read func(*json.Decoder) error) error {
	limit := writeLimit
	if method == http.MethodGet {
		limit = readLimit
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, c.Endpoint.ManagementURL+"/api/"+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.SetBasicAuth(c.Endpoint.managementUser, c.Endpoint.managementPassword)
	req.Header.Set("Content-Type", "application/json")
	resp, err := c.http.Do(req)
	if err != nil {
		return c.explainManagement(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		return c.Endpoint.refusalError(resp, path)
	}
	answer := io.LimitReader(resp.Body, maxAnswerBytes)
	if read != nil {
		decoder := json.NewDecoder(answer)
		decoder.UseNumber()
		err = read(decoder)
	}
	if err == nil {
		_, err = io.Copy(io.Discard, answer) // so that the connection is used again
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return c.explainManagement(ctx.Err())
	}
	return problem.New(v1alpha1.ReasonManagementUnreachable,
		"The answer from %s is not RabbitMQ's, or has more than %d MB or %d rows. Check the Secret's managementUri.",
		c.Endpoint.ManagementURL, maxAnswerBytes>>20, maxRows)
}

// get reads one object.
func get[T any](ctx context.Context, c *Client, path string) (object T, err error) {
	err = c.call(ctx, http.MethodGet, path, nil, func(decoder *json.Decoder) error { return decoder.Decode(&object) })
	return object, err
}

// list reads a whole listing a row at a time. It asks for no page, so no row can slip between two.
func list[Row any](ctx context.Context, c *Client, path string) ([]Row, error) {
	var rows []Row
	err := c.call(ctx, http.MethodGet, path, nil, func(decoder *json.Decoder) error {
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

func (c *Client) explainManagement(err error) problem.Problem {
	return explainTransport(err, v1alpha1.ReasonManagementUnreachable, "The management API at "+c.Endpoint.ManagementURL, "managementUri")
}

// object reads a JSON object that the broker writes as [] or "" while it has nothing to say.
type object[T any] struct{ value T }

func (o *object[T]) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("{")) {
		return nil
	}
	return json.Unmarshal(data, &o.value)
}
