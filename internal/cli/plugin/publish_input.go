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
	"workqueue.dev/operator/internal/cli/savedmessage"
)

// maxLineBytes has room for the largest body in base64.
const maxLineBytes = 2 * client.MaxBody

// An inputMessage is one message to publish.
type inputMessage struct {
	client.Message
	// failedIn is the work queue that a saved message came from, and "" for any other message.
	failedIn string
}

// A publishInput is the messages to publish: the arguments, or else the lines of standard input.
type publishInput struct {
	// contentType is for the messages that are not saved ones.
	contentType string
	// user is the broker's user who publishes.
	user string

	messages chan inputMessage
	// err is why the input ended. It may be read once messages is closed.
	err error
}

// start reads standard input in the background, so that the lines of a slow pipe go out as they come.
func (in *publishInput) start(ctx context.Context, args []string, stdin io.Reader) {
	fromStdin := len(args) == 0 || len(args) == 1 && args[0] == "-"
	if fromStdin {
		in.messages = make(chan inputMessage, publishBatch)
		go func() {
			defer close(in.messages)
			in.err = in.readLines(ctx, stdin)
		}()
		return
	}
	in.messages = make(chan inputMessage, len(args))
	for _, arg := range args {
		in.messages <- in.plainMessage([]byte(arg))
	}
	close(in.messages)
}

func (in *publishInput) plainMessage(body []byte) inputMessage {
	return inputMessage{Message: client.Message{DeliveryMode: amqp.Persistent, ContentType: in.contentType, Body: body}}
}

// readLines takes either plain bodies or saved messages. After one saved message every line has to be
// one, so that a damaged line is never sent as a body.
func (in *publishInput) readLines(ctx context.Context, stdin io.Reader) error {
	lines := bufio.NewScanner(transform.NewReader(stdin, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLineBytes)
	lines.Split(scanLongLines())
	sawSaved := false
	sawPlain := false
	for number := 1; lines.Scan(); number++ {
		line := lines.Bytes()
		sawSaved = sawSaved || savedmessage.Detect(line)

		var message inputMessage
		switch {
		case len(line) == 0:
			continue
		case !sawSaved:
			sawPlain = true
			message = in.plainMessage(bytes.Clone(line))
		case len(bytes.TrimSpace(line)) == 0:
			continue
		case sawPlain:
			return fmt.Errorf("line %d is from purge --save, but those before it are not, and were sent as they are. "+
				"Give only saved messages, one to a line", number)
		default:
			saved, failedIn, err := savedmessage.Parse(line, in.user)
			if err != nil {
				return fmt.Errorf("line %d is not a whole message as purge saves it, one to a line: %w", number, err)
			}
			message = inputMessage{Message: saved, failedIn: failedIn}
		}

		select {
		case in.messages <- message:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return lines.Err()
}

// scanLongLines splits as bufio.ScanLines does, but searches each byte only once. That function starts
// again from the beginning of the line after every read, which takes quadratic time on a long line.
func scanLongLines() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (advance int, line []byte, err error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	}
}

// nextBatch waits for one message, and adds those that are there already. It returns none at the end.
func (in *publishInput) nextBatch(ctx context.Context) ([]inputMessage, error) {
	var batch []inputMessage
	select {
	case message, open := <-in.messages:
		if !open {
			return nil, in.err
		}
		batch = append(batch, message)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for len(batch) < publishBatch && len(in.messages) > 0 {
		batch = append(batch, <-in.messages)
	}
	return batch, nil
}
