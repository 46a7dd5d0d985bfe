package apps

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	appsv1alpha1 "github.com/quintet-operators/quintet/api/apps/v1alpha1"
	"github.com/quintet-operators/quintet/api/status"
	"github.com/quintet-operators/quintet/internal/reconcile"
)

const (
	reasonScaleUpLimited  = "ScaleUpLimited"
	messageScaleUpLimited = "scaleStrategy.maxUnavailable allows more pods once others are available"

	// The reasons of the Progressing condition.
	reasonAvailable          = "CloneSetAvailable"
	reasonPaused             = "CloneSetPaused"
	reasonPartitionAvailable = "ProgressPartitionAvailable"
	reasonDeadlineExceeded   = "ProgressDeadlineExceeded"
	reasonUpdated            = "CloneSetUpdated"
)

// Report implements reconcile.Phases.
func (*cloneSetReconciler) Report(set *appsv1alpha1.CloneSet, s *state, _ error) reconcile.Verdict {
	report := &set.Status
	newRevision := report.UpdateRevision != s.history.update.name
	startsRollout := newRevision && report.UpdateRevision != ""
	s.reportCounts(report)
	troubles := s.reportTroubles(report)
	verdict := s.verdict(report)
	if troubles != nil {
		verdict = *troubles
	}

	left, exceeded := s.reportProgress(report, verdict, newRevision)
	if exceeded && verdict.Health == reconcile.IsProgressing {
		verdict = reconcile.Stalled(reasonDeadlineExceeded, "The rollout has taken more than %d seconds; mend or revert the template. %s",
			*s.set.Spec.ProgressDeadlineSeconds, verdict.Message)
	}
	// `kubectl-kruise rollout status` takes the last revision's counts for the new one's.
	verdict.Urgent = startsRollout
	verdict = verdict.After(left).After(s.backoff.until.Sub(s.now))
	for _, i := range s.instances {
		if i.ready {
			verdict = verdict.After(i.untilAvailable(s))
		}
		if i.progress.pending {
			verdict = verdict.After(i.progress.due.Sub(s.now))
		}
	}
	return verdict
}

func (s *state) reportCounts(report *appsv1alpha1.CloneSetStatus) {
	tally := func(holds func(*instance) bool) int32 { return int32(count(s.instances, holds)) }
	*report = appsv1alpha1.CloneSetStatus{
		Status:                   report.Status,
		Replicas:                 tally(isActive),
		ReadyReplicas:            tally(func(i *instance) bool { return i.ready }),
		AvailableReplicas:        tally(isAvailable),
		UpdatedReplicas:          tally(isUpdated),
		UpdatedReadyReplicas:     tally(func(i *instance) bool { return i.updated && i.ready }),
		UpdatedAvailableReplicas: tally(func(i *instance) bool { return i.updated && i.available }),
		ExpectedUpdatedReplicas:  int32(s.replicas - s.partition),
		UpdateRevision:           s.history.update.name,
		CurrentRevision:          s.history.current.name,
		CollisionCount:           &s.history.collisions,
		LabelSelector:            s.selector.String(),
	}
}

// reportTroubles sets the conditions that last as long as their cause, and
// returns the verdict that follows from them, if any does.
func (s *state) reportTroubles(report *appsv1alpha1.CloneSetStatus) (verdict *reconcile.Verdict) {
	conditions := map[string]status.Condition{}
	if _, stuck := s.undersizedClaims(); len(stuck) > 0 {
		conditions[appsv1alpha1.ClaimsUndersized] = status.Condition{Reason: "ClassForbidsExpansion", Message: fmt.Sprintf(
			"%d claim(s), such as %s, cannot grow: allow expansion in the storage class, or name their pods in podsToDelete", len(stuck), stuck[0].claim.Name)}
	}
	// These leave the pods as they should be, and so the set ready.
	for current, conditionType := range map[stage]string{growing: appsv1alpha1.ClaimsUndersized, tidying: appsv1alpha1.FailedScale} {
		if err := s.failures[current]; err != nil {
			conditions[conditionType] = status.Condition{Reason: stages[current].failure, Message: err.Error()}
		}
	}
	failures := s.failures
	if int(report.Replicas) < s.replicas || count(s.instances, isOld) > s.partition {
		failures[creating] = cmp.Or(failures[creating], s.backoff.refusal)
	}
	for current, conditionType := range []string{
		tending: appsv1alpha1.FailedUpdate, updating: appsv1alpha1.FailedUpdate, deleting: appsv1alpha1.FailedScale, creating: appsv1alpha1.FailedScale,
	} {
		if err := failures[current]; err != nil && conditionType != "" {
			conditions[conditionType] = status.Condition{Reason: stages[current].failure, Message: err.Error()}
			verdict = new(reconcile.Progressing(stages[current].failure, "%v", err))
		}
	}
	if s.set.Spec.UpdateStrategy.Type == appsv1alpha1.InPlaceOnly {
		if stuck := filter(s.instances, func(i *instance) bool { return isOld(i) && s.routeOf(i).obstacle != "" }); len(stuck) > s.partition {
			verdict = new(reconcile.Stalled("NotUpdatableInPlace", "Pod %s cannot be updated in place: %s. Delete it, or use InPlaceIfPossible",
				stuck[0].pod.Name, s.routeOf(stuck[0]).obstacle))
			conditions[appsv1alpha1.FailedUpdate] = status.Condition{Reason: verdict.Reason, Message: verdict.Message}
		}
	}

	for _, conditionType := range []string{appsv1alpha1.FailedScale, appsv1alpha1.FailedUpdate, appsv1alpha1.ClaimsUndersized} {
		if condition, found := conditions[conditionType]; found {
			condition.Type, condition.Status = conditionType, metav1.ConditionTrue
			report.SetCondition(condition, metav1.NewTime(s.now))
		} else {
			report.RemoveCondition(conditionType)
		}
	}
	return verdict
}

// verdict says what the set waits for, the most telling cause first.
func (s *state) verdict(report *appsv1alpha1.CloneSetStatus) reconcile.Verdict {
	strategy, total := &s.set.Spec.UpdateStrategy, int(report.Replicas)
	find := func(holds func(*instance) bool) *instance {
		if n := slices.IndexFunc(s.instances, holds); n >= 0 {
			return s.instances[n]
		}
		return nil
	}
	old := total - int(report.UpdatedReplicas)
	rolling := old > s.partition && strategy.Type != appsv1alpha1.OnDelete
	counts := fmt.Sprintf("%d of %d pods are available and %d updated", report.AvailableReplicas, s.replicas, report.UpdatedReplicas)

	if i := find(func(i *instance) bool { return s.awaitedHook(i) != "" }); i != nil {
		return reconcile.Progressing("WaitingForHook", "%s; pod %s is %s and waits for the labels and finalizers of lifecycle.%s", counts, i.pod.Name, i.lifecycle, s.awaitedHook(i))
	}
	if total < s.replicas {
		if i := find(func(i *instance) bool { return !i.active && len(i.claims) > 0 && (i.pod != nil || i.losingClaims) }); i != nil && s.keepsClaims {
			return reconcile.Progressing("WaitingForTermination", "%s; pod %s or one of its claims must be gone before it can be replaced", counts, i.name(s.set))
		}
		if s.createLimit() == 0 {
			return reconcile.Progressing(reasonScaleUpLimited, "%s; %s", counts, messageScaleUpLimited)
		}
	}
	if i := find(func(i *instance) bool { return i.active && i.named(s) }); i != nil {
		return reconcile.Progressing("DeletingPods", "%s; pod %s is deleted once maxUnavailable allows", counts, i.pod.Name)
	}
	switch unavailable := find(func(i *instance) bool { return i.active && !i.available }); {
	case rolling && strategy.Paused:
		return reconcile.Progressing("Paused", "%s; set updateStrategy.paused to false to go on", counts)
	case rolling && unavailable != nil:
		return reconcile.Progressing("Updating", "%s; waiting for pod %s", counts, unavailable.pod.Name)
	case rolling || find(func(i *instance) bool { return i.progress.pending }) != nil:
		return reconcile.Progressing("Updating", "%s", counts)
	case total != s.replicas || s.keepsClaims && find(func(i *instance) bool { return i.active && i.role == surge }) != nil:
		return reconcile.Progressing("Scaling", "%s; there are %d", counts, total)
	case unavailable != nil:
		return reconcile.Progressing("WaitingForPods", "%s; waiting for pod %s", counts, unavailable.pod.Name)
	}
	return reconcile.Ready("Available", "%s", counts)
}

// awaitedHook names the hook that a pod waits for, if any.
func (s *state) awaitedHook(i *instance) string {
	switch {
	case i.lifecycle == appsv1alpha1.PreparingNormal && !isComplete(s.hooks.PreNormal, i.pod):
		return "preNormal"
	case i.lifecycle == appsv1alpha1.PreparingUpdate && holds(s.hooks.InPlaceUpdate, i.pod),
		i.lifecycle == appsv1alpha1.Updated && !isComplete(s.hooks.InPlaceUpdate, i.pod):
		return "inPlaceUpdate"
	case i.lifecycle == appsv1alpha1.PreparingDelete && holds(s.hooks.PreDelete, i.pod):
		return "preDelete"
	}
	return ""
}

// reportProgress keeps the Progressing condition. Its clock starts when its
// reason or the update revision changes, so time spent idle or paused never counts.
func (s *state) reportProgress(report *appsv1alpha1.CloneSetStatus, verdict reconcile.Verdict, newRevision bool) (left time.Duration, exceeded bool) {
	deadline := ptr.Deref(s.set.Spec.ProgressDeadlineSeconds, appsv1alpha1.NoProgressDeadline)
	if deadline == appsv1alpha1.NoProgressDeadline {
		report.RemoveCondition(appsv1alpha1.Progressing)
		return 0, false
	}
	now := metav1.NewTime(s.now).Rfc3339Copy()
	last := ptr.Deref(report.Condition(appsv1alpha1.Progressing), status.Condition{})
	next := status.Condition{Type: appsv1alpha1.Progressing, Status: metav1.ConditionTrue, LastUpdateTime: now}
	switch settled := verdict.Health == reconcile.IsReady; {
	case settled && report.UpdatedReplicas == report.Replicas:
		next.Reason, next.Message = reasonAvailable, "Every pod is updated and available"
	case s.set.Spec.UpdateStrategy.Paused:
		next.Reason, next.Message = reasonPaused, "The rollout is paused"
	case settled:
		next.Reason, next.Message = reasonPartitionAvailable, "Every pod that is to be updated is updated and available"
	default:
		next.Reason, next.Message = reasonUpdated, "The rollout is under way"
		if !newRevision && (last.Reason == reasonUpdated || last.Reason == reasonDeadlineExceeded) && !last.LastUpdateTime.IsZero() {
			next.LastUpdateTime = last.LastUpdateTime
		}
		if left = next.LastUpdateTime.Add(time.Duration(deadline) * time.Second).Sub(s.now); left <= 0 {
			next.Status, next.Reason, next.Message = metav1.ConditionFalse, reasonDeadlineExceeded, "The rollout has passed its deadline"
		}
	}
	if next.Reason == last.Reason && !newRevision && !last.LastUpdateTime.IsZero() {
		next.LastUpdateTime = last.LastUpdateTime
	}
	report.SetCondition(next, now)
	return left, next.Reason == reasonDeadlineExceeded
}
