package reconcile

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quintet-operators/quintet/api/status"
)

// pass takes one object through the phases of a Loop.
type pass[T Object, State, Action any] struct {
	Loop[T, State, Action]
	env *Env
	// heldSince has the time from which each object's status has been held back.
	heldSince sync.Map
	doubts    doubts
	// backlog is how many objects wait for a pass.
	backlog func() int
}

// Reconcile implements controller-runtime's Reconciler.
func (p *pass[T, State, Action]) Reconcile(ctx context.Context, req request) (ctrlreconcile.Result, error) {
	ctx, err := p.doubts.clear(ctx, req.NamespacedName)
	if err != nil {
		return ctrlreconcile.Result{}, err
	}
	object, found := p.Objects.Get(req.Namespace, req.Name)
	if !found || object.GetDeletionTimestamp() != nil && !controllerutil.ContainsFinalizer(object, p.Finalizer) {
		p.heldSince.Delete(req.NamespacedName)
		return ctrlreconcile.Result{}, nil
	}
	requeueAfter, err := p.run(ctx, object)
	if errors.Is(ctx.Err(), context.Canceled) {
		// The manager is stopping, and the next one passes over every object.
		return ctrlreconcile.Result{}, nil
	}
	if IsStale(err) {
		// Only this field backs off without logging an error.
		return ctrlreconcile.Result{Requeue: true}, nil //nolint:staticcheck // See above.
	}
	if err != nil {
		return ctrlreconcile.Result{}, err
	}
	return ctrlreconcile.Result{RequeueAfter: requeueAfter}, nil
}

func (p *pass[T, State, Action]) run(ctx context.Context, object T) (time.Duration, error) {
	if p.Finalizer != "" && !controllerutil.ContainsFinalizer(object, p.Finalizer) {
		var err error
		if object, err = p.Objects.Patch(ctx, object, func(o T) { controllerutil.AddFinalizer(o, p.Finalizer) }); err != nil {
			return 0, err
		}
	}

	state, err := p.Phases.Observe(ctx, object)
	if IsStale(err) {
		return 0, err
	}
	if err != nil {
		_, _ = p.report(ctx, object, err, func(T) Verdict { return Unknown(reasonOf(err), "%v", err) })
		return 0, err
	}

	var actErr, failed error
	if actions := p.Phases.Plan(object, state); len(actions) > 0 {
		actErr = p.Phases.Act(ctx, object, state, actions)
	}
	if !IsStale(actErr) {
		failed = actErr
	}
	requeueAfter, err := p.report(ctx, object, failed, func(latest T) Verdict {
		verdict := p.Phases.Report(latest, state, failed)
		if failed != nil && verdict.Health != IsReady && verdict.Health != IsStalled {
			return Progressing(reasonOf(failed), "%v", failed)
		}
		if actErr != nil && verdict.Health == IsFinalized {
			return Progressing("Deleting", "Cleaning up")
		}
		return verdict
	})
	return requeueAfter, cmp.Or(failed, err, actErr)
}

// report judges the latest version of the object, which Act may have written,
// and stores the result as the status of the generation that was observed.
func (p *pass[T, State, Action]) report(ctx context.Context, observed T, failed error, judge func(T) Verdict) (time.Duration, error) {
	stored, found := p.Objects.Get(observed.GetNamespace(), observed.GetName())
	if !found || stored.GetUID() != observed.GetUID() {
		return 0, nil
	}
	reported := clone(stored)
	verdict := judge(reported)
	if verdict.Health == IsFinalized {
		_, err := p.Objects.Patch(ctx, stored, func(o T) { controllerutil.RemoveFinalizer(o, p.Finalizer) })
		return 0, err
	}
	verdict.apply(reported.CommonStatus(), observed.GetGeneration(), metav1.NewTime(p.env.Clock.Now()))

	key := Keys(stored)[0]
	if sameStatus(stored, reported) {
		p.heldSince.Delete(key)
		return verdict.RequeueAfter, nil
	}
	if failed == nil && onlyProgress(stored.CommonStatus(), reported.CommonStatus(), verdict) {
		since, _ := p.heldSince.LoadOrStore(key, p.env.Clock.Now())
		if remaining := holdFor(p.StatusInterval, p.env.Clock.Since(since.(time.Time)), p.backlog() > 0); remaining > 0 {
			return verdict.After(remaining).RequeueAfter, nil
		}
	}
	if _, err := p.Objects.replaceStatus(ctx, reported); err != nil {
		return 0, err
	}
	p.heldSince.Delete(key)
	p.announce(stored, verdict, failed)
	return verdict.RequeueAfter, nil
}

// holdFor returns how much longer a status that only shows progress waits. A loop that
// is behind waits longer, or each such write would put it further behind and cause more of them.
func holdFor(interval, held time.Duration, behind bool) time.Duration {
	if behind && held >= interval {
		return min(interval, intervalsWhenBehind*interval-held)
	}
	return interval - held
}

func onlyProgress(before, after *status.Status, verdict Verdict) bool {
	stillReady := verdict.Health == IsReady && before.IsTrue(status.Ready) && before.ObservedGeneration == after.ObservedGeneration
	return !verdict.Urgent && (stillReady || verdict.Health == IsProgressing)
}

// announce emits an event when trouble starts or changes its reason.
func (p *pass[T, State, Action]) announce(before T, verdict Verdict, failed error) {
	if verdict.Health == IsReady || verdict.Routine || verdict.Health != IsStalled && failed == nil {
		return
	}
	if ready := before.CommonStatus().Condition(status.Ready); ready == nil || ready.Reason != verdict.Reason {
		p.env.Recorder.Eventf(before, nil, corev1.EventTypeWarning, verdict.Reason, "Reconcile", "%s", verdict.Message)
	}
}
