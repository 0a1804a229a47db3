package plugin

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"workqueue.dev/operator/internal/amqp/client"
)

// A feed is the messages to publish. Its error is set once they are closed.
type feed struct {
	// contentType is for plain lines, and user is the login that publishes.
	contentType, user string

	messages chan client.Message
	err      error
}

// start reads beside the publishing, so that a slow pipe's lines go out as they come.
func (f *feed) start(ctx context.Context, args []string, in io.Reader) {
	f.messages = make(chan client.Message, max(publishBatch, len(args)))
	if len(args) > 1 || len(args) == 1 && args[0] != "-" {
		for _, arg := range args {
			f.messages <- f.plain([]byte(arg))
		}
		close(f.messages)
		return
	}
	go func() {
		defer close(f.messages)
		f.err = f.read(ctx, in)
	}()
}

func (f *feed) plain(body []byte) client.Message {
	return client.Message{DeliveryMode: amqp.Persistent, ContentType: f.contentType, Body: body}
}

// read takes all lines for saved messages if the first is one, so that a damaged one is never sent as a body.
func (f *feed) read(ctx context.Context, in io.Reader) error {
	lines := bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, 2*client.MaxBody)
	var saved, plain bool
	for number := 1; lines.Scan(); number++ {
		line := lines.Bytes()
		var message client.Message
		var err error
		switch saved = saved || isSaved(line); {
		case len(line) == 0 || saved && len(bytes.TrimSpace(line)) == 0:
			continue
		case saved && plain:
			return fmt.Errorf("line %d is from purge --save, but those before it are not, and were sent as they are. Give only saved messages, one to a line", number)
		case saved:
			if message, err = readSaved(line, f.user); err != nil {
				return fmt.Errorf("line %d is not a whole message as purge saves it, one to a line: %w", number, err)
			}
		default:
			message, plain = f.plain(bytes.Clone(line)), true
		}
		select {
		case f.messages <- message:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return lines.Err()
}

// next waits for one message, and adds those that are there already. It gives none at the end.
func (f *feed) next(ctx context.Context) (batch []client.Message, err error) {
	select {
	case message, open := <-f.messages:
		if !open {
			return nil, f.err
		}
		batch = append(batch, message)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for len(batch) < publishBatch && len(f.messages) > 0 {
		batch = append(batch, <-f.messages)
	}
	return batch, nil
}
