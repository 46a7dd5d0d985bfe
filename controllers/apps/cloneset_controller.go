package apps

import (
	"cmp"
	"context"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsv1alpha1 "github.com/quintet-operators/quintet/api/apps/v1alpha1"
	"github.com/quintet-operators/quintet/internal/reconcile"
)

// store is the part of reconcile.Store that the reconciler uses, so that a
// simulation can put a lagging, failing cluster behind it.
type store[T client.Object] interface {
	Get(namespace, name string) (T, bool)
	OwnedBy(owner metav1.Object) []T
	ByIndex(index, value string) []T
	Create(ctx context.Context, object T) (T, error)
	Patch(ctx context.Context, object T, edit func(T)) (T, error)
	PatchRaw(ctx context.Context, object T, subresource string, patchType types.PatchType, data []byte) (T, error)
	Delete(ctx context.Context, object T, options ...client.DeleteOption) error
	DeleteUnchanged(ctx context.Context, object T, options ...client.DeleteOption) error
	Adopt(ctx context.Context, owner client.Object, orphans ...T) error
}

type cloneSetReconciler struct {
	sets      store[*appsv1alpha1.CloneSet]
	pods      store[*corev1.Pod]
	claims    store[*corev1.PersistentVolumeClaim]
	revisions store[*appsv1.ControllerRevision]
	classes   store[*storagev1.StorageClass]
	nodes     store[*corev1.Node]
	clock     clock.PassiveClock
	recorder  events.EventRecorder
	backoffs  backoffs
}

// Observe implements reconcile.Phases.
func (r *cloneSetReconciler) Observe(_ context.Context, set *appsv1alpha1.CloneSet) (*state, error) {
	s, err := newState(set, r.clock.Now())
	if err != nil {
		return nil, reconcile.Because("InvalidSpec", err)
	}
	s.backoff = r.backoffs.of(set)
	s.history = newHistory(set, r.revisions.OwnedBy(set), func(name string) bool {
		_, taken := r.revisions.Get(set.Namespace, name)
		return taken
	})
	s.addInstances(r.pods.OwnedBy(set), r.claims.OwnedBy(set))
	r.observeOrphans(s)

	for _, instance := range s.instances {
		if len(set.Spec.Template.Spec.TopologySpreadConstraints) > 0 && instance.pod != nil {
			if node, found := r.nodes.Get("", instance.pod.Spec.NodeName); found {
				instance.nodeLabels = node.Labels
			}
		}
		for _, claim := range instance.claims {
			if name := claim.Spec.StorageClassName; name != nil {
				class, found := r.classes.Get("", *name)
				s.expandable[*name] = found && class.AllowVolumeExpansion != nil && *class.AllowVolumeExpansion
			}
		}
	}
	return s, nil
}

// stage is a batch of actions that are independent of each other.
type stage int

const (
	// preparing records what the later stages rely on. If it fails they do not run.
	preparing stage = iota
	tending
	deleting
	updating
	creating
	growing
	tidying
)

// maxBatch bounds a stage of one pass, so that a huge set soon reports, lets its
// restarted pods serve again, and heeds a change to its spec. Its writes bring the next pass.
const maxBatch = 500

// action is one step of a plan. It may take several writes, and is safe to stop between any two.
type action interface {
	stage() stage
	apply(ctx context.Context, r *cloneSetReconciler, s *state) error
}

// stages says how each stage is reported. Only some tell of their successes.
var stages = [...]struct{ failure, operation, success, note string }{
	preparing: {failure: "FailedPrepare"},
	tending:   {failure: "FailedUpdate"},
	deleting:  {"FailedDelete", "delete", "SuccessfulDelete", "Deleted %d pod(s)"},
	updating:  {"FailedUpdate", "update", "SuccessfulUpdatePodInPlace", "Updated %d pod(s) in place"},
	creating:  {"FailedCreate", "create", "SuccessfulCreate", "Created %d pod(s)"},
	growing:   {failure: "ExpansionRefused"},
	tidying:   {failure: "FailedTidy"},
}

// Act implements reconcile.Phases. A stage that fails does not hold up the later ones.
func (r *cloneSetReconciler) Act(ctx context.Context, _ *appsv1alpha1.CloneSet, s *state, actions []action) error {
	var batches [len(stages)][]action
	for _, a := range actions {
		if batch := &batches[a.stage()]; len(*batch) < maxBatch || a.stage() == preparing {
			*batch = append(*batch, a)
		}
	}
	var failure, stale error
	for i, batch := range batches {
		if len(batch) == 0 {
			continue
		}
		err := r.runStage(ctx, s, stage(i), batch)
		if reconcile.IsStale(err) {
			stale, err = err, nil
		}
		s.failures[i] = err
		failure = cmp.Or(failure, reconcile.Because(stages[i].failure, err))
		if stage(i) == preparing && cmp.Or(failure, stale) != nil {
			break
		}
	}

	switch refusal := s.failures[creating]; {
	case refusal != nil || s.hasInfantDeath() && len(batches[deleting]) > 0:
		s.backoff = r.backoffs.lengthen(s.set, r.clock.Now(), refusal)
	case len(batches[creating]) > 0 && s.backoff.refusal != nil:
		r.backoffs.bySet.Delete(s.set.UID)
		s.backoff = backoff{}
	}
	return cmp.Or(failure, stale)
}

func (r *cloneSetReconciler) runStage(ctx context.Context, s *state, current stage, batch []action) error {
	var done atomic.Int64
	err := reconcile.FanOut(ctx, batch, func(ctx context.Context, a action) error {
		err := a.apply(ctx, r, s)
		if err == nil {
			done.Add(1)
		}
		return err
	})
	if report := stages[current]; report.success != "" && done.Load() > 0 {
		podOperations.WithLabelValues(report.operation).Add(float64(done.Load()))
		r.recorder.Eventf(s.set, nil, corev1.EventTypeNormal, report.success, report.operation, report.note, done.Load())
	}
	if first, creates := batch[0].(createPod); creates && first.limited {
		r.recorder.Eventf(s.set, nil, corev1.EventTypeWarning, reasonScaleUpLimited, "create", messageScaleUpLimited)
	}
	return err
}
