package carrier

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest/komega"

	api "github.com/quintet-operators/quintet/api/carrier/v1alpha1"
	"github.com/quintet-operators/quintet/api/status"
	"github.com/quintet-operators/quintet/internal/testenv"
)

var _ = Describe("A Squad", func() {
	var namespace string
	var squad *api.Squad
	BeforeEach(func(ctx context.Context) {
		namespace = env.Namespace(ctx)
		squad = aSquad(namespace, 4)
	})
	settles := func(reason string, tally map[string]int) {
		GinkgoHelper()
		Eventually(komega.Object(squad)).Should(testenv.HaveCondition(status.Ready, "True", reason))
		Expect(tallyOf(serversIn(namespace))).To(Equal(tally))
	}

	It("scales through its subresource, whose selector finds its pods", func(ctx context.Context) {
		createReady(ctx, squad)
		scale := &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: 2}}
		Expect(env.Client.SubResource("scale").Update(ctx, squad, client.WithSubResourceBody(scale))).To(Succeed())
		settles("Available", map[string]int{"1 ready": 2})
		Expect(scale.Status.Selector).To(Equal(api.SquadLabel + "=game"))
		Expect(podOf(serversIn(namespace)[0]).Labels).To(HaveKeyWithValue(api.SquadLabel, "game"))
	})

	It("makes a deleted set again", func(ctx context.Context) {
		createReady(ctx, squad)
		set := setsIn(namespace)[0]
		Expect(env.Client.Delete(ctx, &set)).To(Succeed())
		Eventually(setsIn).WithArguments(namespace).Should(ConsistOf(And(HaveField("UID", Not(Equal(set.UID))), HaveField("Status.ReadyReplicas", int32(4)))))
	})

	DescribeTable("rolls out around a match, and finishes when that ends",
		func(ctx context.Context, strategy api.SquadStrategy) {
			squad.Spec.Strategy = strategy
			createReady(ctx, squad)
			match := serversIn(namespace)[0]
			allocate(match)
			change(squad, func() { setImage(squad, imageV2) })
			settles("Available", map[string]int{"1 allocated": 1, "2 ready": 3})
			Expect(squad.Status).To(And(HaveField("Replicas", int32(4)), HaveField("ReadyReplicas", int32(3)),
				HaveField("AllocatedReplicas", int32(1)), HaveField("UpdatedReplicas", int32(3)), HaveField("Revision", int64(2))))

			change(match, func() { match.End(api.Shutdown) })
			expectServers(namespace, map[string]int{"2 ready": 4})
		},
		Entry("by default", api.SquadStrategy{}),
		Entry("Recreate", api.SquadStrategy{Type: api.Recreate}),
		Entry("CanaryUpdate", api.SquadStrategy{Type: api.CanaryUpdate, CanaryUpdate: &api.CanaryUpdateStrategy{Threshold: amount("100%")}}),
		Entry("InplaceUpdate", api.SquadStrategy{Type: api.InplaceUpdate}),
	)

	It("holds a canary at its threshold, which it never rewrites, and rolls back past it", func(ctx context.Context) {
		squad.Spec.Strategy = api.SquadStrategy{Type: api.CanaryUpdate, CanaryUpdate: &api.CanaryUpdateStrategy{Threshold: amount("1")}}
		createReady(ctx, squad)
		change(squad, func() { setImage(squad, imageV2) })
		settles("HeldAtThreshold", map[string]int{"1 ready": 3, "2 ready": 1})

		change(squad, func() { squad.Spec.RollbackTo = &api.Rollback{} })
		settles("Available", map[string]int{"1 ready": 4})
		Expect(squad.Spec.RollbackTo).To(BeNil())
		Expect(squad.Spec.Strategy.CanaryUpdate.Threshold).To(HaveValue(Equal(intstr.FromInt32(1))))
		Expect(squad.Status.Revision).To(BeEquivalentTo(3))
	})

	It("updates in place after the game has drained, and rolls back in the same pod", func(ctx context.Context) {
		squad.Spec.Replicas, squad.Spec.Template.Spec.DeletableGates = 2, []string{"retired"}
		squad.Spec.Strategy = api.SquadStrategy{Type: api.InplaceUpdate, InplaceUpdate: &api.InplaceUpdateStrategy{Threshold: amount("1")}}
		createReady(ctx, squad)
		drain := func() *api.GameServer {
			GinkgoHelper()
			Eventually(func() []*api.GameServer { return those(serversIn(namespace), isDrainingForUpdate) }).Should(HaveLen(1))
			server := those(serversIn(namespace), isDrainingForUpdate)[0]
			Expect(podOf(server).Spec.Containers[0].Image).To(Equal(imageOf(server)))
			openGate(server, "retired")
			return server
		}

		change(squad, func() { setImage(squad, imageV2) })
		server := drain()
		uid := podOf(server).UID
		settles("HeldAtThreshold", map[string]int{"1 ready": 1, "2 ready": 1})
		Expect(podOf(server)).To(And(HaveField("UID", uid), HaveField("Status.ContainerStatuses", ConsistOf(HaveField("Image", imageV2)))))
		Expect(setsIn(namespace)).To(HaveLen(1))

		change(squad, func() { squad.Spec.RollbackTo = &api.Rollback{Revision: 1} })
		drain()
		settles("Available", map[string]int{"1 ready": 2})
		Expect(podOf(server).UID).To(Equal(uid))
	})

	It("scales but does not roll out while paused", func(ctx context.Context) {
		createReady(ctx, squad)
		change(squad, func() { squad.Spec.Paused, squad.Spec.Replicas = true, 5; setImage(squad, imageV2) })
		settles("Paused", map[string]int{"1 ready": 5})
		change(squad, func() { squad.Spec.Paused = false })
		settles("Available", map[string]int{"2 ready": 5})
	})

	It("tells of a revision that it does not have", func(ctx context.Context) {
		createReady(ctx, squad)
		Expect(env.Warnings(func() { change(squad, func() { squad.Spec.RollbackTo = &api.Rollback{Revision: 7} }) })).To(ContainElement(ContainSubstring("no such revision")))
		Eventually(komega.ObjectList(&corev1.EventList{}, client.InNamespace(namespace))).Should(
			HaveField("Items", ContainElement(HaveField("Reason", "SquadRollbackRevisionNotFound"))))
		Expect(komega.Object(squad)()).To(HaveField("Spec.RollbackTo", BeNil()))
	})

	It("adopts the set and the archive that its predecessor left, and no other Squad's", func(ctx context.Context) {
		squad.Spec.Replicas, squad.Spec.Strategy.Type = 1, api.InplaceUpdate
		createReady(ctx, squad)
		change(squad, func() { setImage(squad, imageV2) })
		settles("Available", map[string]int{"2 ready": 1})
		server := serversIn(namespace)[0]
		Expect(env.Client.Delete(ctx, squad, client.PropagationPolicy(metav1.DeletePropagationOrphan))).To(Succeed())
		Eventually(komega.Get(squad)).Should(Satisfy(apierrors.IsNotFound))
		// A new manager has surely seen the children lose their owner.
		env.StopManager()
		env.StartManager(ctx, "--game-removal-delay=0s")

		neighbour, namesake := aSquad(namespace, 0), aSquad(env.Namespace(ctx), 0)
		neighbour.Name = "neighbour"
		createReady(ctx, neighbour)
		createReady(ctx, namesake)
		squad = &api.Squad{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: squad.Name}, Spec: squad.Spec}
		createReady(ctx, squad)
		change(squad, func() { squad.Spec.RollbackTo = &api.Rollback{Revision: 1} })
		expectServers(namespace, map[string]int{"1 ready": 1})
		Expect(serversIn(namespace)).To(ConsistOf(HaveField("UID", server.UID)))
	})

	It("comes back from an export with its matches, ports and counters", func(ctx context.Context) {
		squad.Spec.Template.Spec.Counters = map[string]api.CounterSpec{"rooms": {}}
		createReady(ctx, squad)
		match := serversIn(namespace)[0]
		change(match, func() { match.SetCounter("rooms", api.Counter{Count: 2, Capacity: 9}) })
		allocate(match)
		change(squad, func() { setImage(squad, imageV2) })
		settles("Available", map[string]int{"1 allocated": 1, "2 ready": 3})

		elsewhere := env.Namespace(ctx)
		restore := func(object client.Object) {
			GinkgoHelper()
			object.SetNamespace(elsewhere)
			object.SetUID("")
			object.SetResourceVersion("")
			object.SetOwnerReferences(nil)
			create(ctx, object)
		}
		servers, matchPod := serversIn(namespace), podOf(match)
		restore(squad)
		for _, server := range servers {
			restore(server)
		}
		for _, set := range setsIn(namespace) {
			// The Squad, restored first, has made the current set again.
			if set.Spec.Replicas == 0 {
				restore(&set)
			}
		}
		restore(matchPod)

		namespace = elsewhere
		expectServers(namespace, map[string]int{"1 allocated": 1, "2 ready": 3})
		restored := those(serversIn(namespace), (*api.GameServer).IsAllocated)[0]
		Eventually(komega.Object(restored)).Should(And(testenv.BeReady(), HaveField("OwnerReferences", HaveLen(1))))
		Expect(restored.Status).To(And(HaveField("Ports", match.Status.Ports), HaveField("Counters", match.Counters())))
		Eventually(func() bool { return metav1.IsControlledBy(podOf(restored), restored) }).Should(BeTrue())
		Expect(podOf(restored).UID).To(Equal(matchPod.UID))
	})
})

var _ = Describe("A SquadAutoscaler", func() {
	It("waits for its Squad, then keeps the buffer up to its maximum", func(ctx context.Context) {
		namespace := env.Namespace(ctx)
		autoscaler := anAutoscaler(namespace, 2, 3)
		Expect(env.Warnings(func() { create(ctx, autoscaler) })).To(ConsistOf(ContainSubstring("does not exist yet")))
		Eventually(komega.Object(autoscaler)).Should(testenv.HaveCondition(status.Ready, "False", "SquadNotFound"))

		create(ctx, aSquad(namespace, 0))
		expectServers(namespace, map[string]int{"1 ready": 2})
		allocate(serversIn(namespace)...)
		expectServers(namespace, map[string]int{"1 ready": 1, "1 allocated": 2})
		Eventually(komega.Object(autoscaler)).Should(HaveField("Status", And(HaveField("ScalingLimited", true), HaveField("AbleToScale", true),
			HaveField("CurrentReplicas", int32(3)), HaveField("DesiredReplicas", int32(3)), HaveField("LastScaleTime", Not(BeNil())))))

		rival := anAutoscaler(namespace, 1, 1)
		rival.Name = "rival"
		create(ctx, rival)
		Eventually(komega.Object(rival)).Should(testenv.BeStalled("SquadTaken"))
	})

	It("keeps room in a counter", func(ctx context.Context) {
		namespace := env.Namespace(ctx)
		squad, autoscaler := aSquad(namespace, 0), anAutoscaler(namespace, 0, 0)
		squad.Spec.Template.Spec.Counters = map[string]api.CounterSpec{"rooms": {Capacity: new(int64(10))}}
		autoscaler.Spec.Policy = api.AutoscalerPolicy{Type: api.CounterPolicyType, Counter: &api.CounterPolicy{Key: "rooms", BufferSize: intstr.FromInt32(5), MaxCapacity: 100}}
		create(ctx, squad)
		createReady(ctx, autoscaler)
		expectServers(namespace, map[string]int{"1 ready": 1})

		server := serversIn(namespace)[0]
		allocate(server)
		change(server, func() { server.SetCounter("rooms", api.Counter{Count: 6, Capacity: 10}) })
		expectServers(namespace, map[string]int{"1 ready": 1, "1 allocated": 1})
	})
})
