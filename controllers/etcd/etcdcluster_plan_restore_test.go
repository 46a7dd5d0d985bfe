package etcd

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	etcdv1alpha1 "github.com/quintet-operators/quintet/api/etcd/v1alpha1"
)

var _ = Describe("The plan of a cluster whose objects are restored", Label("cluster"), func() {
	var w *world
	BeforeEach(func() { w = running(3, "3.6.17") })

	beRetired := func() OmegaMatcher {
		return And(HaveField("DeletionTimestamp", BeNil()), HaveField("Annotations", HaveKey(etcdv1alpha1.RetiredAnnotation)))
	}
	// giveUp lets the wait run out, and stops just after a step.
	giveUp := func(step string) {
		GinkgoHelper()
		w.expectSteps("AwaitingVolume")
		w.now = w.now.Add(worldReplaceAfter)
		for range 10 {
			if w.round(); slices.Contains(w.done, step) {
				return
			}
		}
		Fail(step + " was not reached")
	}

	DescribeTable("waits for the last claim, and keeps its member", func(sooner func(arrivals)) {
		late := w.restoreWithout("c-0")
		sooner(late)
		Expect(w.expectSteps("AwaitingVolume").Message).To(ContainSubstring("c-0: its claim is missing"))
		late.claim()
		w.expectSteps("Healthy")
	},
		Entry("with no peer or pod", func(arrivals) {}),
		Entry("with its peer", func(late arrivals) { late.peer() }),
		Entry("with its pod", func(late arrivals) { late.pod() }),
		Entry("with both", func(late arrivals) { late.peer(); late.pod() }),
	)

	It("waits from when it has a quorum, however long that took", func() {
		w.restoreWithout("c-0")
		w.onDeadNode["c-1"] = true
		w.settle()
		w.now = w.now.Add(worldReplaceAfter)
		delete(w.onDeadNode, "c-1")
		w.expectSteps("AwaitingVolume")
	})

	It("does not pick the late member to leave, if it was shrinking", func() {
		w = running(4, "3.6.17")
		w.scale(3)
		late := w.restoreWithout("c-0")
		w.expectSteps("RemovingMember")
		late.claim()
		w.expectSteps("Healthy", "moveLeader c-0", "stopMember c-3", "removeMember c-3", "deleteClaim c-3")
	})

	Context("with a claim that is back before its volume", func() {
		var late arrivals
		BeforeEach(func() {
			late = w.restoreWithout("c-0")
			late.claim()
			w.claims["c-0"].Status.Phase = corev1.ClaimLost
		})

		It("waits for the volume", func() {
			w.expectSteps("AwaitingVolume")
			w.claims["c-0"].Status.Phase = corev1.ClaimBound
			w.expectSteps("Healthy")
		})

		It("replaces the member in time, and keeps the claim", func() {
			giveUp("removeMember c-0")
			w.expectSteps("Healthy", "removeMember c-0", "addMember c-3", "promoteMember c-3")
			Expect(w.claims["c-0"]).To(beRetired())
		})
	})

	It("replaces a member whose claim never comes", func() {
		w.restoreWithout("c-0")
		giveUp("removeMember c-0")
		w.expectSteps("Healthy", "removeMember c-0", "addMember c-0", "promoteMember c-0")
	})

	DescribeTable("keeps a claim that comes only after", func(step string) {
		late := w.restoreWithout("c-0")
		giveUp(step)
		late.claim()
		Expect(w.settle().Reason).To(Equal("Healthy"))
		Expect(w.claims["c-0"]).To(beRetired())
	}, EntryDescription("%s"), Entry(nil, "removeMember c-0"), Entry(nil, "addMember c-0"))

	DescribeTable("clears away a pod that comes only after", func(step string) {
		late := w.restoreWithout("c-0")
		giveUp(step)
		late.pod()
		Expect(w.settle().Reason).To(Equal("Healthy"))
	}, EntryDescription("%s"), Entry(nil, "removeMember c-0"), Entry(nil, "addMember c-0"))

	DescribeTable("keeps the claim of a member", func(mishap func()) {
		w.restore()
		mishap()
		Expect(w.settle().Reason).To(Equal("Healthy"))
		Expect(w.claims["c-0"]).To(beRetired())
	},
		Entry("that the others' data does not list", func() { w.remove(w.disks["c-0"].memberID) }),
		Entry("that cannot start on what was restored", func() { w.disks["c-0"].corrupt = true; w.crash("c-0") }),
	)

	It("keeps the claim of a member that was once about to leave", func() {
		w = running(2, "3.6.17")
		w.raft.leader = w.disks["c-0"].memberID
		w.scale(1)
		w.pass(1)
		w.scale(2)
		w.expectSteps("Healthy")
		w.remove(w.disks["c-1"].memberID)
		w.raft.leader = w.disks["c-0"].memberID
		Expect(w.settle().Reason).To(Equal("Healthy"))
		Expect(w.claims["c-1"]).To(beRetired())
	})
})
