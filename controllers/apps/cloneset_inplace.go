package apps

import (
	"cmp"
	"context"
	"encoding/json"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	appsv1alpha1 "github.com/quintet-operators/quintet/api/apps/v1alpha1"
	"github.com/quintet-operators/quintet/api/rules"
	"github.com/quintet-operators/quintet/internal/podstatus"
	"github.com/quintet-operators/quintet/internal/rollout"
)

const (
	reasonStartInPlace = "StartInPlaceUpdate"
	// resizeRefusedAnnotation holds why the API server would not resize a pod.
	resizeRefusedAnnotation = "quintet.dev/cloneset-resize-refused"
)

// inPlaceRecord is the value of InPlaceStateAnnotation.
type inPlaceRecord struct {
	Revision              string           `json:"revision"`
	UpdateTimestamp       metav1.Time      `json:"updateTimestamp"`
	LastContainerStatuses rollout.Restarts `json:"lastContainerStatuses,omitempty"`
	UpdateImages          bool             `json:"updateImages,omitempty"`
	UpdateResources       bool             `json:"updateResources,omitempty"`

	// Only Kruise writes these, when it updates containers in batches.
	NextImages      map[string]string                      `json:"nextContainerImages,omitempty"`
	NextResources   map[string]corev1.ResourceRequirements `json:"nextContainerResources,omitempty"`
	NextRefMetadata map[string]metav1.ObjectMeta           `json:"nextContainerRefMetadata,omitempty"`
}

// pendingChange is the value of InPlaceGraceAnnotation.
type pendingChange struct {
	Revision      string                                 `json:"revision"`
	Images        map[string]string                      `json:"containerImages,omitempty"`
	Resources     map[string]corev1.ResourceRequirements `json:"containerResources,omitempty"`
	MetadataPatch []byte                                 `json:"metaDataPatch,omitempty"`
	GraceSeconds  int32                                  `json:"graceSeconds,omitempty"`
	// UpdateEnv is Kruise's request to its node daemon.
	UpdateEnv bool `json:"updateEnvFromMetadata,omitempty"`
}

type metadataPatch struct {
	Metadata struct {
		Labels      map[string]*string `json:"labels,omitempty"`
		Annotations map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
}

// inPlaceProgress is how far a pod has come with an update in place.
type inPlaceProgress struct {
	// owed is what the pod's revision promises and its spec lacks. The way to any other revision includes it.
	owed *rollout.Change
	// pending is true if that is to be applied when due.
	pending bool
	due     time.Time
	// restarting is true from the start of an update until the kubelet has replaced the containers.
	restarting bool
	record     inPlaceRecord
	// restarted is when a pod without the readiness gate was last updated.
	restarted time.Time
	// deadEnd says why the pod cannot become what its revision promises. If owed is nil, it can only be recreated.
	deadEnd string
}

// readAnnotation also reads the key without its prefix, as Kruise once wrote it.
func readAnnotation[T any](pod *corev1.Pod, key string, into *T) bool {
	value := cmp.Or(pod.Annotations[key], pod.Annotations[path.Base(key)])
	return value != "" && json.Unmarshal([]byte(value), into) == nil
}

// progressOf reads a pod's marks. Its revision is nil if that is unknown.
func progressOf(pod *corev1.Pod, of *revision) (p inPlaceProgress) {
	var pending pendingChange
	isPending, gate := readAnnotation(pod, appsv1alpha1.InPlaceGraceAnnotation, &pending), podstatus.Condition(pod, appsv1alpha1.InPlaceUpdateReady)
	if p.deadEnd = pod.Annotations[resizeRefusedAnnotation]; p.deadEnd == "" && !isPending && cannotFit(pod, of) {
		p.deadEnd, p.owed = "its node cannot give it the new resources", &rollout.Change{}
	}
	if !isPending && gate.Status == corev1.ConditionTrue {
		return p
	}

	recorded := readAnnotation(pod, appsv1alpha1.InPlaceStateAnnotation, &p.record)
	switch record := &p.record; {
	case pending.UpdateEnv || len(record.NextRefMetadata) > 0:
		p.deadEnd, p.owed = "its variables were left to Kruise's node daemon", nil
	case isPending:
		var patch metadataPatch
		_ = json.Unmarshal(pending.MetadataPatch, &patch) // It is absent if no metadata changes.
		p.owed = &rollout.Change{Images: pending.Images, Resources: pending.Resources, Labels: patch.Metadata.Labels, Annotations: patch.Metadata.Annotations}
		p.pending, p.due = p.deadEnd == "", record.UpdateTimestamp.Add(time.Duration(pending.GraceSeconds)*time.Second)
	case len(record.NextImages)+len(record.NextResources) > 0:
		p.owed = &rollout.Change{Images: record.NextImages, Resources: record.NextResources}
		p.pending, p.restarting = record.LastContainerStatuses.Finished(pod), true
	case !recorded && gate.Reason == reasonStartInPlace && of != nil:
		// The annotations were wiped in mid-update, but the revision tells what was promised.
		if images := rollout.ImageChanges(&pod.Spec, &of.template.Spec); len(images) > 0 {
			p.owed, p.pending = &rollout.Change{Images: images}, true
		}
	}
	if gate.Status != corev1.ConditionTrue {
		p.restarted = p.record.UpdateTimestamp.Time
		p.restarting = p.restarting || p.pending && p.owed.Restarts(&pod.Spec) ||
			!p.record.LastContainerStatuses.Finished(pod) || p.record.UpdateResources && !isResized(pod)
	}
	return p
}

// cannotFit is true if a pod's node has rejected the size of its revision. Any
// other size is the business of whoever asked for it, such as an autoscaler.
func cannotFit(pod *corev1.Pod, of *revision) bool {
	resize := podstatus.Condition(pod, corev1.PodResizePending)
	return resize.Reason == corev1.PodReasonInfeasible && (resize.ObservedGeneration == 0 || resize.ObservedGeneration >= pod.Generation) &&
		of != nil && rollout.HasSizeOf(&pod.Spec, &of.template.Spec)
}

func isResized(pod *corev1.Pod) bool {
	return !slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
		return status.Resources != nil && slices.ContainsFunc(pod.Spec.Containers, func(container corev1.Container) bool {
			wanted, actual := container.Resources, status.Resources
			return container.Name == status.Name && len(container.ResizePolicy) > 0 &&
				slices.ContainsFunc([]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}, func(name corev1.ResourceName) bool {
					return !wanted.Requests[name].Equal(actual.Requests[name]) || !wanted.Limits[name].Equal(actual.Limits[name])
				})
		})
	})
}

// route is how a pod gets to the update revision: by a change in place, unless there is an obstacle.
type route struct {
	change   rollout.Change
	obstacle string
}

func (s *state) routeOf(i *instance) *route {
	base, owed := s.routeFrom(s.history.byHash[i.hash]), i.progress.owed
	switch {
	case i.progress.deadEnd != "" && (owed == nil || len(base.change.Resources) == 0):
		// Only another size is worth another try.
		return &route{obstacle: i.progress.deadEnd}
	case owed != nil && base.obstacle == "":
		return &route{change: owed.Then(base.change)}
	}
	return base
}

func (s *state) routeFrom(from *revision) *route {
	switch {
	case from == nil:
		return &route{obstacle: "its revision is unknown"}
	case from.route != nil:
		return from.route
	}
	from.route = &route{}
	switch wanted := &s.set.Spec; {
	case rollout.SameTemplate(from.template, &wanted.Template):
		// A twin of the update revision: the pod needs only its label.
	case !s.updatesInPlace():
		from.route.obstacle = "the strategy is to recreate"
	case wanted.UpdateStrategy.Type != appsv1alpha1.InPlaceOnly && from.claims != nil && !sameClaims(from.claims, wanted.VolumeClaimTemplates):
		from.route.obstacle = "the claim templates have changed"
	default:
		from.route.change, from.route.obstacle = rollout.InPlace(from.template, &wanted.Template)
		for _, key := range append(appsv1alpha1.ManagedPodLabels(), rules.ProtectionLabel) {
			delete(from.route.change.Labels, key)
		}
	}
	return from.route
}

// startUpdate takes a pod out of service if it must, and gives it the update revision.
type startUpdate struct {
	*instance
	change rollout.Change
}

func (startUpdate) stage() stage { return updating }

func (a startUpdate) apply(ctx context.Context, r *cloneSetReconciler, s *state) (err error) {
	pod, restarts, target := a.pod, a.change.Restarts(&a.pod.Spec), s.history.update
	retried := a.lifecycle == appsv1alpha1.Updating && !a.progress.restarting
	if s.hasHooks() && !retried && (restarts || a.lifecycle == appsv1alpha1.PreparingUpdate) {
		// This write fails if the hook has taken hold since the pod was read.
		if pod, err = r.pods.Patch(ctx, pod, func(pod *corev1.Pod) { enter(pod, appsv1alpha1.Updating, s.now) }); err != nil {
			return err
		}
	}
	if restarts && hasGate(&pod.Spec, appsv1alpha1.InPlaceUpdateReady) && podstatus.Condition(pod, appsv1alpha1.InPlaceUpdateReady).Status != corev1.ConditionFalse {
		closed := corev1.PodCondition{
			Type: appsv1alpha1.InPlaceUpdateReady, Status: corev1.ConditionFalse, Reason: reasonStartInPlace, LastTransitionTime: metav1.NewTime(s.now),
		}
		if pod, err = r.setConditions(ctx, pod, closed); err != nil {
			return err
		}
	}

	pending := pendingChange{Revision: target.name, Images: a.change.Images, Resources: a.change.Resources}
	if strategy := s.set.Spec.UpdateStrategy.InPlaceUpdateStrategy; strategy != nil && restarts {
		pending.GraceSeconds = strategy.GracePeriodSeconds
	}
	// Metadata changes at once. A resize is a write of its own, so it is recorded first, as is what must wait.
	now := a.change.Then(rollout.Change{Labels: rollout.MapChanges(nil, revisionLabels(s, target))})
	if a.progress.owed != nil {
		now = now.Then(paidOff())
	}
	if pending.GraceSeconds > 0 || len(pending.Resources) > 0 {
		now.Images, now.Annotations[appsv1alpha1.InPlaceGraceAnnotation] = nil, new(string(mustMarshal(pending)))
	}
	if restarts || a.progress.restarting && a.progress.owed != nil {
		// Timestamps are whole seconds: rounding up never shortens the grace period.
		record := inPlaceRecord{Revision: target.name, UpdateTimestamp: metav1.NewTime(r.clock.Now().Add(time.Second - 1).Truncate(time.Second))}
		now.Annotations[appsv1alpha1.InPlaceStateAnnotation] = a.progress.recordOf(pod, record, rollout.Change{Images: now.Images})
	}
	_, err = r.pods.PatchRaw(ctx, pod, "", types.StrategicMergePatchType, now.Patch(pod))
	return err
}

// recordOf completes a record with the restarts of a change, and those that are still awaited.
func (p *inPlaceProgress) recordOf(pod *corev1.Pod, record inPlaceRecord, change rollout.Change) *string {
	restarts := rollout.ExpectRestarts(pod, change.Images)
	if p.restarting {
		restarts = restarts.After(p.record.LastContainerStatuses)
	}
	return new(string(mustMarshal(inPlaceRecord{
		Revision: record.Revision, UpdateTimestamp: record.UpdateTimestamp, LastContainerStatuses: restarts,
		UpdateImages: len(restarts) > 0, UpdateResources: rollout.Change{Resources: change.Resources}.Restarts(&pod.Spec),
	})))
}

// paidOff removes the marks of a change that a pod was owed.
func paidOff() rollout.Change {
	return rollout.Change{Annotations: map[string]*string{
		appsv1alpha1.InPlaceGraceAnnotation: nil, path.Base(appsv1alpha1.InPlaceGraceAnnotation): nil, resizeRefusedAnnotation: nil,
	}}
}

// applyPending applies the change that a pod has been waiting for.
type applyPending struct{ *instance }

func (applyPending) stage() stage { return tending }

func (a applyPending) apply(ctx context.Context, r *cloneSetReconciler, _ *state) error {
	change := a.progress.owed.Then(paidOff())
	if len(change.Resources) > 0 {
		_, err := r.pods.PatchRaw(ctx, a.pod, "resize", types.StrategicMergePatchType, change.ResizePatch(a.pod))
		if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
			change = rollout.Change{Annotations: map[string]*string{resizeRefusedAnnotation: new("resizing it was refused: " + err.Error())}}
		} else if err != nil {
			return err
		}
	}
	if a.progress.restarting {
		change.Annotations[appsv1alpha1.InPlaceStateAnnotation] = a.progress.recordOf(a.pod, a.progress.record, change)
	}
	_, err := r.pods.PatchRaw(ctx, a.pod, "", types.StrategicMergePatchType, change.Patch(a.pod))
	return err
}
