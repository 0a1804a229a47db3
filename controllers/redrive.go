package controllers

import (
	"crypto/sha256"
	"fmt"

	"workqueue.dev/operator/api/v1alpha1"
)

// maxRequestBytes is the room for a redrive's name in the status.
const maxRequestBytes = 64

// redrive follows the annotation, and gives the progress for the status. A new value ends any redrive
// that runs, and so does no value.
func (p *pass) redrive(broker brokerLink, declared *v1alpha1.Declared, moves *moveCounters) *v1alpha1.Redrive {
	request := redriveRequest(p.wq)
	progress := p.previous.Redrive.DeepCopy()
	if progress == nil && request == "" {
		return nil
	}
	queues := declared.WorkQueues()
	isNewRequest := progress == nil || progress.Request != request
	canRun := broker.session != nil && !p.wq.Spec.Suspend && len(queues) > 0
	if broker.session != nil && (isNewRequest || !canRun) {
		broker.session.Movers.EndRedrive(p.key)
	}
	if request == "" {
		p.cancelRedrive(progress)
		return progress
	}
	if isNewRequest {
		progress = &v1alpha1.Redrive{Request: request}
	}
	if progress.CompletionTime != nil {
		return progress
	}
	if !canRun {
		progress.Message = "It waits until the queue is declared and the WorkQueue is not suspended."
		return progress
	}

	progress.Message = ""
	*progress = broker.session.Movers.Redrive(p.key, queues, *progress, func(n int64) { moves.toWork.Add(n) })
	if progress.CompletionTime != nil {
		broker.session.Movers.EndRedrive(p.key)
		p.emit(eventRedriven, nil, "Moved %d dead-lettered messages back to %s.", progress.Moved, describeQueues(queues))
	}
	return progress
}

func (p *pass) cancelRedrive(progress *v1alpha1.Redrive) {
	progress.Request = ""
	if progress.CompletionTime != nil {
		return
	}
	progress.CompletionTime = p.timestamp()
	progress.Message = ""
	p.emit(eventRedriveCancelled, nil,
		"The annotation was removed after %d of %d dead-lettered messages were moved back.", progress.Moved, progress.Total)
}

func describeQueues(names []string) string {
	if len(names) == 1 {
		return fmt.Sprintf("queue %q", names[0])
	}
	return "their queues"
}

// redriveAtCreation counts an annotation that a new WorkQueue comes with as done, so that restoring
// a manifest moves nothing.
func redriveAtCreation(wq *v1alpha1.WorkQueue) *v1alpha1.Redrive {
	request := redriveRequest(wq)
	if request == "" {
		return nil
	}
	created := wq.CreationTimestamp
	return &v1alpha1.Redrive{Request: request, StartTime: created, CompletionTime: &created}
}

func redriveRequest(wq *v1alpha1.WorkQueue) string {
	request := wq.Annotations[v1alpha1.RedriveAnnotation]
	if len(request) > maxRequestBytes {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(request)))
	}
	return request
}
