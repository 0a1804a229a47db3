//go:build integration

package plugin

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/yaml"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/test/await"
	"workqueue.dev/operator/test/broker"
)

const (
	timeout = time.Minute
	// password must be in no output.
	password = "hunter2"
)

var (
	server     = &envtest.Environment{CRDDirectoryPaths: []string{"../../../config/crd/bases"}, ErrorIfCRDPathMissing: true}
	api        client.Client
	kubeconfig string
	rabbit     *broker.Broker
)

func TestMain(m *testing.M) {
	ctrllog.SetLogger(zap.New())
	config, err := server.Start()
	defer server.Stop() //nolint:errcheck // the tests are over
	check(err)
	config.QPS = -1
	check(v1alpha1.AddToScheme(scheme.Scheme))
	api = must(client.New(config, client.Options{FieldValidation: metav1.FieldValidationStrict}))
	dir := must(os.MkdirTemp("", "plugin"))
	defer os.RemoveAll(dir)
	kubeconfig = filepath.Join(dir, "kubeconfig")
	check(os.WriteFile(kubeconfig, server.KubeConfig, 0o600))
	rabbit = must(broker.Launch(broker.Options{Strict: true, TLS: true, Config: "max_message_size = 1048576"}))
	defer rabbit.Close()
	m.Run()
}

// A user works in a namespace of their own.
type user struct {
	*testing.T
	namespace string
}

func newUser(t *testing.T) user {
	t.Parallel()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	u := user{T: t}
	u.ok(api.Create(t.Context(), namespace))
	u.namespace = namespace.Name
	return u
}

func (u user) ok(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u user) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: u.namespace, Name: name}
}

// create makes a WorkQueue whose broker is in the Secret "broker".
func (u user) create(name, spec string) *v1alpha1.WorkQueue {
	u.Helper()
	wq := &v1alpha1.WorkQueue{ObjectMeta: u.meta(name)}
	wq.Labels = map[string]string{"of": u.namespace, "name": name}
	u.ok(yaml.UnmarshalStrict([]byte(spec), &wq.Spec))
	wq.Spec.Broker.SecretRef.Name = "broker"
	u.ok(api.Create(u.Context(), wq))
	return wq
}

func (u user) get(name string) *v1alpha1.WorkQueue {
	u.Helper()
	wq := &v1alpha1.WorkQueue{}
	u.ok(api.Get(u.Context(), client.ObjectKey{Namespace: u.namespace, Name: name}, wq))
	return wq
}

// report writes to the status, for a state that the operator cannot be held in.
func (u user) report(name, status string, args ...any) {
	u.Helper()
	patch, err := yaml.YAMLToJSON(fmt.Appendf(nil, "status: {"+status+"}", args...))
	u.ok(err)
	u.ok(api.Status().Patch(u.Context(), &v1alpha1.WorkQueue{ObjectMeta: u.meta(name)}, client.RawPatch(types.MergePatchType, patch)))
}

func condition(kind string, status metav1.ConditionStatus, reason v1alpha1.Reason, message string) string {
	return fmt.Sprintf("{type: %s, status: %q, reason: %s, message: %q, lastTransitionTime: '2020-01-01T00:00:00Z'}", kind, status, reason, message)
}

func (u user) secret(data map[string]string) {
	u.Helper()
	u.ok(api.Create(u.Context(), &corev1.Secret{ObjectMeta: u.meta("broker"), StringData: data}))
}

// deadEnd is an address that hangs up on every caller, as a port-forward to nowhere does.
func (u user) deadEnd() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	u.ok(err)
	u.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.(*net.TCPConn).SetLinger(0)
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// A command is the plugin, running.
type command struct {
	t              *testing.T
	stdout, stderr output
	interrupt      context.CancelFunc
	code           chan int
}

func (u user) start(stdin io.Reader, args ...string) *command {
	ctx, cancel := context.WithTimeout(u.Context(), timeout)
	c := &command{t: u.T, interrupt: cancel, code: make(chan int, 1)}
	args = append([]string{args[0], "--kubeconfig", kubeconfig, "-n", u.namespace}, args[1:]...)
	go func() {
		c.code <- Run(ctx, args, genericiooptions.IOStreams{In: stdin, Out: &c.stdout, ErrOut: &c.stderr})
	}()
	return c
}

func (u user) run(line string) *command { return u.start(nil, strings.Split(line, " ")...) }

var spaces = regexp.MustCompile(` +`)

// shows looks for the parts in their order, whatever the width of the columns.
func (c *command) shows(parts ...string) error {
	all := c.stdout.String() + c.stderr.String()
	rest := spaces.ReplaceAllString(all, " ")
	var found bool
	for _, part := range parts {
		if _, rest, found = strings.Cut(rest, part); !found {
			return fmt.Errorf("want %q in:\n%s", part, all)
		}
	}
	return nil
}

func (c *command) awaits(parts ...string) {
	c.t.Helper()
	await.Until(c.t, timeout, func() error { return c.shows(parts...) })
}

// ends also checks what holds for any command: it prints no password and no control code.
func (c *command) ends(code int, parts ...string) (stdout string) {
	c.t.Helper()
	got := <-c.code
	all := c.stdout.String() + c.stderr.String()
	if err := c.shows(parts...); err != nil {
		c.t.Error(err)
	} else if got != code {
		c.t.Errorf("want exit code %d, got %d:\n%s", code, got, all)
	}
	acts := func(r rune) bool { return r != '\n' && unicode.In(r, unicode.Cc, unicode.Cf) }
	if strings.Contains(all, password) || !utf8.ValidString(all) || strings.ContainsFunc(all, acts) {
		c.t.Errorf("a password or a control code in %q", all)
	}
	return c.stdout.String()
}
