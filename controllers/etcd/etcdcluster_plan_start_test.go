package etcd

import (
	"math"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	etcdv1alpha1 "github.com/quintet-operators/quintet/api/etcd/v1alpha1"
)

var _ = Describe("The plan of a cluster as it starts", Label("cluster"), func() {
	var w *world
	BeforeEach(func() { w = running(3, "3.6.17") })

	It("founds all members in one pass, with peer TLS and a token of its own", func() {
		w = newWorld(3, "3.6.17")
		Expect(w.pass(math.MaxInt).Reason).To(Equal("Founding"))
		Expect(w.peers).To(And(HaveLen(3), HaveEach(HaveField("Spec.Bootstrap", And(
			HaveField("InitialClusterState", etcdv1alpha1.InitialClusterStateNew),
			HaveField("Token", ContainSubstring(string(w.cluster.UID))),
			HaveField("Static.InitialCluster", And(HaveLen(3), HaveEach(HaveField("TLS", true)))))))))
	})

	It("finishes a founding as it was begun, though the size has changed", func() {
		w = newWorld(3, "3.6.17")
		w.pass(1)
		w.scale(1)
		Expect(w.settle().Reason).To(Equal("Healthy"))
		Expect(w.raft.founders).To(HaveLen(3))
	})

	It("starts a founder again on the others' version, if the spec has run two minors ahead meanwhile", func() {
		w = newWorld(3, "3.5.37")
		w.pass(math.MaxInt)
		w.cluster.Spec.Version = "3.7.5"
		delete(w.peers, "c-1")
		w.expectSteps("UnsupportedVersion")
		Expect(w.peers).To(HaveEach(HaveField("Spec.Version", "3.5.37")))
	})

	It("is not ready while one founder has not joined", func() {
		w = newWorld(3, "3.6.17")
		w.onDeadNode["c-2"] = true
		w.expectSteps("Degraded")
		Expect(w.cluster.Status).To(And(HaveField("Replicas", int32(3)), HaveField("ReadyReplicas", int32(2))))
		Expect(w.cluster.Status.IsTrue(etcdv1alpha1.ConditionAvailable)).To(BeTrue())
	})

	It("does not go on founding when applied again with only the claim of a founder that it never heard", func() {
		w = newWorld(3, "3.6.17")
		w.onDeadNode["c-2"] = true
		w.expectSteps("Degraded")
		w.loseVolume("c-0")
		w.loseVolume("c-1")
		w.apply(w.cluster.Spec)
		w.settle()
		Expect(w.claims).To(HaveLen(1))
	})

	It("starts no member while a restore fills a claim", func() {
		w.claims["c-1"].Annotations[etcdv1alpha1.FillingAnnotation] = "again"
		w.apply(w.cluster.Spec)
		w.expectSteps("Restoring")
		Expect(w.peers).To(BeEmpty())
	})

	It("lets old data decide, whatever the size that is applied", func() {
		w = running(1, "3.6.17")
		w.apply(w.cluster.Spec)
		w.scale(3)
		w.expectSteps("Healthy", "addMember c-1", "promoteMember c-1", "addMember c-2", "promoteMember c-2")
	})

	It("starts old data on its own version if the new one is too far", func() {
		w = running(3, "3.5.37")
		w.apply(w.cluster.Spec)
		w.cluster.Spec.Version = "3.7.5"
		Expect(w.expectSteps("UnsupportedVersion").Message).To(ContainSubstring("go to 3.6 first"))
		Expect(w.votersUp()).To(HaveLen(3))
	})

	DescribeTable("holds data to the upgrade rules though it never heard a member", func(founded, applied, reason, runs string) {
		w = newWorld(3, founded)
		w.pass(math.MaxInt)
		for _, name := range w.names() {
			w.peerPass(name)
			w.kubelet(name)
		}
		w.raft.version = founded
		w.apply(w.cluster.Spec)
		w.cluster.Spec.Version = applied
		clear(w.peers)
		clear(w.pods)
		Expect(w.settle().Reason).To(Equal(reason))
		Expect(w.cluster.Status.Members).To(And(HaveLen(3), HaveEach(And(HaveField("Healthy", true), HaveField("Version", runs)))))
	},
		Entry("two minors up", "3.5.37", "3.7.5", "UnsupportedVersion", "3.5.37"),
		Entry("a minor up, from too old a patch", "3.5.20", "3.6.17", "UnsupportedVersion", "3.5.20"),
		Entry("a minor down", "3.6.17", "3.5.37", "UnsupportedVersion", "3.6.17"),
		Entry("a minor up", "3.5.37", "3.6.17", "Healthy", "3.6.17"),
	)

	It("gives the way out of a founding on a version that never ran", func() {
		w = newWorld(3, "3.99.0")
		w.useRepository(brokenRepository)
		w.settle()
		w.apply(w.cluster.Spec)
		w.cluster.Spec.Version = "3.6.17"
		Expect(w.settle()).To(And(HaveField("Reason", "UnsupportedVersion"), HaveField("Message", ContainSubstring("delete the cluster and its claims"))))
	})

	It("founds nothing when every peer and pod is deleted", func() {
		clear(w.peers)
		clear(w.pods)
		w.expectSteps("Healthy")
	})

	It("reports the volume of another cluster, changes nothing, and recovers when that is gone", func() {
		w.apply(w.cluster.Spec)
		w.claims["c-2"].Annotations[etcdv1alpha1.ClusterIDAnnotation] = "abc"
		Expect(w.expectSteps("ClusterIDMismatch").Message).To(ContainSubstring("c-2 has abc"))
		Expect(w.peers).To(BeEmpty())
		w.loseVolume("c-2")
		w.expectSteps("AwaitingVolume")
		w.now = w.now.Add(worldReplaceAfter)
		w.expectSteps("Healthy", "removeMember c-2", "addMember c-2", "promoteMember c-2")
	})
})

var _ = Describe("The plan of a cluster as it is taken over", Label("cluster"), func() {
	var w *world
	BeforeEach(func() { w = running(3, "3.6.17") })

	BeforeEach(func() {
		w.cluster.Annotations, w.cluster.Status = nil, etcdv1alpha1.EtcdClusterStatus{}
		for name, peer := range w.peers {
			peer.Spec.Settings, w.claims[name].Annotations = nil, nil
			w.pods[name].Annotations = map[string]string{}
			w.entryOf(name).PeerURL = selfOf(peer).PeerURL()
		}
	})

	It("restarts nothing, and adds members as plain as the others", func() {
		w.scale(4)
		w.expectSteps("Healthy", "addMember c-3", "promoteMember c-3")
		Expect(w.peers).To(HaveEach(HaveField("Spec.Settings", BeNil())))
		Expect(w.observe().wantsPolicy()).To(BeFalse())
	})

	It("gives a joiner the others' URLs as they are, while they move to TLS", func() {
		w.cluster.Spec.TLS = &etcdv1alpha1.ClientTLS{}
		w.scale(4)
		Expect(w.settle().Reason).To(Equal("Healthy"))
		Expect(w.raft.members).To(And(HaveLen(4), HaveEach(HaveField("PeerURL", HavePrefix("https://")))))
	})
})
