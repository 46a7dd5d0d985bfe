package apps

import (
	"errors"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	appsv1alpha1 "github.com/quintet-operators/quintet/api/apps/v1alpha1"
	"github.com/quintet-operators/quintet/api/rules"
)

var _ = Describe("Scaling", func() {
	cost := func(value string) func(*corev1.Pod) {
		return func(pod *corev1.Pod) { pod.Annotations[corev1.PodDeletionCost] = value }
	}

	DescribeTable("in takes first the pod that", func(loser, keeper func(*corev1.Pod)) {
		w := settled(2)
		pods := w.mark(func(n int, pod *corev1.Pod) {
			[]func(*corev1.Pod){keeper, loser}[n](pod)
			pod.Spec.NodeName = fmt.Sprint("own-", n)
		})
		Expect(names(w.edit(Replicas(1)).converge().live())).To(Equal(pods[:1]))
	},
		Entry("is pending, whatever it costs", func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodPending }, cost("-9")),
		Entry("costs less", cost("-1"), cost("0")),
		Entry("has a malformed cost", cost("+9"), cost("1")),
		Entry("was ready later", cost("0"), func(pod *corev1.Pod) { pod.Status.Conditions[0].LastTransitionTime.Time = time.Unix(1, 0) }),
		Entry("has restarted more", func(pod *corev1.Pod) { pod.Status.ContainerStatuses[0].RestartCount = 3 }, cost("0")),
		Entry("is newer", cost("0"), func(pod *corev1.Pod) { pod.CreationTimestamp.Time = time.Unix(1, 0) }),
		Entry("is labelled", func(pod *corev1.Pod) { pod.Labels[appsv1alpha1.SpecifiedDeleteLabel] = "" }, cost("-9")),
	)

	It("in leaves the zones even", func() {
		w := settled(6, func(s *cloneSet) {
			s.Spec.Template.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{TopologyKey: "zone"}}
		})
		w.mark(func(n int, pod *corev1.Pod) {
			pod.Spec.NodeName = fmt.Sprint("aabbbb"[n:n+1], n)
			w.nodes.put(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: pod.Spec.NodeName, Labels: map[string]string{"zone": pod.Spec.NodeName[:1]}}})
		})
		Expect(w.edit(Replicas(2)).converge().live()).To(ConsistOf(HaveField("Spec.NodeName", HavePrefix("a")), HaveField("Spec.NodeName", HavePrefix("b"))))
	})

	It("in takes old pods beyond the partition before updated ones", func() {
		w := settled(6, Partition("3")).edit(Image("web:2")).converge()
		Expect(w.edit(Paused(true), Partition("2"), Replicas(4)).converge().images()).To(Equal(counts{"web:1": 2, "web:2": 2}))
	})

	It("in is not held up by minReadySeconds", func() {
		w := newWorld(Web(5, func(s *cloneSet) { s.Spec.MinReadySeconds = 99999 })).rest()
		Expect(w.set().Status).To(And(HaveField("ReadyReplicas", BeEquivalentTo(5)), HaveField("AvailableReplicas", BeZero())))
		Expect(w.edit(Replicas(3)).rest().pods.all()).To(HaveLen(3))
		w.clock.Step(w.verdict.RequeueAfter)
		w.converge()
	})

	It("out keeps to its limit of unavailable pods", func() {
		w := newWorld(Web(9, Image("web:broken"), func(s *cloneSet) { s.Spec.ScaleStrategy.MaxUnavailable = new(intstr.Parse("20%")) }))
		Expect(w.rest().created).To(Equal(2))
		Expect(w.verdict.Reason).To(Equal("ScaleUpLimited"))
		w.edit(Image("web:2")).converge()
	})

	It("out backs off from a refusal, however often it is woken", func() {
		w := newWorld(Web(100))
		w.refuse = func(*corev1.Pod, string) error { return errors.New("exceeded quota") }
		for range 60 {
			w.round()
		}
		Expect(w.writes).To(BeNumerically("<", 12))
		Expect(w.condition(appsv1alpha1.FailedScale)).To(Equal("True/FailedCreate"))
	})

	It("replaces a named pod within the budget, by surge if need be", func() {
		w := settled(2, Budget("1", "0"))
		pods := names(w.live())
		Expect(names(w.edit(Delete(pods...)).converge().live())).NotTo(ContainElement(BeElementOf(pods)))
		Expect(w.mostPods).To(Equal(3))
	})

	It("replaces named pods one by one while a pause rules out the surge", func() {
		w := settled(3, Budget("1", "20%"), Paused(true))
		pods := names(w.live())
		Expect(names(w.edit(Delete(pods...)).converge().live())).NotTo(ContainElement(BeElementOf(pods)))
		Expect(w.mostPods).To(Equal(3))
	})

	It("keeps the only pod that serves when a failed surge is paused", func() {
		w := settled(1, Budget("1", "20%")).edit(Image("web:broken")).rest()
		Expect(w.edit(Paused(true)).rest().images()).To(HaveKeyWithValue("web:1", 1))
	})

	It("mends the broken replacement of a named pod, though that pod takes up the surge", func() {
		w := settled(1, Budget("1", "0"))
		w.edit(Image("web:broken"), Delete(w.live()[0].Name)).rest()
		Expect(w.edit(Image("web:2")).converge().images()).To(Equal(counts{"web:2": 1}))
	})

	It("replaces a failed pod and cleans it up, ever more slowly if it fails at once", func() {
		w := settled(1).edit()
		fail := func() { w.mark(func(_ int, pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed }) }
		fail()
		Expect(w.converge().pods.all()).To(ConsistOf(HaveField("Status.Phase", corev1.PodRunning)))
		for range 60 {
			fail()
			w.round()
		}
		Expect(w.created).To(BeNumerically("<", 12))
	})

	It("releases a pod that stops matching, with its claims", func() {
		w := settled(1, Claim("1Gi"))
		w.mark(func(_ int, pod *corev1.Pod) { pod.Labels["app"] = "quarantined" })
		w.converge()
		ownedAndNot := ConsistOf(HaveField("OwnerReferences", BeEmpty()), HaveField("OwnerReferences", HaveLen(1)))
		Expect(w.pods.all()).To(ownedAndNot)
		Expect(w.claims.all()).To(ownedAndNot)
	})

	It("never passes the protection label on", func() {
		w := settled(1, Claim("1Gi"), func(s *cloneSet) {
			s.Labels, s.Spec.Template.Labels[rules.ProtectionLabel] = map[string]string{rules.ProtectionLabel: "Always"}, "Always"
		})
		Expect([]map[string]string{w.live()[0].Labels, w.claims.all()[0].Labels, w.revisions.all()[0].Labels}).To(HaveEach(Not(HaveKey(rules.ProtectionLabel))))

		w.edit(InPlace, func(s *cloneSet) { s.Spec.Template.Labels[rules.ProtectionLabel] = "Cascading" }).converge()
		Expect(w.created).To(BeZero())
		Expect(w.live()[0].Labels).NotTo(HaveKey(rules.ProtectionLabel))
	})
})

var _ = Describe("Claims", func() {
	size := func(value string) OmegaMatcher {
		return HaveField("Spec.Resources.Requests", HaveKeyWithValue(corev1.ResourceStorage, WithTransform(func(q resource.Quantity) string { return q.String() }, Equal(value))))
	}
	stickWhileTerminating := func(_ int, pod *corev1.Pod) {
		pod.Finalizers, pod.DeletionTimestamp = []string{stuckFinalizer}, &metav1.Time{Time: time.Unix(1, 0)}
	}

	It("go with a pod that is scaled in or named", func() {
		w := settled(3, Claim("1Gi"))
		Expect(w.edit(Replicas(2)).converge().claims.all()).To(HaveLen(2))
		named := w.live()[0].Name
		Expect(names(w.edit(Delete(named)).converge().claims.all())).To(And(HaveLen(2), Not(ContainElement("data-"+named))))
	})

	It("stay with a pod whose deletion is refused", func() {
		w := settled(1, Claim("1Gi"))
		w.refuse = func(*corev1.Pod, string) error { return errors.New("a policy forbids it") }
		Expect(w.edit(Replicas(0)).rest().condition(appsv1alpha1.FailedScale)).To(Equal("True/FailedDelete"))
		Expect(w.edit(Replicas(1)).converge().claims.all()).To(ConsistOf(HaveField("DeletionTimestamp", BeNil())))
	})

	It("of a failed pod that is labelled for deletion wait for its hook, and then go", func() {
		w := settled(1, Claim("1Gi"), Hooks(false))
		failed := w.mark(func(_ int, pod *corev1.Pod) {
			pod.Status.Phase, pod.Labels[appsv1alpha1.SpecifiedDeleteLabel] = corev1.PodFailed, "true"
		})[0]
		w.hooksIdle = true
		Expect(w.rest().claims.truth["data-"+failed].DeletionTimestamp).To(BeNil())
		w.hooksIdle = false
		Expect(w.converge().claims.truth).NotTo(HaveKey("data-" + failed))
	})

	It("wait for the replacement of an evicted pod, which has its name", func() {
		w := settled(1, Claim("1Gi"))
		claims, pods := identities(w.claims.all()), w.mark(stickWhileTerminating)
		Expect(w.rest().verdict.Reason).To(Equal("WaitingForTermination"))
		w.pods.erase(pods[0])
		Expect(names(w.converge().live())).To(Equal(pods))
		Expect(identities(w.claims.all())).To(Equal(claims))
	})

	It("are not waited for with disablePVCReuse: a stuck pod's replacement has a new ID", func() {
		w := settled(1, Claim("1Gi"), NoReuse)
		stuck := w.mark(stickWhileTerminating)[0]
		Expect(names(w.converge().live())).To(ConsistOf(Not(Equal(stuck))))
		Expect(w.claims.truth["data-"+stuck].DeletionTimestamp).NotTo(BeNil())
	})

	It("hold up no other pod while one is terminating", func() {
		w := settled(1, Claim("1Gi"), func(s *cloneSet) { s.Spec.VolumeClaimTemplates[0].Finalizers = []string{stuckFinalizer} })
		w.edit(Replicas(0)).converge()
		Expect(w.edit(Replicas(3)).converge().claims.all()).To(HaveLen(4))
	})

	It("are made for pods of an old revision after their template was dropped", func() {
		w := settled(2, Claim("1Gi"))
		w.edit(Replicas(4), Partition("4"), func(s *cloneSet) {
			s.Spec.VolumeClaimTemplates, s.Spec.Template.Spec.Containers[0].VolumeMounts = nil, nil
		})
		Expect(w.converge().live()).To(HaveEach(HaveField("Spec.Volumes", HaveLen(1))))
		Expect(w.claims.all()).To(HaveLen(4))
	})

	It("grow, and the pod is recreated on them, when image and size change together", func() {
		w := settled(2, InPlace, Claim("1Gi"))
		claims := identities(w.claims.all())
		Expect(w.edit(Image("web:2"), Claim("2Gi")).converge().created).To(Equal(2))
		Expect(w.claims.all()).To(And(HaveEach(size("2Gi")), WithTransform(identities[*corev1.PersistentVolumeClaim], Equal(claims))))
	})

	It("are reported if their class cannot grow them, and start no rollout", func() {
		w := settled(1, Claim("1Gi"))
		w.classes.erase("standard")
		Expect(w.edit(Claim("2Gi")).converge().created).To(BeZero())
		Expect(w.claims.all()).To(HaveEach(size("1Gi")))
		Expect(w.condition(appsv1alpha1.ClaimsUndersized)).To(Equal("True/ClassForbidsExpansion"))
	})

	DescribeTable("are reported while a write to them is refused", func(edit func(*cloneSet), conditionType, reason string) {
		w := settled(2, Claim("1Gi"), NoReuse)
		w.claims.admit = func(_, _ *corev1.PersistentVolumeClaim, _ string) error { return errors.New("a policy forbids it") }
		Expect(w.edit(edit).converge().condition(conditionType)).To(Equal("True/" + reason))
		w.claims.admit = w.admitClaim
		Expect(w.converge().condition(conditionType)).To(BeEmpty())
	},
		Entry("that grows them", Claim("2Gi"), appsv1alpha1.ClaimsUndersized, "ExpansionRefused"),
		Entry("that deletes them", Replicas(1), appsv1alpha1.FailedScale, "FailedTidy"),
	)

	It("that have no pod are kept as spares, which no rollout swaps in", func() {
		w := settled(3, Claim("1Gi"))
		pods := names(w.live())
		w.pods.erase(pods[0])
		Expect(names(w.edit(Replicas(2), Image("web:2")).converge().live())).To(Equal(pods[1:]))
		Expect(names(w.edit(Replicas(3)).converge().live())).To(Equal(pods))
	})

	It("all survive a restore that brings the set back first", func() {
		backup, w := settled(2, Claim("1Gi")), settled(2, Claim("1Gi"))
		for _, claim := range backup.claims.all() {
			claim.UID, claim.OwnerReferences = "", nil
			w.claims.put(claim)
		}
		for _, pod := range backup.pods.all() {
			pod.UID, pod.OwnerReferences, pod.Status = "", nil, corev1.PodStatus{}
			w.pods.put(pod)
		}
		Expect(w.converge().claims.all()).To(HaveLen(4))

		By("naming the pods that started empty")
		Expect(names(w.edit(Delete(names(w.live())...)).converge().live())).To(Equal(names(backup.live())))
	})
})
