package controllers

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/operator/causes"
	"workqueue.dev/operator/internal/operator/reports"
	"workqueue.dev/operator/internal/operator/session"
)

// listenToSidecars joins the listener, which receives the records of failed jobs, to the store in which
// the movers find them. No pass lies between the two, since a failed message waits for its record.
func (r *reconciler) listenToSidecars(mgr ctrl.Manager) {
	r.causes = causes.NewStore(causes.Sources{
		LastExit:      func(pod types.NamespacedName) (causes.Exit, bool) { return lastExit(mgr.GetCache(), pod) },
		ExpectRecords: func(key session.Key) time.Duration { return r.reports.ExpectRecords(key) },
	})
	r.reports = reports.NewListener(rabbitmq.PodDialer().DialContext, mgr.GetLogger(), reports.Events{
		Changed: func(key session.Key) { r.notify(key, false) },
		Failed:  r.causes.Add,
	})
}

func lastExit(cache client.Reader, name types.NamespacedName) (causes.Exit, bool) {
	var pod corev1.Pod
	if err := cache.Get(context.Background(), name, &pod); err != nil {
		return causes.Exit{}, false
	}
	return causes.LastExitOf(&pod)
}
