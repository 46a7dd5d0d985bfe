package apps

import (
	"errors"
	"fmt"
	"maps"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsv1alpha1 "github.com/quintet-operators/quintet/api/apps/v1alpha1"
	"github.com/quintet-operators/quintet/internal/podstatus"
	"github.com/quintet-operators/quintet/internal/reconcile"
)

type counts = map[string]int

// mark edits the live pods in the order of their names, and returns the names.
func (w *world) mark(edit func(n int, pod *corev1.Pod)) []string {
	pods := names(w.live())
	for n, name := range pods {
		w.pods.edit(name, func(pod *corev1.Pod) { edit(n, pod) })
	}
	return pods
}

func (w *world) condition(conditionType string) string {
	if condition := w.set().Status.Condition(conditionType); condition != nil {
		return string(condition.Status) + "/" + condition.Reason
	}
	return ""
}

var _ = Describe("A rollout", func() {
	DescribeTable("surges no further than it has use for, and ends at its partition",
		func(replicas int, partition, surge, unavailable string, mostPods, old int) {
			for _, variant := range [][]func(*cloneSet){{}, {InPlace}, {Claim("1Gi")}, {InPlace, Claim("1Gi")}} {
				w := settled(int32(replicas), append(variant, Partition(partition), Budget(surge, unavailable))...)
				claims := identities(w.claims.all())
				w.edit(Image("web:2")).converge()
				Expect(max(w.mostPods, replicas)).To(Equal(mostPods))
				Expect(w.pods.all()).To(HaveLen(replicas))
				Expect(w.images()["web:1"]).To(Equal(old))
				Expect(identities(w.claims.all())).To(Equal(claims))
			}
		},
		Entry("leaves no surge pod behind at a partition", 8, "5", "10%", "10%", 9, 5),
		Entry("surges only for the pods beyond the partition", 8, "6", "50%", "0", 10, 6),
		Entry("rounds surge up", 10, "0", "25%", "0", 13, 0),
		Entry("rounds a partition up", 10, "25%", "0", "10%", 10, 3),
		Entry("updates one pod below 100%", 3, "99%", "0", "1", 3, 2),
		Entry("but not the only one", 1, "1%", "0", "1", 1, 1),
		Entry("caps a partition", 2, "9", "1", "1", 2, 2),
	)

	It("deletes the only pod after its successor is ready", func() {
		w := settled(1, Budget("50%", "10%"))
		w.edit(Image("web:broken")).rest()
		Expect(w.images()).To(Equal(counts{"web:1": 1, "web:broken": 1}))
		Expect(w.edit(Image("web:2")).converge().images()).To(Equal(counts{"web:2": 1}))
	})

	DescribeTable("halts at a bad image, and recovers from it", func(strategy func(*cloneSet)) {
		w := settled(5, strategy, Budget("0", "2"))
		Expect(w.edit(Image("web:broken")).rest().images()).To(Equal(counts{"web:1": 3, "web:broken": 2}))
		Expect(w.verdict.Reason).To(Equal("Updating"))
		Expect(w.edit(Image("web:1")).converge().images()).To(Equal(counts{"web:1": 5}))
	}, Entry("in place", InPlace), Entry("by recreation", Strategy(appsv1alpha1.ReCreate)))

	It("creates no surge pod while paused, and scales out by the partition", func() {
		w := settled(3, Budget("2", "0"))
		Expect(w.edit(Image("web:2"), Paused(true)).rest().created).To(BeZero())
		Expect(w.edit(Replicas(5), Partition("4")).rest().images()).To(Equal(counts{"web:1": 4, "web:2": 1}))
	})

	DescribeTable("opens the readiness gate of a pod that it does not update", func(edit func(*cloneSet)) {
		w := newWorld(Web(2, edit, func(s *cloneSet) {
			s.Spec.Template.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: appsv1alpha1.InPlaceUpdateReady}}
		}))
		Expect(w.converge().set().Status.ReadyReplicas).To(BeEquivalentTo(2))
	}, Entry("while paused", Paused(true)), Entry("under OnDelete", Strategy(appsv1alpha1.OnDelete)))

	It("leaves pods to the user under OnDelete", func() {
		w := settled(2, Strategy(appsv1alpha1.OnDelete))
		Expect(w.edit(Image("web:2")).converge().images()).To(Equal(counts{"web:1": 2}))
		w.pods.edit(w.live()[0].Name, w.pods.terminate)
		Expect(w.converge().images()).To(Equal(counts{"web:1": 1, "web:2": 1}))
	})

	It("rolls nothing back when the partition is raised", func() {
		w := settled(4, Partition("2")).edit(Image("web:2")).converge()
		Expect(w.edit(Partition("4")).converge().images()).To(Equal(counts{"web:1": 2, "web:2": 2}))
	})

	It("keeps the newest unused revisions, and those that pods are of", func() {
		w := settled(2, Partition("1"), func(s *cloneSet) { s.Spec.RevisionHistoryLimit = new(int32(1)) })
		for n := 2; n <= 5; n++ {
			w.edit(Image(fmt.Sprint("web:", n)), Partition("0"), Strategy(appsv1alpha1.OnDelete)).converge()
		}
		var numbers []int64
		for _, revision := range w.revisions.all() {
			numbers = append(numbers, revision.Revision)
		}
		Expect(numbers).To(ConsistOf(int64(1), int64(4), int64(5)))
	})

	It("takes another name for a revision whose name is taken", func() {
		taken := copyOf(settled(0).revisions.all()[0])
		taken.OwnerReferences[0].UID = "another"
		w := newWorld(Web(1))
		w.revisions.put(taken)
		Expect(w.converge().set().Status.UpdateRevision).NotTo(Equal(taken.Name))
		Expect(w.set().Status.CollisionCount).To(HaveValue(BeEquivalentTo(1)))
	})

	DescribeTable("takes pods in order", func(strategy func(*appsv1alpha1.UpdateStrategy), labels []map[string]string, order []int) {
		w := settled(int32(len(labels)), InPlace, Budget("0", "1"), func(s *cloneSet) { strategy(&s.Spec.UpdateStrategy) })
		pods := w.mark(func(n int, pod *corev1.Pod) { maps.Copy(pod.Labels, labels[n]) })
		var wanted []string
		for _, n := range order {
			wanted = append(wanted, pods[n])
		}
		Expect(w.edit(Image("web:2")).converge().restarted).To(Equal(wanted))
	},
		Entry("of weight", func(s *appsv1alpha1.UpdateStrategy) {
			s.PriorityStrategy = &appsv1alpha1.PriorityStrategy{WeightPriority: []appsv1alpha1.WeightTerm{
				{Weight: 30, MatchSelector: metav1.LabelSelector{MatchLabels: map[string]string{"a": "y"}}},
				{Weight: 20, MatchSelector: metav1.LabelSelector{MatchLabels: map[string]string{"b": "y"}}},
			}}
		}, []map[string]string{{}, {"b": "y"}, {"a": "y", "b": "y"}, {"a": "y"}}, []int{2, 3, 1, 0}),
		Entry("of keys", func(s *appsv1alpha1.UpdateStrategy) {
			s.PriorityStrategy = &appsv1alpha1.PriorityStrategy{OrderPriority: []appsv1alpha1.OrderTerm{{OrderedKey: "a"}, {OrderedKey: "b"}}}
		}, []map[string]string{{"b": "99"}, {"a": "rack-9"}, {"a": "rack-10"}, {}}, []int{3, 2, 1, 0}),
		Entry("scattered", func(s *appsv1alpha1.UpdateStrategy) {
			s.ScatterStrategy = []appsv1alpha1.ScatterTerm{{Key: "leader", Value: "y"}}
		}, []map[string]string{{"leader": "y"}, {"leader": "y"}, {}, {}, {}, {}}, []int{2, 0, 3, 4, 1, 5}),
	)

	It("has a deadline that starts with it, and clears", func() {
		w := settled(2, func(s *cloneSet) { s.Spec.ProgressDeadlineSeconds = new(int32(60)) })
		Expect(w.condition(appsv1alpha1.Progressing)).To(Equal("True/CloneSetAvailable"))
		w.clock.Step(time.Hour)
		Expect(w.edit(Image("web:broken")).rest().condition(appsv1alpha1.Progressing)).To(Equal("True/CloneSetUpdated"))
		Expect(w.verdict.RequeueAfter).To(BeNumerically("~", 50*time.Second, 10*time.Second))
		w.clock.Step(time.Minute)
		Expect(w.rest().condition(appsv1alpha1.Progressing)).To(Equal("False/ProgressDeadlineExceeded"))
		Expect(w.verdict.Health).To(Equal(reconcile.IsStalled))
		Expect(w.edit(Paused(true)).rest().condition(appsv1alpha1.Progressing)).To(Equal("True/CloneSetPaused"))
		Expect(w.edit(Paused(false), Image("web:2"), Partition("1")).converge().condition(appsv1alpha1.Progressing)).To(Equal("True/ProgressPartitionAvailable"))
	})
})

var _ = Describe("An update in place", func() {
	It("costs three writes a pod, after two to create it and before one to delete it", func() {
		w := settled(0, InPlace)
		Expect(w.edit(Replicas(10)).converge().writes).To(Equal(20))
		Expect(w.edit(Image("web:2")).converge().writes).To(Equal(30+2), "two are of the revision")
		Expect(w.edit(Replicas(0)).converge().writes).To(Equal(10))
	})

	DescribeTable("that restarts nothing uses neither surge nor budget", func(edit func(*cloneSet)) {
		w := settled(5, InPlace, Budget("3", "0"), CPU("1"), Grace(30))
		w.edit(edit).round()
		Expect(w.live()).To(HaveEach(And(Satisfy(w.serves), HaveField("Labels", HaveKeyWithValue("controller-revision-hash", w.set().Status.UpdateRevision)))))
		Expect(w.converge().created).To(BeZero())
	}, Entry("for an annotation", Annotate("x")), Entry("for CPU", CPU("2")))

	It("gives way to recreation when a variable reads the metadata", func() {
		w := settled(2, InPlace, func(s *cloneSet) {
			s.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "NOTE", ValueFrom: &corev1.EnvVarSource{
				FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['note']"},
			}}}
		})
		w.edit(Annotate("x"), Strategy(appsv1alpha1.InPlaceOnly)).rest()
		Expect(w.condition(appsv1alpha1.FailedUpdate)).To(Equal("True/NotUpdatableInPlace"))
		Expect(w.verdict.Message).To(ContainSubstring("variable NOTE"))
		Expect(w.edit(InPlace).converge().created).To(Equal(2))
		Expect(w.condition(appsv1alpha1.FailedUpdate)).To(BeEmpty())
	})

	Context("to a size", func() {
		sizes := []TableEntry{Entry("that is refused", refusedCPU), Entry("that the node cannot fit", hugeCPU)}

		DescribeTable("gives way to recreation", func(cpu string) {
			w := settled(2, InPlace, CPU("1"))
			w.limitResizes()
			Expect(w.edit(CPU(cpu)).converge().created).To(Equal(2))
		}, sizes)

		DescribeTable("is mended in the pods that are left", func(cpu string) {
			w := settled(3, InPlace, CPU("1"), Budget("0", "1"))
			w.limitResizes()
			w.edit(CPU(cpu))
			for range 3 {
				w.round()
			}
			left := identities(w.live())
			Expect(left).To(HaveLen(2))
			Expect(identities(w.edit(CPU("2")).converge().live())).To(ContainElements(left))
			Expect(w.live()).To(HaveEach(WithTransform(func(pod *corev1.Pod) string { return pod.Spec.Containers[0].Resources.Requests.Cpu().String() }, Equal("2"))))
		}, sizes)

		It("that is refused keeps the image that came with it for the next size", func() {
			w := settled(1, Strategy(appsv1alpha1.InPlaceOnly), CPU("1"))
			w.limitResizes()
			Expect(w.edit(CPU(refusedCPU), Image("web:2")).rest().images()).To(Equal(counts{"web:1": 1}))
			Expect(w.set().Status.AvailableReplicas).To(BeEquivalentTo(1))
			Expect(w.edit(CPU("2")).converge().images()).To(Equal(counts{"web:2": 1}))
		})

		It("that someone else asked for is left to them", func() {
			w := settled(1, CPU("1"))
			w.edit().mark(func(_ int, pod *corev1.Pod) {
				pod.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse(hugeCPU)
			})
			Expect(w.converge().writes).To(BeZero())
			Expect(podstatus.Condition(w.live()[0], corev1.PodResizePending).Reason).To(Equal(corev1.PodReasonInfeasible))
		})
	})

	DescribeTable("to an image that a policy refuses ends with the next template", func(grace int, image string, restarts int) {
		for _, variant := range [][]func(*cloneSet){{}, {Hooks(true)}} {
			w := settled(2, append(variant, InPlace, Grace(int32(grace)))...)
			w.refuse = func(pod *corev1.Pod, _ string) error {
				return map[string]error{"web:unsigned": errors.New("unsigned")}[pod.Spec.Containers[0].Image]
			}
			Expect(w.edit(Image("web:unsigned")).rest().condition(appsv1alpha1.FailedUpdate)).To(Equal("True/FailedUpdate"))
			Expect(w.edit(Image(image)).converge().images()).To(Equal(counts{image: 2}))
			Expect(w.restarted).To(HaveLen(restarts))
			Expect(w.created).To(BeZero())
		}
	},
		Entry("a rollback", 0, "web:1", 0),
		Entry("a rollback after the grace period", 2, "web:1", 0),
		Entry("another image after the grace period", 2, "web:2", 2),
	)

	It("that is taken back in the grace period restarts nothing", func() {
		w := settled(1, InPlace, Grace(30))
		w.edit(Image("web:2")).rest()
		Expect(w.edit(Image("web:1")).converge().restarted).To(BeEmpty())
	})

	It("that another overtakes in the grace period is still made", func() {
		w := settled(1, InPlace, Grace(30))
		w.edit(Image("web:2")).rest().edit(Annotate("x")).rest()
		Expect(w.images()).To(Equal(counts{"web:1": 1}))
		w.clock.Step(time.Minute)
		Expect(w.converge().images()).To(Equal(counts{"web:2": 1}))
	})

	It("completes for a new tag of the same image", func() {
		w := settled(1, InPlace)
		w.edit(Image("web:same")).catchUp()
		w.pass()
		w.mark(func(_ int, pod *corev1.Pod) { pod.Status.ContainerStatuses[0].ContainerID = "restarted" })
		w.catchUp()
		w.pass()
		Expect(podstatus.Condition(w.live()[0], appsv1alpha1.InPlaceUpdateReady).Status).To(Equal(corev1.ConditionTrue))

		w.mark(func(_ int, pod *corev1.Pod) { w.setReady(pod, true) })
		w.catchUp()
		w.pass()
		Expect(w.verdict.Health).To(Equal(reconcile.IsReady))
	})

	It("keeps a pod unready through the grace period before it changes the image", func() {
		w := settled(1, InPlace, Grace(30))
		w.edit(Image("web:2")).rest()
		Expect(w.images()).To(Equal(counts{"web:1": 1}))
		Expect(w.set().Status).To(And(HaveField("ReadyReplicas", BeZero()), HaveField("UpdatedReplicas", BeEquivalentTo(1))))
		w.clock.Step(w.verdict.RequeueAfter)
		Expect(w.converge().images()).To(Equal(counts{"web:2": 1}))
	})

	It("makes a pod unready without waiting for its kubelet", func() {
		w := settled(1, InPlace)
		w.edit(Image("web:2")).catchUp()
		w.pass()
		Expect(podstatus.Condition(w.live()[0], corev1.PodReady).Status).To(Equal(corev1.ConditionFalse))
	})

	It("finishes although annotations are emptied in the grace period", func() {
		w := settled(1, InPlace, Grace(30), Annotate("x"))
		w.edit(Image("web:2"), func(s *cloneSet) { s.Spec.Template.Annotations = nil }).rest()
		Expect(w.live()[0].Annotations).NotTo(HaveKey("note"))
		w.mark(func(_ int, pod *corev1.Pod) { pod.Annotations = nil })
		Expect(w.converge().images()).To(Equal(counts{"web:2": 1}))
	})
})

var _ = Describe("A hook", func() {
	state := func(w *world) appsv1alpha1.LifecycleState { return stateOf(w.rest().live()[0]) }
	label := func(w *world, key, value string) { w.mark(func(_ int, pod *corev1.Pod) { pod.Labels[key] = value }) }
	idle := func(edits ...func(*cloneSet)) *world {
		w := settled(1, edits...)
		w.hooksIdle = true
		return w
	}

	It("keeps a new pod unavailable until it is complete, even through an update in place", func() {
		w := newWorld(Web(1, InPlace, func(s *cloneSet) {
			s.Spec.Lifecycle = &appsv1alpha1.Lifecycle{PreNormal: &appsv1alpha1.Hook{FinalizersHandler: []string{"example.com/warm"}}}
		}))
		Expect(state(w)).To(Equal(appsv1alpha1.PreparingNormal))
		Expect(w.verdict.Message).To(ContainSubstring("lifecycle.preNormal"))
		Expect(state(w.edit(Image("web:2")))).To(Equal(appsv1alpha1.PreparingNormal))
		Expect(w.restarted).To(HaveLen(1))
		w.mark(func(_ int, pod *corev1.Pod) { pod.Finalizers = []string{"example.com/warm"} })
		Expect(state(w)).To(Equal(appsv1alpha1.Normal))
	})

	It("must have all of its labels back before an updated pod is Normal", func() {
		w := idle(InPlace, Hooks(false), func(s *cloneSet) { s.Spec.Lifecycle.InPlaceUpdate.LabelsHandler["second"] = "true" })
		Expect(state(w.edit(Image("web:2")))).To(Equal(appsv1alpha1.PreparingUpdate))
		label(w, UpdateHookLabel, "false")
		Expect(state(w)).To(Equal(appsv1alpha1.Updated))
		label(w, UpdateHookLabel, "true")
		Expect(state(w)).To(Equal(appsv1alpha1.Updated))
		label(w, "second", "true")
		Expect(state(w)).To(Equal(appsv1alpha1.Normal))
	})

	It("is put back on an Updated pod that is picked again", func() {
		w := idle(InPlace, Hooks(false))
		w.edit(Image("web:2")).rest()
		label(w, UpdateHookLabel, "false")
		Expect(state(w)).To(Equal(appsv1alpha1.Updated))
		Expect(state(w.edit(Image("web:3")))).To(Equal(appsv1alpha1.PreparingUpdate))
		Expect(w.live()[0].Labels).To(HaveKeyWithValue(UpdateHookLabel, "true"))
	})

	It("lets a pod return to Normal, with no restart, after a rollback", func() {
		w := idle(InPlace, Hooks(true))
		Expect(state(w.edit(Image("web:2")))).To(Equal(appsv1alpha1.PreparingUpdate))
		Expect(w.edit(Image("web:1")).converge().restarted).To(BeEmpty())
	})

	DescribeTable("before deletion, when the set grows again", func(markNotReady bool, created int) {
		w := idle(Hooks(markNotReady))
		Expect(state(w.edit(Replicas(0)))).To(Equal(appsv1alpha1.PreparingDelete))
		w.edit(Replicas(1)).rest().hooksIdle = false
		Expect(w.converge().created).To(Equal(created))
	}, Entry("gives the pod back", false, 0), Entry("does not give back a pod that it made unready", true, 1))

	DescribeTable("before deletion gives back an old pod too", func(edit func(*cloneSet)) {
		w := idle(Hooks(false), edit)
		pods := identities(w.pods.all())
		Expect(state(w.edit(Replicas(0), Image("web:2")))).To(Equal(appsv1alpha1.PreparingDelete))
		w.edit(Replicas(1)).rest().hooksIdle = false
		Expect(identities(w.rest().pods.all())).To(Equal(pods))
	}, Entry("while paused", Paused(true)), Entry("under InPlaceOnly", Strategy(appsv1alpha1.InPlaceOnly)))

	It("keeps a released pod that returns to a full set until it lets go", func() {
		w := idle(Hooks(false), Claim("1Gi"))
		released := w.mark(func(_ int, pod *corev1.Pod) { pod.Labels["app"] = "quarantined" })[0]
		w.converge().pods.edit(released, func(pod *corev1.Pod) { pod.Labels["app"] = "web" })
		Expect(stateOf(w.rest().pods.truth[released])).To(Equal(appsv1alpha1.PreparingDelete))
		w.hooksIdle = false
		Expect(w.converge().pods.truth).NotTo(HaveKey(released))
		Expect(w.claims.all()).To(HaveLen(2))
	})

	It("does not hold up a replacement if the set's label says so", func() {
		w := idle(Hooks(false))
		Expect(w.edit(Delete(w.live()[0].Name)).rest().created).To(BeZero())
		Expect(w.edit(func(s *cloneSet) { s.Labels = map[string]string{appsv1alpha1.ExcludePreparingDeleteLabel: "true"} }).rest().created).To(Equal(1))
	})
})
