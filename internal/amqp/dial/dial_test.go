package dial_test

import (
	"context"
	"errors"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"workqueue.dev/operator/internal/amqp/dial"
	"workqueue.dev/operator/internal/contract"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestABadLoginIsRefusedUndialledAndUnquoted(t *testing.T) {
	// An address is resolved before Control is called, so these hosts are all numbers.
	o := dial.Options{Dialer: &net.Dialer{Control: func(_, _ string, _ syscall.RawConn) error { return errors.New("dialled") }}}
	for _, login := range []contract.Login{
		{},
		{URL: "http://user:4242@127.0.0.1"},
		{URL: "amqp://user:4242@127.0.0.1\n"},
		{URL: "amqp://user:4242%zz@127.0.0.1"},
		{URL: "amqp://user:4242@127.0.0.1?heartbeat=often"},
		{URL: "amqp://127.0.0.1:4242#x@127.0.0.1"},
		{URL: "amqp://127.0.0.1:4242/x@127.0.0.1"},
		{URL: "amqp://127.0.0.1:4242?x@127.0.0.1"},
		{URL: "amqps://user:4242@127.0.0.1", CA: "not PEM"},
	} {
		if _, err := dial.AMQP(t.Context(), login, o); !errors.Is(err, dial.ErrInvalid) || strings.Contains(err.Error(), "4242") {
			t.Errorf("%q gave %v", login.URL, err)
		}
	}
}

func TestAServerThatNeverAnswersIsGivenUpOn(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	for _, scheme := range []string{"amqp", "amqps"} {
		url := scheme + "://" + silent.Addr().String()
		if _, err := dial.AMQP(t.Context(), contract.Login{URL: url + "?connection_timeout=50"}, dial.Options{}); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s with a timeout gave %v", scheme, err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(50*time.Millisecond, cancel)
		if _, err := dial.AMQP(ctx, contract.Login{URL: url}, dial.Options{}); !errors.Is(err, context.Canceled) {
			t.Errorf("%s with a cancelled context gave %v", scheme, err)
		}
	}
}
