// The operator runs the WorkQueue controller.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"workqueue.dev/operator/controllers"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/workload"
)

func main() {
	manager := ctrl.Options{LeaderElectionID: "workqueue-operator.workqueue.dev", LeaderElectionReleaseOnCancel: true}
	options := controllers.Options{Sidecar: workload.Image{PullPolicy: corev1.PullIfNotPresent}, ConcurrentUpgrades: 2}
	var logging zap.Options
	bindManagerFlags(&manager)
	bindOperatorFlags(&options)
	logging.BindFlags(flag.CommandLine)
	flag.Parse()

	// Most of the heap is a cache that stays, so Go's default would hold as much again in garbage.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
	ctrl.SetLogger(zap.New(zap.UseFlagOptions(&logging)))
	klog.SetLogger(ctrl.Log)
	if err := run(manager, options); err != nil {
		fmt.Fprintln(os.Stderr, "The operator cannot run:", err)
		os.Exit(1)
	}
}

func bindManagerFlags(manager *ctrl.Options) {
	flag.StringVar(&manager.Metrics.BindAddress, "metrics-bind-address", ":8080", "The address that serves Prometheus metrics, or 0 to turn them off.")
	flag.StringVar(&manager.HealthProbeBindAddress, "health-probe-bind-address", ":8081", "The address that serves /healthz and /readyz, or 0 to turn them off.")
	flag.StringVar(&manager.PprofBindAddress, "pprof-bind-address", "", "The address that serves pprof profiles, such as 127.0.0.1:6060 (default: off).")
	flag.BoolVar(&manager.LeaderElection, "leader-elect", false, "Use leader election, so that only one replica acts at a time.")
	flag.StringVar(&manager.LeaderElectionNamespace, "leader-election-namespace", "", "The namespace of the leader election lease (default: the pod's own).")
}

func bindOperatorFlags(options *controllers.Options) {
	setPullPolicy := func(value string) error {
		policy := corev1.PullPolicy(value)
		if !slices.Contains([]corev1.PullPolicy{corev1.PullAlways, corev1.PullNever, corev1.PullIfNotPresent}, policy) {
			return errors.New("use Always, Never or IfNotPresent")
		}
		options.Sidecar.PullPolicy = policy
		return nil
	}
	setConcurrentUpgrades := func(value string) error {
		count, err := strconv.Atoi(value)
		if err != nil || count < 0 {
			return errors.New("use a whole number, 0 or more")
		}
		options.ConcurrentUpgrades = count
		return nil
	}
	flag.StringVar(&options.Namespace, "namespace", "", "Watch only this namespace (default: all namespaces).")
	flag.StringVar(&options.Sidecar.Name, "sidecar-image", "localhost/workqueue-operator:dev", "The image of the sidecar that is added to workers.")
	flag.Func("sidecar-pull-policy", "The sidecar image's pull policy: Always, Never or IfNotPresent (the default).", setPullPolicy)
	flag.Func("sidecar-upgrades-concurrent",
		"How many Deployments are restarted at a time for a new sidecar or a new broker user, or 0 to restart none (default 2).",
		setConcurrentUpgrades)
	flag.Func("allowed-broker-hosts",
		"A comma-separated list of the host names, *.suffixes and CIDRs that a broker's Secret may name (default: any).",
		options.Guard.Set)
}

func run(manager ctrl.Options, options controllers.Options) error {
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	mgr, err := controllers.NewManager(config, manager, options)
	if err != nil {
		return err
	}
	if err := errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("ping", healthz.Ping)); err != nil {
		return err
	}
	ctrl.Log.Info("Starting", "version", contract.Version)
	return mgr.Start(ctrl.SetupSignalHandler())
}
