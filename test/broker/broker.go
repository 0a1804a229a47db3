// Package broker runs a private, real RabbitMQ for tests, on free loopback ports.
package broker

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// The variables that name the folder with rabbitmq-server, for the current and the older line.
const (
	Current = "RABBITMQ_BIN"
	Older   = "RABBITMQ_OLDER_BIN"
)

// Options vary a broker. The zero value is the current line with its default settings.
type Options struct {
	// Line is Current or Older.
	Line string
	// Strict makes the broker refuse what newer and hosted brokers do. It allows 10 consumers on a
	// channel, and its management API answers as that of RabbitMQ 4.3.5. It is for the current line.
	Strict bool
	// Config is added to rabbitmq.conf.
	Config string
	// TLS adds AMQP and management listeners that use a new private CA.
	TLS bool
	// Host is the address to listen on, 127.0.0.1 if empty.
	Host string
	// Peer is a running broker whose cluster this one joins.
	Peer *Broker
}

// A Broker has the user guest, password guest, as its administrator.
type Broker struct {
	Host                       string
	Port, ManagementPort       int
	TLSPort, ManagementTLSPort int
	// PKI is set with Options.TLS.
	PKI *PKI

	bin, dir, node string
	env            []string
	epmdPort       int
	epmd, server   *exec.Cmd
	exited         chan struct{}

	strict bool
	// These are the management ports that the server itself listens on. A strict broker leaves the
	// exported ones to its proxy.
	ownManagementPort, ownManagementTLSPort int
	proxy                                   *strictProxy
}

// New starts a broker that ends with the test.
func New(t testing.TB, o Options) *Broker {
	t.Helper()
	b, err := Launch(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	return b
}

// Launch starts a broker for a TestMain, which must Close it.
func Launch(o Options) (*Broker, error) {
	line := cmp.Or(o.Line, Current)
	b := &Broker{Host: cmp.Or(o.Host, "127.0.0.1"), bin: os.Getenv(line), strict: o.Strict}
	if b.bin == "" {
		return nil, fmt.Errorf("%s must name the folder with rabbitmq-server; `make test` installs one and sets it", line)
	}
	var err error
	if b.dir, err = os.MkdirTemp("", "rabbitmq"); err != nil {
		return nil, err
	}
	if err = b.configure(o); err == nil {
		err = b.Start()
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func (b *Broker) configure(o Options) error {
	var distPort int
	if err := pickPorts(&b.Port, &b.ManagementPort, &b.TLSPort, &b.ManagementTLSPort, &b.epmdPort, &distPort); err != nil {
		return err
	}
	b.ownManagementPort = b.ManagementPort
	b.ownManagementTLSPort = b.ManagementTLSPort
	if o.Strict {
		if err := pickPorts(&b.ownManagementPort, &b.ownManagementTLSPort); err != nil {
			return err
		}
		o.Config = strictConfig + o.Config
	}
	b.node = fmt.Sprintf("rabbit%d@localhost", b.Port)
	config := fmt.Sprintf(`listeners.tcp.1 = %[1]s:%[2]d
management.tcp.ip = %[1]s
management.tcp.port = %[3]d
distribution.listener.interface = 127.0.0.1
loopback_users = none
%[4]s
`, b.Host, b.Port, b.ownManagementPort, o.Config)
	files := map[string]string{"enabled_plugins": "[rabbitmq_management,rabbitmq_auth_mechanism_ssl]."}
	if o.TLS {
		var err error
		if b.PKI, err = NewPKI(b.Host); err != nil {
			return err
		}
		files["ca.crt"], files["tls.crt"], files["tls.key"] = b.PKI.CA, b.PKI.ServerCert, b.PKI.ServerKey
		config += b.tlsConfig()
	}
	if o.Peer != nil {
		b.epmdPort = o.Peer.epmdPort
		config += fmt.Sprintf("cluster_formation.peer_discovery_backend = classic_config\n"+
			"cluster_formation.classic_config.nodes.1 = %s\ncluster_formation.classic_config.nodes.2 = %s\n", o.Peer.node, b.node)
	}
	files["rabbitmq.conf"] = config
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(b.dir, name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	b.env = append(os.Environ(), "PATH="+b.bin+":"+os.Getenv("PATH"), "HOME="+b.dir,
		"RABBITMQ_CONFIG_FILE="+b.dir+"/rabbitmq.conf", "RABBITMQ_ENABLED_PLUGINS_FILE="+b.dir+"/enabled_plugins",
		"RABBITMQ_MNESIA_BASE="+b.dir+"/data", "RABBITMQ_LOG_BASE="+b.dir+"/log", "RABBITMQ_NODENAME="+b.node,
		"RABBITMQ_DIST_PORT="+strconv.Itoa(distPort), "RABBITMQ_ERLANG_COOKIE=test",
		"ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT="+strconv.Itoa(b.epmdPort),
		// The start script then execs the Erlang VM, so that signals reach it.
		"RABBITMQ_ALLOW_INPUT=true", "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-noinput +sbwt none +sbwtdcpu none +sbwtdio none")
	if o.Peer != nil {
		return nil
	}
	// Left to itself the server starts a port mapper that outlives it.
	b.epmd = b.command("epmd")
	return b.epmd.Start()
}

func (b *Broker) tlsConfig() string {
	config := fmt.Sprintf(`listeners.ssl.1 = %[1]s:%[2]d
management.ssl.ip = %[1]s
management.ssl.port = %[3]d
ssl_options.verify = verify_peer
ssl_options.fail_if_no_peer_cert = false
ssl_cert_login_from = common_name
auth_mechanisms.1 = PLAIN
auth_mechanisms.2 = AMQPLAIN
auth_mechanisms.3 = EXTERNAL
`, b.Host, b.TLSPort, b.ownManagementTLSPort)
	for _, prefix := range []string{"ssl_options", "management.ssl"} {
		config += fmt.Sprintf("%[1]s.cacertfile = %[2]s/ca.crt\n%[1]s.certfile = %[2]s/tls.crt\n%[1]s.keyfile = %[2]s/tls.key\n", prefix, b.dir)
	}
	return config
}

func (b *Broker) command(program string, args ...string) *exec.Cmd {
	// By the PATH, which starts with b.bin: RabbitMQ's generic build has no epmd of its own.
	cmd := exec.Command("env", append([]string{program}, args...)...)
	cmd.Env, cmd.Dir = b.env, b.dir
	return cmd
}

// Start runs a broker that was stopped or killed, with the data that it had.
func (b *Broker) Start() error {
	if b.strict && b.proxy == nil {
		proxy, err := b.startStrictProxy()
		if err != nil {
			return err
		}
		b.proxy = proxy
	}
	var output strings.Builder
	server, exited := b.command("rabbitmq-server"), make(chan struct{})
	server.Stdout, server.Stderr, server.WaitDelay = &output, &output, time.Second
	if err := server.Start(); err != nil {
		return err
	}
	b.server, b.exited = server, exited
	go func() {
		_ = server.Wait() // a broker ends by a signal
		close(exited)
	}()
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	for !b.serving() {
		select {
		case <-exited:
			return fmt.Errorf("rabbitmq-server ended:\n%s", &output)
		case <-ctx.Done():
			b.Kill()
			return fmt.Errorf("rabbitmq-server did not start in time:\n%s", &output)
		case <-time.After(200 * time.Millisecond):
		}
	}
	return nil
}

func (b *Broker) serving() bool {
	conn, err := net.Dial("tcp", b.Address())
	return err == nil && conn.Close() == nil && b.Request(http.MethodGet, "whoami", nil, nil) == nil
}

// Stop shuts the broker down in good order.
func (b *Broker) Stop() { b.end(syscall.SIGTERM) }

// Kill ends the broker as a crash would.
func (b *Broker) Kill() { b.end(syscall.SIGKILL) }

func (b *Broker) end(signal syscall.Signal) {
	if b.server != nil {
		_ = b.Signal(signal) // it may have ended already
		<-b.exited
	}
	// The management port of a broker that is down refuses connections.
	if b.proxy != nil {
		b.proxy.close()
		b.proxy = nil
	}
}

// Signal sends the broker a signal. SIGSTOP makes it hang, and SIGCONT ends that.
func (b *Broker) Signal(signal syscall.Signal) error { return b.server.Process.Signal(signal) }

// PID is the Erlang VM's process.
func (b *Broker) PID() int { return b.server.Process.Pid }

// Wipe removes the data of a broker that is not running.
func (b *Broker) Wipe() error { return os.RemoveAll(filepath.Join(b.dir, "data")) }

// Ctl runs rabbitmqctl, which takes about a second.
func (b *Broker) Ctl(args ...string) error {
	if out, err := b.command("rabbitmqctl", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("rabbitmqctl %v: %w\n%s", args, err, out)
	}
	return nil
}

// Node is the broker's name in its cluster.
func (b *Broker) Node() string { return b.node }

// Close kills the broker and removes its files.
func (b *Broker) Close() {
	b.Kill()
	if b.epmd != nil && b.epmd.Process != nil {
		_ = b.epmd.Process.Kill()
		_ = b.epmd.Wait()
	}
	_ = os.RemoveAll(b.dir)
}
