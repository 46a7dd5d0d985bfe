package etcd

import (
	"fmt"
	"math"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	etcdv1alpha1 "github.com/quintet-operators/quintet/api/etcd/v1alpha1"
	"github.com/quintet-operators/quintet/internal/etcdadmin"
)

var _ = Describe("The plan of a cluster as it heals", Label("cluster"), func() {
	var w *world
	BeforeEach(func() { w = running(3, "3.6.17") })

	It("brings a deleted pod back as the same member", func() {
		members := slices.Clone(w.raft.members)
		w.terminate(w.pods["c-1"])
		w.expectSteps("Healthy")
		Expect(w.raft.members).To(Equal(members))
	})

	DescribeTable("replaces its first member", func(damage func(), steps ...string) {
		damage()
		w.expectSteps("Healthy", slices.Concat([]string{"removeMember c-0", "stopMember c-0"}, steps, []string{"addMember c-0", "promoteMember c-0"})...)
	},
		Entry("whose volume is lost", func() { w.loseVolume("c-0") }),
		Entry("whose claim is being deleted", func() { w.terminate(w.claims["c-0"]) }),
		Entry("whose volume is wiped", func() { w.wipe("c-0") }, "deleteClaim c-0"),
		Entry("that cannot start on its data", func() { w.disks["c-0"].corrupt = true; w.crash("c-0") }, "deleteClaim c-0"),
		Entry("that has founded the cluster again by itself", func() { w.disks["c-0"].alone = true }, "deleteClaim c-0"),
		Entry("that etcd finds corrupt", func() { w.diverge("c-0") }, "deleteClaim c-0", "disarm CORRUPT"),
	)

	blame := func(ids ...uint64) {
		for _, id := range ids {
			w.raft.alarms = append(w.raft.alarms, etcdadmin.Alarm{MemberID: id, Type: etcdadmin.Corrupt})
		}
	}

	It("replaces a leader that etcd finds corrupt, and lifts an earlier alarm that named nobody", func() {
		blame(w.raft.leader, nobody)
		w.expectSteps("Healthy", "moveLeader c-0", "removeMember c-2", "stopMember c-2", "deleteClaim c-2", "disarm CORRUPT", "addMember c-2", "promoteMember c-2")
		Expect(w.raft.alarms).To(BeEmpty())
	})

	It("removes both of two corrupt members before it adds one", func() {
		w = running(5, "3.6.17")
		blame(w.disks["c-0"].memberID, w.disks["c-1"].memberID)
		w.expectSteps("Healthy", "removeMember c-0", "stopMember c-0", "deleteClaim c-0", "removeMember c-1", "stopMember c-1", "deleteClaim c-1",
			"disarm CORRUPT", "addMember c-0", "promoteMember c-0", "addMember c-1", "promoteMember c-1")
	})

	It("deletes nothing if etcd finds a majority corrupt", func() {
		blame(w.disks["c-0"].memberID, w.disks["c-1"].memberID)
		Expect(w.expectSteps("Corrupt").Message).To(ContainSubstring("c-0, c-1"))
	})

	It("neither scales nor lifts an alarm that names nobody, but removes the member whose claim is deleted", func() {
		blame(nobody)
		for _, replicas := range []int32{1, 5} {
			w.scale(replicas)
			Expect(w.expectSteps("Corrupt").Message).To(ContainSubstring("etcdctl alarm disarm"))
		}
		Expect(w.cluster.Status.Alarms).To(ConsistOf(etcdv1alpha1.EtcdAlarm{Type: "CORRUPT"}))
		w.terminate(w.claims["c-0"])
		w.expectSteps("Corrupt", "removeMember c-0", "stopMember c-0")
		w.raft.alarms = nil
		Expect(w.settle().Reason).To(Equal("Healthy"))
	})

	DescribeTable("gives up no data on the word of a member that has forgotten the others", func(replicas int32, reason string, down ...string) {
		w = running(replicas, "3.6.17")
		w.disks["c-0"].alone = true
		for _, name := range down {
			w.onDeadNode[name] = true
		}
		Expect(w.expectSteps(reason).Message).To(ContainSubstring("c-0: it does not know of c-1"))
		Expect(w.cluster.Status.Members).To(HaveLen(int(replicas)))
	},
		Entry("while they are down", int32(3), "NoQuorum", "c-1", "c-2"),
		Entry("while they have no leader", int32(2), "QuorumLost"),
	)

	It("replaces members one by one when all claims are deleted at once", func() {
		for _, claim := range w.claims {
			w.terminate(claim)
		}
		for range 100 {
			w.round()
			Expect(len(w.raft.voters())).To(BeNumerically(">=", 2))
		}
		Expect(w.settle().Reason).To(Equal("Healthy"))
		Expect(w.claims).To(And(HaveLen(3), HaveEach(HaveField("DeletionTimestamp", BeNil()))))
	})

	DescribeTable("stays guarded when claims are made again by hand, without their annotations", func(reapply bool, names ...string) {
		for _, name := range names {
			w.claims[name].Annotations = nil
		}
		if reapply {
			w.apply(w.cluster.Spec)
		}
		w.expectSteps("Healthy")
		Expect(w.observe().wantsPolicy()).To(BeTrue())
		Expect(w.peers).To(HaveEach(HaveField("Spec.Settings", And(HaveField("PeerTLS", true), HaveField("QuotaBytes", int64(256*mebibyte))))))
	},
		Entry("one of them", false, "c-0"), Entry("all of them", false, "c-0", "c-1", "c-2"), Entry("one, while the cluster was deleted", true, "c-0"),
	)

	It("does not blame the data for a lack of memory", func() {
		w.setContainer("c-0", corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "OOMKilled"}}, 9)
		Expect(w.pass(math.MaxInt).Reason).To(Equal("Degraded"))
		Expect(w.done).To(BeEmpty())
	})

	It("gives up a member on a dead node in time, and keeps its claim", func() {
		w.onDeadNode["c-0"] = true
		w.expectSteps("Degraded")
		w.now = w.now.Add(worldReplaceAfter)
		w.expectSteps("Healthy", "removeMember c-0", "stopMember c-0", "addMember c-3", "promoteMember c-3")
		Expect(w.claims["c-0"]).To(And(HaveField("DeletionTimestamp", BeNil()), HaveField("Annotations", HaveKey(etcdv1alpha1.RetiredAnnotation))))
	})

	It("gives no member up just because a long outage kept it unready", func() {
		w.onDeadNode["c-0"], w.onDeadNode["c-1"] = true, true
		w.expectSteps("NoQuorum")
		w.now = w.now.Add(worldReplaceAfter)
		delete(w.onDeadNode, "c-1")
		for range 10 {
			Expect(w.round().Reason).To(Equal("Degraded"))
		}
	})

	It("keeps a member that serves, though its claim is marked as retired", func() {
		w.claims["c-0"].Annotations[etcdv1alpha1.RetiredAnnotation] = "a moment ago"
		w.expectSteps("Healthy")
	})

	DescribeTable("survives another loss with no status, wherever it dies as it gives a member up", func(writes int) {
		w = running(4, "3.6.17")
		w.onDeadNode["c-0"] = true
		w.expectSteps("Degraded")
		w.now = w.now.Add(worldReplaceAfter)
		w.pass(writes)
		delete(w.onDeadNode, "c-0")
		w.apply(w.cluster.Spec)
		clear(w.peers)
		w.loseVolume("c-1")
		w.settle()
		Expect(w.hasQuorum()).To(BeTrue())
	}, EntryDescription("after %d writes"), Entry(nil, 0), Entry(nil, 1))

	It("never wipes a sole member", func() {
		w = running(1, "3.6.17")
		w.disks["c-0"].corrupt = true
		w.crash("c-0")
		w.expectSteps("QuorumLost")
	})

	DescribeTable("deletes nothing without a quorum, and gives the way back", func(lost int, forget bool) {
		for i := range lost {
			w.loseVolume(fmt.Sprint("c-", i))
		}
		if forget {
			w.apply(w.cluster.Spec)
		}
		w.now = w.now.Add(worldReplaceAfter)
		Expect(w.expectSteps("QuorumLost").Message).To(ContainSubstring("EtcdRestore"))
		Expect(w.claims).To(HaveLen(3 - lost))
		Expect(w.cluster.Status.IsTrue(etcdv1alpha1.ConditionAvailable)).To(BeFalse())
	},
		Entry("with two volumes lost", 2, false), Entry("with all lost", 3, false), Entry("with two lost while it was deleted", 2, true),
	)
})
