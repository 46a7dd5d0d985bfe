package apps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsv1alpha1 "github.com/quintet-operators/quintet/api/apps/v1alpha1"
	"github.com/quintet-operators/quintet/internal/podstatus"
	"github.com/quintet-operators/quintet/internal/reconcile"
	"github.com/quintet-operators/quintet/internal/rollout"
)

// stuckFinalizer keeps an object terminating.
const stuckFinalizer = "example.com/stuck"

// No pod can be resized to these: the first for its node, the second after limitResizes.
const hugeCPU, refusedCPU = "64", "9"

// world is a cluster in memory around the real reconciler and one set. It
// checks every write against the bounds and hooks, so every spec does.
type world struct {
	clock     *clocktesting.FakeClock
	sets      *fakeStore[*cloneSet]
	pods      *fakeStore[*corev1.Pod]
	claims    *fakeStore[*corev1.PersistentVolumeClaim]
	revisions *fakeStore[*appsv1.ControllerRevision]
	classes   *fakeStore[*storagev1.StorageClass]
	nodes     *fakeStore[*corev1.Node]

	reconciler *cloneSetReconciler
	verdict    reconcile.Verdict
	// writesLeft counts down to a crash.
	version, writes, writesLeft int
	violations                  []string

	// refuse, if set, is the API server's admission of pod writes.
	refuse func(after *corev1.Pod, subresource string) error
	// hooksIdle keeps the hooks' controller from acting.
	hooksIdle bool
	// created, mostPods and restarted tell what has happened since the last edit.
	created, mostPods int
	restarted         []string
}

func newWorld(set *cloneSet) *world {
	w := &world{clock: clocktesting.NewFakeClock(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))}
	w.sets, w.pods, w.claims = newFakeStore[*cloneSet](w), newFakeStore[*corev1.Pod](w), newFakeStore[*corev1.PersistentVolumeClaim](w)
	w.revisions, w.classes, w.nodes = newFakeStore[*appsv1.ControllerRevision](w), newFakeStore[*storagev1.StorageClass](w), newFakeStore[*corev1.Node](w)
	w.pods.trim, w.pods.admit, w.claims.admit = trimPod, w.admitPod, w.admitClaim
	w.classes.put(&storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: "standard"}, AllowVolumeExpansion: new(true)})
	w.sets.put(set)
	w.restart()
	return w
}

// settled returns a world whose set is ready.
func settled(replicas int32, edits ...func(*cloneSet)) *world {
	GinkgoHelper()
	w := newWorld(Web(replicas, edits...))
	w.converge()
	return w
}

func (w *world) set() *cloneSet { return w.sets.all()[0] }

func (w *world) edit(edits ...func(*cloneSet)) *world {
	before := w.set()
	w.sets.edit(before.Name, func(set *cloneSet) {
		set.Generation++
		for _, edit := range edits {
			edit(set)
		}
	})
	w.reconciler.backoffs.forgetChanged(before, w.set())
	w.created, w.mostPods, w.writes, w.restarted = 0, 0, 0, nil
	return w
}

func (w *world) restart() {
	w.writesLeft = -1
	w.reconciler = &cloneSetReconciler{
		sets: w.sets, pods: w.pods, claims: w.claims, revisions: w.revisions, classes: w.classes, nodes: w.nodes,
		clock: w.clock, recorder: &events.FakeRecorder{},
	}
	w.catchUp()
}

func (w *world) caches() []interface{ deliver(limit int) } {
	return []interface{ deliver(limit int) }{w.sets, w.pods, w.claims, w.revisions, w.classes, w.nodes}
}

func (w *world) catchUp() {
	for _, cache := range w.caches() {
		cache.deliver(math.MaxInt)
	}
}

// pass is what reconcile.Loop does, but with one action at a time, so that a seed repeats.
func (w *world) pass() {
	GinkgoHelper()
	ctx, r := context.Background(), w.reconciler
	set := byName(w.sets.cache)[0]
	s, err := r.Observe(ctx, set)
	Expect(err).NotTo(HaveOccurred())
	actions := r.Plan(set, s)
	slices.SortStableFunc(actions, func(a, b action) int { return cmp.Compare(a.stage(), b.stage()) })
	for _, a := range actions {
		if s.failures[a.stage()] == nil && r.Act(ctx, set, s, []action{a}) != nil && a.stage() == preparing {
			break
		}
	}
	Expect(w.violations).To(BeEmpty(), w.describe)
	if w.writesLeft == 0 {
		w.restart()
		return
	}
	w.sets.edit(set.Name, func(latest *cloneSet) { w.verdict = r.Report(latest, s, nil) })
}

// round is a pass with a fresh cache, then a second in which everyone else does their part.
func (w *world) round() {
	GinkgoHelper()
	w.catchUp()
	w.pass()
	w.clock.Step(time.Second)
	for _, pod := range w.pods.all() {
		w.runHooks(pod.Name)
		w.runKubelet(pod.Name)
	}
	w.runStorage()
}

// rest runs rounds until nothing has changed for a while.
func (w *world) rest() *world {
	GinkgoHelper()
	for rounds, quiet := 0, 0; quiet < 5; rounds++ {
		Expect(rounds).To(BeNumerically("<", 500), func() string { return "never comes to rest\n" + w.describe() })
		version := w.version
		if w.round(); w.version != version || w.clock.Now().Before(w.reconciler.backoffs.of(w.set()).until) {
			quiet = 0
		}
		quiet++
	}
	return w
}

func (w *world) converge() *world {
	GinkgoHelper()
	w.rest()
	Expect(w.verdict.Health).To(Equal(reconcile.IsReady), w.describe)
	return w
}

func (w *world) describe() string {
	set := w.set()
	text := fmt.Sprintf("%+v\n%v %s\n%s\n", w.verdict, set.Labels, mustMarshal(set.Spec), set.Status.UpdateRevision)
	for _, pod := range w.pods.all() {
		text += fmt.Sprintf("%s %s available=%t deleted=%t %v %v\n", pod.Name, pod.Spec.Containers[0].Image, w.serves(pod), pod.DeletionTimestamp != nil, pod.Labels, pod.Annotations)
	}
	for _, claim := range w.claims.all() {
		text += fmt.Sprintf("%s deleted=%t %v\n", claim.Name, claim.DeletionTimestamp != nil, claim.Annotations)
	}
	return text
}

// runKubelet is also the scheduler. An image whose name ends in "broken" never gets ready.
func (w *world) runKubelet(name string) {
	if pod := w.pods.truth[name]; pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed {
		if pod.DeletionTimestamp != nil && len(pod.Finalizers) == 0 {
			w.pods.erase(name)
		}
		return
	}
	w.pods.edit(name, func(pod *corev1.Pod) {
		pod.Spec.NodeName, pod.Status.Phase = cmp.Or(pod.Spec.NodeName, fmt.Sprint("node-", w.version%3)), corev1.PodRunning
		container, status := pod.Spec.Containers[0], append(pod.Status.ContainerStatuses, corev1.ContainerStatus{})[0]
		if status.Image != container.Image {
			if status.Image != "" {
				status.RestartCount++
				w.restarted = append(w.restarted, name)
			}
			status.Name, status.Image, status.ImageID, status.ContainerID = container.Name, container.Image, "id-"+container.Image, fmt.Sprint(w.version)
		}
		isResize := func(c corev1.PodCondition) bool { return c.Type == corev1.PodResizePending }
		if cpu := container.Resources.Requests.Cpu(); cpu.String() != hugeCPU || status.Resources == nil || status.Resources.Requests.Cpu().Equal(*cpu) {
			status.Resources, pod.Status.Conditions = container.Resources.DeepCopy(), slices.DeleteFunc(pod.Status.Conditions, isResize)
		} else if !slices.ContainsFunc(pod.Status.Conditions, isResize) {
			pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodResizePending, Reason: corev1.PodReasonInfeasible})
		}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{status}
		w.setReady(pod, !strings.HasSuffix(container.Image, "broken") && !slices.ContainsFunc(pod.Spec.ReadinessGates, func(gate corev1.PodReadinessGate) bool {
			return podstatus.Condition(pod, gate.ConditionType).Status != corev1.ConditionTrue
		}))
	})
}

func (w *world) setReady(pod *corev1.Pod, ready bool) {
	wanted := map[bool]corev1.ConditionStatus{true: corev1.ConditionTrue, false: corev1.ConditionFalse}[ready]
	if podstatus.Condition(pod, corev1.PodReady).Status != wanted {
		pod.Status.Conditions = append(slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady }),
			corev1.PodCondition{Type: corev1.PodReady, Status: wanted, LastTransitionTime: metav1.NewTime(w.clock.Now())})
	}
}

// runHooks is the controller behind the labels of Hooks.
func (w *world) runHooks(name string) {
	if w.hooksIdle || w.set().Spec.Lifecycle == nil {
		return
	}
	w.pods.edit(name, func(pod *corev1.Pod) {
		switch stateOf(pod) {
		case appsv1alpha1.PreparingUpdate:
			delete(pod.Labels, UpdateHookLabel)
		case appsv1alpha1.PreparingDelete:
			delete(pod.Labels, DeleteHookLabel)
		case appsv1alpha1.Updated, appsv1alpha1.Normal:
			pod.Labels[UpdateHookLabel], pod.Labels[DeleteHookLabel] = "true", "true"
		}
	})
}

// runStorage binds claims, and collects deleted claims and revisions.
func (w *world) runStorage() {
	for _, claim := range w.claims.all() {
		_, inUse := w.pods.truth[podName(w.set(), claim.Labels[appsv1alpha1.InstanceIDLabel])]
		if claim.DeletionTimestamp != nil && !inUse && len(claim.Finalizers) == 0 {
			w.claims.erase(claim.Name)
		} else if claim.Status.Phase == "" {
			w.claims.edit(claim.Name, func(c *corev1.PersistentVolumeClaim) {
				c.Status.Phase, c.Spec.StorageClassName = corev1.ClaimBound, cmp.Or(c.Spec.StorageClassName, new("standard"))
			})
		}
	}
	for _, revision := range w.revisions.all() {
		if revision.DeletionTimestamp != nil {
			w.revisions.erase(revision.Name)
		}
	}
}

func stateOf(pod *corev1.Pod) appsv1alpha1.LifecycleState {
	return appsv1alpha1.LifecycleState(pod.Labels[appsv1alpha1.LifecycleStateLabel])
}

func isLive(pod *corev1.Pod) bool {
	return pod != nil && pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodFailed && pod.Labels["app"] == "web"
}

// serves is the world's own idea of an available pod.
func (w *world) serves(pod *corev1.Pod) bool {
	if !isLive(pod) {
		return false
	}
	ready, wait := podstatus.Condition(pod, corev1.PodReady), time.Duration(byName(w.sets.cache)[0].Spec.MinReadySeconds)*time.Second
	return ready.Status == corev1.ConditionTrue && w.clock.Since(ready.LastTransitionTime.Time) >= wait &&
		stateOf(pod) == appsv1alpha1.Normal && podstatus.Condition(pod, appsv1alpha1.InPlaceUpdateReady).Status != corev1.ConditionFalse &&
		pod.Status.ContainerStatuses[0].Image == pod.Spec.Containers[0].Image &&
		(!strings.Contains(pod.Annotations[appsv1alpha1.InPlaceGraceAnnotation], "containerImages") || pod.Annotations[resizeRefusedAnnotation] != "")
}

// limitResizes is a quota that has no room for refusedCPU in a running pod.
func (w *world) limitResizes() {
	w.refuse = func(pod *corev1.Pod, subresource string) error {
		if subresource == "resize" && pod.Spec.Containers[0].Resources.Requests.Cpu().String() == refusedCPU {
			return apierrors.NewForbidden(corev1.Resource("pods"), pod.Name, errors.New("exceeded quota"))
		}
		return nil
	}
}

// budgetFor is the set's budget, which a pause rounds up for a named pod.
func budgetFor(set *cloneSet, pod *corev1.Pod) rollout.Budget {
	replicas, strategy := int(*set.Spec.Replicas), set.Spec.UpdateStrategy
	budget := rollout.NewBudget(replicas, strategy.MaxSurge, strategy.MaxUnavailable)
	if strategy.Paused && (slices.Contains(set.Spec.ScaleStrategy.PodsToDelete, pod.Name) || metav1.HasLabel(pod.ObjectMeta, appsv1alpha1.SpecifiedDeleteLabel)) {
		budget.Unavailable = max(budget.Unavailable, rollout.RoundUp(strategy.MaxUnavailable, replicas))
	}
	return budget
}

// admitPod holds the reconciler to the spec that it has seen. It is excused
// only the failures that its cache has yet to hear of.
func (w *world) admitPod(before, after *corev1.Pod, subresource string) error {
	if w.refuse != nil {
		if err := w.refuse(after, subresource); err != nil {
			return err
		}
	}
	set := byName(w.sets.cache)[0]
	replicas, budget := int(*set.Spec.Replicas), budgetFor(set, after)
	violate := func(format string, args ...any) {
		w.violations = append(w.violations, after.Name+": "+fmt.Sprintf(format, args...))
	}

	if before == nil {
		pods := 1 + len(slices.DeleteFunc(w.pods.all(), func(pod *corev1.Pod) bool {
			return !isLive(pod) || stateOf(pod) == appsv1alpha1.PreparingDelete && set.Labels[appsv1alpha1.ExcludePreparingDeleteLabel] == "true"
		}))
		if w.created, w.mostPods = w.created+1, max(w.mostPods, pods); pods > replicas+budget.Surge {
			violate("is pod %d", pods)
		}
		return nil
	}
	if hooks := set.Spec.Lifecycle; hooks != nil {
		if hooks.PreDelete != nil && before.Labels[DeleteHookLabel] == "true" && before.DeletionTimestamp == nil && after.DeletionTimestamp != nil {
			violate("passed preDelete")
		}
		if hooks.InPlaceUpdate != nil && before.Labels[UpdateHookLabel] == "true" && before.Spec.Containers[0].Image != after.Spec.Containers[0].Image {
			violate("passed inPlaceUpdate")
		}
	}
	if w.knownToServe(after.Name) && w.serves(before) && !w.serves(after) {
		available := 0
		for name, cached := range w.pods.cache {
			if name != after.Name && (w.serves(cached) || w.serves(w.pods.truth[name])) {
				available++
			}
		}
		if available < replicas-budget.Unavailable {
			violate("leaves %d available", available)
		}
	}
	return nil
}

// admitClaim lets no claim go before its pod, which a hook or a policy may yet keep.
func (w *world) admitClaim(_, after *corev1.PersistentVolumeClaim, _ string) error {
	pod := w.pods.truth[podName(w.set(), after.Labels[appsv1alpha1.InstanceIDLabel])]
	if after.DeletionTimestamp != nil && pod != nil && pod.DeletionTimestamp == nil {
		w.violations = append(w.violations, after.Name+": deleted before its pod")
	}
	return nil
}

// knownToServe is true if the cache shows a pod as serving, and not just since a moment ago.
func (w *world) knownToServe(name string) bool {
	pod, wait := w.pods.cache[name], time.Duration(byName(w.sets.cache)[0].Spec.MinReadySeconds)*time.Second
	if !w.serves(pod) {
		return false
	}
	since := slices.MaxFunc([]time.Time{
		podstatus.Condition(pod, appsv1alpha1.InPlaceUpdateReady).LastTransitionTime.Time, progressOf(pod, nil).restarted,
	}, time.Time.Compare)
	return wait == 0 || w.clock.Since(since) >= wait
}

func (w *world) live() []*corev1.Pod {
	return slices.DeleteFunc(w.pods.all(), func(pod *corev1.Pod) bool { return !isLive(pod) })
}

// images counts the live pods by their image.
func (w *world) images() map[string]int {
	counts := map[string]int{}
	for _, pod := range w.live() {
		counts[pod.Spec.Containers[0].Image]++
	}
	return counts
}

func names[T client.Object](objects []T) (found []string) {
	for _, object := range objects {
		found = append(found, object.GetName())
	}
	return found
}

// identities tells an object from a later one of its name.
func identities[T client.Object](objects []T) (found []string) {
	for _, object := range objects {
		found = append(found, object.GetName()+"/"+string(object.GetUID()))
	}
	return found
}
