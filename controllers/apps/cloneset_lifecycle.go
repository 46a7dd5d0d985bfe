package apps

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	appsv1alpha1 "github.com/quintet-operators/quintet/api/apps/v1alpha1"
	"github.com/quintet-operators/quintet/internal/podstatus"
)

// marksOn counts a hook's labels and finalizers: those that a pod has, and all.
func marksOn(pod *corev1.Pod, hook *appsv1alpha1.Hook) (present, all int) {
	if hook == nil {
		return 0, 0
	}
	for key, value := range hook.LabelsHandler {
		if actual, found := pod.Labels[key]; found && actual == value {
			present++
		}
	}
	for _, finalizer := range hook.FinalizersHandler {
		if slices.Contains(pod.Finalizers, finalizer) {
			present++
		}
	}
	return present, len(hook.LabelsHandler) + len(hook.FinalizersHandler)
}

func holds(hook *appsv1alpha1.Hook, pod *corev1.Pod) bool {
	present, _ := marksOn(pod, hook)
	return present > 0
}

func isComplete(hook *appsv1alpha1.Hook, pod *corev1.Pod) bool {
	present, all := marksOn(pod, hook)
	return present == all
}

func marksNotReady(hook *appsv1alpha1.Hook) bool { return hook != nil && hook.MarkPodNotReady }

func (s *state) marksNotReady() bool {
	return marksNotReady(s.hooks.InPlaceUpdate) || marksNotReady(s.hooks.PreDelete)
}

// nextState is where a pod goes that is not picked for an update or a deletion.
func nextState(s *state, i *instance) appsv1alpha1.LifecycleState {
	switch i.lifecycle {
	case appsv1alpha1.PreparingNormal:
		if isComplete(s.hooks.PreNormal, i.pod) && (s.hooks.PreNormal != nil || i.pod.Spec.NodeName != "") {
			return appsv1alpha1.Normal
		}
	case appsv1alpha1.PreparingUpdate, appsv1alpha1.Updating, appsv1alpha1.Updated:
		switch {
		case i.progress.restarting || i.progress.pending:
			return i.lifecycle
		case !isComplete(s.hooks.InPlaceUpdate, i.pod):
			return appsv1alpha1.Updated
		case !isComplete(s.hooks.PreNormal, i.pod):
			// The update may have come before that hook was done.
			return appsv1alpha1.PreparingNormal
		}
		return appsv1alpha1.Normal
	case appsv1alpha1.PreparingDelete:
		return appsv1alpha1.PreparingNormal
	}
	return i.lifecycle
}

// setState moves a pod to a lifecycle state, unless it has changed since it was read.
type setState struct {
	*instance
	to appsv1alpha1.LifecycleState
	// recreating says that PreparingDelete is for a rollout, which spares the claims.
	recreating bool
}

func (setState) stage() stage { return tending }

func (a setState) apply(ctx context.Context, r *cloneSetReconciler, s *state) error {
	_, err := r.pods.Patch(ctx, a.pod, func(pod *corev1.Pod) {
		enter(pod, a.to, s.now)
		delete(pod.Annotations, recreatingAnnotation)
		if a.recreating {
			pod.Annotations[recreatingAnnotation] = "true"
		}
		if hook := s.hooks.InPlaceUpdate; hook != nil && a.lifecycle == appsv1alpha1.Updated && a.to == appsv1alpha1.PreparingUpdate {
			// The hook's controller may be about to put the pod back in service.
			pod.Labels = labels.Merge(pod.Labels, hook.LabelsHandler)
			for _, finalizer := range hook.FinalizersHandler {
				controllerutil.AddFinalizer(pod, finalizer)
			}
		}
	})
	return err
}

// holder is an entry in the message of KruisePodReady, which is False while it has any.
type holder struct {
	UserAgent string `json:"userAgent"`
	Key       string `json:"key"`
}

const lifecycleAgent = "Lifecycle"

// wantedGates returns the conditions that a pod's readiness gates have yet to get.
func wantedGates(s *state, i *instance) (conditions []corev1.PodCondition) {
	pod, now := i.pod, metav1.NewTime(s.now)
	if gate := podstatus.Condition(pod, appsv1alpha1.InPlaceUpdateReady); gate.Status != corev1.ConditionTrue && !i.progress.restarting &&
		(gate.Status != "" || hasGate(&pod.Spec, appsv1alpha1.InPlaceUpdateReady)) {
		conditions = append(conditions, corev1.PodCondition{Type: appsv1alpha1.InPlaceUpdateReady, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	if !hasGate(&pod.Spec, appsv1alpha1.KruisePodReady) {
		return conditions
	}

	current := podstatus.Condition(pod, appsv1alpha1.KruisePodReady)
	var before []holder
	if current.Status != corev1.ConditionTrue {
		_ = json.Unmarshal([]byte(current.Message), &before) // Any other text names no holder.
	}
	holders := slices.DeleteFunc(slices.Clone(before), func(h holder) bool { return h.UserAgent == lifecycleAgent })
	switch {
	case i.lifecycle == appsv1alpha1.PreparingDelete && marksNotReady(s.hooks.PreDelete):
		holders = append(holders, holder{lifecycleAgent, "preDeleteHook"})
	case (i.lifecycle == appsv1alpha1.PreparingUpdate || i.lifecycle == appsv1alpha1.Updating) && marksNotReady(s.hooks.InPlaceUpdate):
		holders = append(holders, holder{lifecycleAgent, "preUpdateHook"})
	}
	wanted := corev1.PodCondition{Type: appsv1alpha1.KruisePodReady, Status: corev1.ConditionTrue, LastTransitionTime: now}
	if len(holders) > 0 {
		wanted.Status, wanted.Message = corev1.ConditionFalse, string(mustMarshal(holders))
	}
	if wanted.Status != current.Status || !slices.Equal(holders, before) {
		conditions = append(conditions, wanted)
	}
	return conditions
}

// setGates sets conditions of a pod.
type setGates struct {
	pod        *corev1.Pod
	conditions []corev1.PodCondition
}

func (setGates) stage() stage { return tending }

func (a setGates) apply(ctx context.Context, r *cloneSetReconciler, _ *state) error {
	_, err := r.setConditions(ctx, a.pod, a.conditions...)
	return err
}

func (r *cloneSetReconciler) setConditions(ctx context.Context, pod *corev1.Pod, conditions ...corev1.PodCondition) (*corev1.Pod, error) {
	// Unlike in corev1.PodCondition, an empty reason or message is sent, to clear the last one.
	type condition struct {
		Type               corev1.PodConditionType `json:"type"`
		Status             corev1.ConditionStatus  `json:"status"`
		Reason             string                  `json:"reason"`
		Message            string                  `json:"message"`
		LastTransitionTime metav1.Time             `json:"lastTransitionTime"`
	}
	var patch struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Status   struct {
			Conditions []condition `json:"conditions"`
		} `json:"status"`
	}
	if len(conditions) == 0 {
		return pod, nil
	}
	patch.Metadata.UID = pod.UID
	closes := slices.IndexFunc(conditions, func(c corev1.PodCondition) bool { return c.Status == corev1.ConditionFalse })
	if closes >= 0 && podstatus.Condition(pod, corev1.PodReady).Status == corev1.ConditionTrue {
		// Traffic starts to drain now, not when the kubelet has seen the gate. Only the kubelet makes the pod ready again.
		conditions = append(conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: conditions[closes].LastTransitionTime})
	}
	for _, c := range conditions {
		patch.Status.Conditions = append(patch.Status.Conditions, condition{c.Type, c.Status, c.Reason, c.Message, c.LastTransitionTime})
		if c.Type == appsv1alpha1.KruisePodReady && podstatus.Condition(pod, c.Type).Status != "" {
			// Other controllers add holders too.
			patch.Metadata.ResourceVersion = pod.ResourceVersion
		}
	}
	return r.pods.PatchRaw(ctx, pod, "status", types.StrategicMergePatchType, mustMarshal(patch))
}
