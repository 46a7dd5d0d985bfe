package carrier

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/net"

	api "github.com/quintet-operators/quintet/api/carrier/v1alpha1"
	"github.com/quintet-operators/quintet/api/status"
	"github.com/quintet-operators/quintet/internal/reconcile"
)

var _ = Describe("Planning a server", func() {
	now := time.Now()
	var server *api.GameServer
	var state *serverState
	BeforeEach(func() {
		server = aServer("")
		server.CreationTimestamp = metav1.NewTime(now)
		server.AssignPort("default", 10000)
		pod := newPod(server)
		pod.Spec.NodeName = "node"
		pod.Status = corev1.PodStatus{
			Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
			ContainerStatuses: []corev1.ContainerStatus{{Name: "server", Image: "mirror.example.com/game@sha256:1", ImageID: "1", ContainerID: "1"}},
		}
		state = &serverState{now: now, nodeTimeout: time.Minute, pod: pod, budget: &policyv1.PodDisruptionBudget{Spec: budgetSpec}, node: &corev1.Node{
			Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.2"}}},
		}}
	})
	plan := func() []serverAction { return serverReconciler{}.Plan(server, state) }
	report := func() reconcile.Verdict { return serverReconciler{}.Report(server, state, nil) }
	gameEnded := func(at time.Time, code int32) {
		state.pod.Status.ContainerStatuses[0].LastTerminationState.Terminated = &corev1.ContainerStateTerminated{FinishedAt: metav1.NewTime(at), ExitCode: code}
	}
	saidReady := func() {
		server.Status.SetCondition(status.Condition{Type: api.SDKReadyCondition, Status: metav1.ConditionTrue}, metav1.NewTime(now))
	}

	DescribeTable("tells how it stands",
		func(arrange func(), want api.GameServerState, reason string) {
			arrange()
			Expect(report().Reason).To(Equal(reason))
			Expect(server.Status.State).To(Equal(want))
		},
		Entry("its pod is ready", func() {}, api.Running, "Serving"),
		Entry("its pod has never been ready", func() { state.pod.Status.Conditions = nil }, api.Starting, "PodNotReady"),
		Entry("its pod is no longer ready", func() { report(); state.pod.Status.Conditions = nil }, api.Running, "PodNotReady"),
		Entry("its pod succeeded", func() { state.pod.Status.Phase = corev1.PodSucceeded }, api.Exited, "PodSucceeded"),
		Entry("its node had no room", func() { state.pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "OutOfpods"} }, api.Failed, "PodFailed"),
		Entry("its pod was placed during the pass", func() { state.node, state.pod.Status = nil, corev1.PodStatus{} }, api.Starting, "PodNotReady"),
		Entry("its node was deleted", func() { state.node, state.nodeDeleted = nil, true }, api.Failed, "NodeDeleted"),
		Entry("its game is unhealthy", func() { server.End(api.Unhealthy) }, api.Failed, "Unhealthy"),
		Entry("its game crashed before Ready()", func() { gameEnded(now.Add(-time.Minute), 1); saidReady() }, api.Running, "Serving"),
		Entry("its game crashed after Ready()", func() { gameEnded(now.Add(time.Minute), 1); saidReady() }, api.Failed, "GameCrashed"),
		Entry("its game ended its match by exiting", func() { gameEnded(now.Add(time.Minute), 0); server.Allocate(now) }, api.Exited, "GameExited"),
		Entry("its game will not be restarted", func() {
			server.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
			state.pod.Status.ContainerStatuses[0].State.Terminated = &corev1.ContainerStateTerminated{}
		}, api.Exited, "GameExited"),
		Entry("it is out of service", func() { server.TakeOutOfService("", now) }, api.Exited, "Drained"),
		Entry("it is out of service in a match", func() { server.TakeOutOfService("", now); server.Allocate(now) }, api.Running, "OutOfService"),
		Entry("it was restored in a match, before its pod", func() { server.Allocate(now); state.pod = nil }, api.Starting, "PodMissing"),
		Entry("its pod was never restored", func() { server.Allocate(now); state.pod, state.now = nil, now.Add(restoreGrace) }, api.Failed, "PodDeleted"),
	)

	DescribeTable("leaves it alone for as long as its sidecar may report a match",
		func(arrange func()) {
			arrange()
			isTaken := func() bool { _, over := fateOf(server, state); return over || len(plan()) > 0 }
			Expect(isTaken()).To(BeTrue())
			state.sparedFor = time.Second
			Expect(isTaken()).To(BeFalse())
			Expect(report().RequeueAfter).To(Equal(time.Second))
		},
		Entry("out of service", func() { server.TakeOutOfService("", now) }),
		Entry("with a new image", func() { server.Spec.GameContainer().Image = imageV2 }),
		Entry("with a reservation that has run out", func() { server.Reserve(now.Add(-time.Minute)) }),
		Entry("on a lost node", func() {
			state.node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, LastTransitionTime: metav1.NewTime(now.Add(-time.Hour))}}
		}),
	)

	It("says at once that it is no longer ready", func() {
		server.Status = api.GameServerStatus{State: api.Running, Status: status.Status{Conditions: []status.Condition{{Type: status.Ready, Status: metav1.ConditionTrue}}}}
		Expect(report().Urgent).To(BeFalse())
		state.pod.Status.Conditions = nil
		Expect(report().Urgent).To(BeTrue())
	})

	It("warns of a match that it lost, but not of one that ended", func() {
		server.Allocate(now)
		ended := server.DeepCopy()
		ended.End(api.Shutdown)
		Expect(serverReconciler{}.Report(ended, state, nil).Routine).To(BeTrue())
		state.pod.DeletionTimestamp = &metav1.Time{Time: now}
		Expect(report().Routine).To(BeFalse())
	})

	It("guards the pod before it creates it", func() {
		server.Annotations, state.pod, state.budget = nil, nil, nil
		Expect(plan()).To(Equal([]serverAction{guardPods, assignPorts, createPod}))
	})

	It("does not update a container whose image the status, or a mirror, spells differently", func() {
		state.pod.Spec.Containers[0].Image = "mirror.example.com/game:1"
		Expect(plan()).To(BeEmpty())
	})

	It("forgets the old game before it changes the image, and only for the game's image", func() {
		pod := &server.Spec.Template.Spec
		pod.Containers = append(pod.Containers, corev1.Container{Name: "logs", Image: "logs:2"})
		state.pod.Spec.Containers = append(state.pod.Spec.Containers, corev1.Container{Name: "logs", Image: "logs:1"})
		Expect(plan()).To(Equal([]serverAction{beginUpdate, updatePod}))
		pod.Containers[0].Image = imageV2
		Expect(plan()).To(Equal([]serverAction{beginUpdate, resetCounters, forgetGame, updatePod}))
	})

	It("does not take the old container's readiness for the new one's", func() {
		beginUpdate.edit(server, nil)
		state.pod.Annotations[api.RestartsAnnotation] = `{"server":{"imageID":"1","containerID":"1"}}`
		Expect(plan()).To(BeEmpty())
		Expect(report().Reason).To(Equal("Updating"))
		state.pod.Status.ContainerStatuses[0].ContainerID = "2"
		Expect(plan()).To(ConsistOf(finishUpdate))
	})

	It("leaves a node that the cluster autoscaler empties, unless its replacement would land there", func() {
		state.node.Spec.Taints = []corev1.Taint{{Key: scaleDownTaint, Effect: corev1.TaintEffectNoSchedule}}
		Expect(plan()).To(ConsistOf(leaveNode))
		server.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		Expect(plan()).To(BeEmpty())
	})

	It("takes a match out of service for as long as its node is cordoned", func() {
		server.Allocate(now)
		state.node.Spec.Unschedulable = true
		Expect(plan()).To(ConsistOf(leaveNode))
		leaveNode.edit(server, state)
		Expect(plan()).To(BeEmpty())
		Expect(report().Reason).To(Equal("OutOfService"))
		Expect(server.Status.State).To(Equal(api.Running))

		state.node.Spec.Unschedulable = false
		Expect(plan()).To(ConsistOf(stayOnNode))
		server.Spec.DeletableGates = []string{"retired"}
		Expect(plan()).To(BeEmpty())
	})

	It("lifts no constraint that someone else has set", func() {
		server.Allocate(now)
		server.TakeOutOfService("Maintenance", now)
		Expect(plan()).To(BeEmpty())
	})

	It("reports the host port that the pod has, not a later one of the spec", func() {
		server.Spec.Ports[0].HostPort = 7000
		report()
		Expect(server.Status.Ports).To(ConsistOf(HaveField("Port", int32(10000))))
	})

	It("gives its address as an ingress on the host's network", func() {
		server.Spec.Template.Spec.HostNetwork = true
		report()
		Expect(server.Status.LoadBalancerStatus.Ingress).To(ConsistOf(And(
			HaveField("IP", "127.0.0.2"), HaveField("Ports", ConsistOf(HaveField("ExternalPort", HaveValue(BeEquivalentTo(10000))))))))
	})
})

var _ = Describe("A server's pod", func() {
	var server *api.GameServer
	BeforeEach(func() { server = aServer("") })

	It("maps ranges port by port, over both protocols, into the right container", func() {
		server.Spec.Template.Spec.Containers = []corev1.Container{{Name: "voice"}, {Name: "server", Ports: []corev1.ContainerPort{{Name: "own", ContainerPort: 101}}}}
		server.Spec.Ports = []api.GameServerPort{
			{Container: "gone", PortPolicy: api.Static, Protocol: api.ProtocolTCPUDP,
				ContainerPortRange: &api.PortRange{MinPort: 100, MaxPort: 101}, HostPortRange: &api.PortRange{MinPort: 200, MaxPort: 201}},
			{Name: "same", Container: "voice", PortPolicy: api.Passthrough},
		}
		server.AssignPort("same", 10000)
		containers := newPod(server).Spec.Containers
		Expect(containers[0].Ports).To(ConsistOf(corev1.ContainerPort{ContainerPort: 10000, HostPort: 10000, Protocol: "UDP"}))
		Expect(containers[1].Ports).To(ConsistOf(
			corev1.ContainerPort{Name: "own", ContainerPort: 101, HostPort: 201}, corev1.ContainerPort{ContainerPort: 101, HostPort: 201, Protocol: "UDP"},
			corev1.ContainerPort{ContainerPort: 100, HostPort: 200, Protocol: "TCP"}, corev1.ContainerPort{ContainerPort: 100, HostPort: 200, Protocol: "UDP"},
		))
	})

	It("takes the server's metadata under the template's, and outlasts node trouble", func() {
		server.Labels = map[string]string{"a": "server", "b": "server", api.AllocatedLabel: "true"}
		server.Spec.Template.Labels = map[string]string{"b": "template", api.RoleLabel: "other"}
		pod := newPod(server)
		Expect(pod.Labels).To(Equal(map[string]string{"a": "server", "b": "template", api.RoleLabel: "gameserver", api.GameServerLabel: "game"}))
		Expect(pod.Spec.Tolerations).To(And(HaveLen(2), HaveEach(HaveField("TolerationSeconds", BeNil()))))
	})

	DescribeTable("has an API token only if its template asks",
		func(account string, asked *bool, mounts OmegaMatcher) {
			server.Spec.Template.Spec.ServiceAccountName, server.Spec.Template.Spec.AutomountServiceAccountToken = account, asked
			Expect(newPod(server).Spec.AutomountServiceAccountToken).To(mounts)
		},
		Entry("by default", "", nil, HaveValue(BeFalse())),
		Entry("in so many words", "", new(true), HaveValue(BeTrue())),
		Entry("by naming a service account", "game", nil, BeNil()),
	)

	DescribeTable("is placed by its scheduling",
		func(scheduling api.Scheduling, affinity OmegaMatcher) {
			server.Spec.Scheduling = scheduling
			Expect(newPod(server).Spec.Affinity).To(affinity)
		},
		Entry(nil, api.MostAllocated, And(HaveField("PodAffinity", Not(BeNil())), HaveField("PodAntiAffinity", BeNil()))),
		Entry(nil, api.LeastAllocated, And(HaveField("PodAffinity", BeNil()), HaveField("PodAntiAffinity", Not(BeNil())))),
		Entry(nil, api.DefaultScheduling, BeNil()),
	)

	DescribeTable("says who may evict it",
		func(safe api.EvictionSafety, label, annotation string) {
			server.Spec.Eviction = &api.Eviction{Safe: safe}
			pod := newPod(server)
			Expect([]string{pod.Labels[api.SafeToEvictLabel], pod.Annotations[autoscalerEvictAnnotation]}).To(Equal([]string{label, annotation}))
		},
		Entry(nil, api.EvictNever, "", "false"), Entry(nil, api.EvictOnUpgrade, "true", "false"), Entry(nil, api.EvictAlways, "true", "true"),
	)
})

var _ = Describe("The port pool", func() {
	var pool *portPool
	BeforeEach(func() { pool = newPortPool(net.PortRange{Base: 100, Size: 3}) })
	take := func(server *api.GameServer, nodes int32) ([]api.StatusPort, error) {
		release, err := pool.assign(server, nodes)
		if err != nil {
			return nil, err
		}
		pool.track(nil, server)
		release()
		return server.PlayerPorts(), nil
	}

	It("uses every port once before any twice, and each as often as there are nodes", func() {
		first := aServer("")
		Expect(take(first, 2)).To(ConsistOf(HaveField("Port", int32(100))))
		for _, port := range []int32{101, 102, 100, 101, 102} {
			Expect(take(aServer(""), 2)).To(ConsistOf(HaveField("Port", port)))
		}
		Expect(take(aServer(""), 2)).Error().To(MatchError(errPortsExhausted))
		pool.track(first, nil)
		Expect(take(aServer(""), 2)).To(ConsistOf(HaveField("Port", int32(100))))
	})

	It("keeps a range in one piece, clear of the server's own ports", func() {
		server := aServer("")
		server.Spec.Ports = []api.GameServerPort{
			{Name: "range", PortPolicy: api.Dynamic, ContainerPortRange: &api.PortRange{MinPort: 1, MaxPort: 2}},
			{Name: "fixed", PortPolicy: api.Static, ContainerPort: 3, HostPort: 101},
		}
		Expect(take(server, 9)).Error().To(MatchError(errPortsExhausted))
		server.Spec.Ports[1].HostPort = 100
		Expect(take(server, 9)).To(Equal([]api.StatusPort{{Name: "range", Port: 101}, {Name: "fixed", Port: 100}}))
	})
})
