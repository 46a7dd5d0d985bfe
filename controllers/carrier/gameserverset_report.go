package carrier

import (
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	carrierv1alpha1 "github.com/quintet-operators/quintet/api/carrier/v1alpha1"
	"github.com/quintet-operators/quintet/api/status"
	"github.com/quintet-operators/quintet/internal/reconcile"
)

// Report implements reconcile.Phases.
func (setReconciler) Report(set *carrierv1alpha1.GameServerSet, state *setState, _ error) reconcile.Verdict {
	c, replicas, now := takeCensus(state.servers, &set.Spec, hashOfSet(set)), int(set.Spec.Replicas), metav1.NewTime(state.now)
	c.report(&set.Status, set.Selector())
	threshold, _ := inplaceThreshold(set)
	verdict := c.judge(replicas, threshold)

	if c.replicas < replicas || c.replicas > max(replicas, c.held()) {
		set.Status.SetCondition(status.Condition{Type: carrierv1alpha1.ScalingInProgressCondition, Status: metav1.ConditionTrue, Reason: "Scaling"}, now)
	} else {
		set.Status.RemoveCondition(carrierv1alpha1.ScalingInProgressCondition)
	}
	verdict = reportFailure(&set.Status.Status, replicaFailure(state), verdict, now)
	// The Squad waits for this before it grows another set.
	verdict.Urgent = set.Status.ObservedGeneration != set.Generation && metav1.HasAnnotation(set.ObjectMeta, carrierv1alpha1.SupersededAnnotation)
	if state.unwanted > 0 {
		verdict = verdict.After(time.Second) // Nothing wakes the set if the autoscaler changes its mind.
	}
	for _, server := range state.servers {
		verdict = verdict.After(coolsFor(server, state.now)).After(state.reprieve.left(server, state.now))
	}
	return verdict
}

// replicaFailure returns why servers or their pods cannot be made, or nil.
func replicaFailure(state *setState) *status.Condition {
	failure := &status.Condition{Type: carrierv1alpha1.ReplicaFailureCondition, Status: metav1.ConditionTrue, Reason: reasonFailedCreate}
	if err := state.createErr; err != nil {
		if failure.Message = err.Error(); errors.Is(err, errPortsExhausted) {
			failure.Reason = reasonPortsExhausted
		}
		return failure
	}
	var refused *carrierv1alpha1.GameServer
	for _, server := range state.servers {
		if readiness(&server.Status.Status).Reason == reasonPodRefused && !server.IsOver() && (refused == nil || server.Name < refused.Name) {
			refused = server
		}
	}
	if refused == nil {
		return nil
	}
	failure.Message = fmt.Sprintf("Server %s has no pod: %s", refused.Name, readiness(&refused.Status.Status).Message)
	return failure
}

// reportFailure sets or clears ReplicaFailure, which stalls its object.
func reportFailure(common *status.Status, failure *status.Condition, otherwise reconcile.Verdict, now metav1.Time) reconcile.Verdict {
	if failure == nil {
		common.RemoveCondition(carrierv1alpha1.ReplicaFailureCondition)
		return otherwise
	}
	common.SetCondition(*failure, now)
	return reconcile.Stalled(failure.Reason, "%s", failure.Message)
}
