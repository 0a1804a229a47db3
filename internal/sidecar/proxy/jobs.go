package proxy

import (
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/flowcontrol"
)

// OnJobEnd has each job that ends passed to record, which is called with the proxy's lock held.
func (p *Proxy) OnJobEnd(record func(contract.Job)) {
	p.withPod(func(pod *flowcontrol.Pod) { pod.OnJobEnd(record) })
}

// RunningJobs are all the messages of work queues that the worker holds.
func (p *Proxy) RunningJobs() (jobs []contract.Job) {
	p.withPod(func(pod *flowcontrol.Pod) { jobs = pod.RunningJobs() })
	return jobs
}
