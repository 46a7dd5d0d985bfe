package etcd

import (
	"math"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	etcdv1alpha1 "github.com/quintet-operators/quintet/api/etcd/v1alpha1"
)

var _ = Describe("The plan of a cluster as it scales", Label("cluster"), func() {
	var w *world
	BeforeEach(func() { w = running(3, "3.6.17") })

	It("grows through one learner at a time", func() {
		w.scale(5)
		w.expectSteps("Healthy", "addMember c-3", "promoteMember c-3", "addMember c-4", "promoteMember c-4")
	})

	It("starts a joiner only once it is listed, with that list", func() {
		w.scale(4)
		w.pass(math.MaxInt)
		Expect(w.raft.members).To(HaveLen(4))
		Expect(w.peers).NotTo(HaveKey("c-3"))
		w.pass(math.MaxInt)
		Expect(w.peers["c-3"].Spec.Bootstrap).To(Equal(&etcdv1alpha1.Bootstrap{
			InitialClusterState: etcdv1alpha1.InitialClusterStateExisting, Static: &etcdv1alpha1.StaticBootstrap{InitialCluster: etcdv1alpha1.Founders("c", 4)},
		}))
	})

	It("adds a joiner again if another member leaves before it has run, though its spec is not proven", func() {
		w.scale(4)
		w.useRepository("example.com/mirror")
		w.pass(math.MaxInt)
		w.pass(math.MaxInt)
		w.loseVolume("c-0")
		w.pass(math.MaxInt)
		Expect(w.settle().Reason).To(Equal("Healthy"))
		Expect(w.done).To(ContainElements("removeMember c-0", "removeMember c-3"))
	})

	It("moves leadership, shrinks, and grows again on fresh volumes", func() {
		old := w.claims["c-1"].UID
		w.scale(1)
		w.expectSteps("Healthy", "moveLeader c-0", "stopMember c-2", "removeMember c-2", "deleteClaim c-2", "removeMember c-1", "stopMember c-1", "deleteClaim c-1")
		w.scale(3)
		w.expectSteps("Healthy", "addMember c-1", "promoteMember c-1", "addMember c-2", "promoteMember c-2")
		Expect(w.claims["c-1"].UID).NotTo(Equal(old))
	})

	It("orders members by number, not as text", func() {
		w = running(11, "3.6.17")
		w.scale(10)
		w.expectSteps("Healthy", "moveLeader c-0", "stopMember c-10", "removeMember c-10", "deleteClaim c-10")
	})

	It("lets a member that stays down leave in place of a healthy one", func() {
		w.onDeadNode["c-0"] = true
		w.scale(2)
		w.expectSteps("Healthy", "removeMember c-0", "stopMember c-0", "deleteClaim c-0")
	})

	It("takes back a member that it has stopped, if another's claim is deleted meanwhile", func() {
		w.scale(2)
		w.round()
		w.round()
		w.terminate(w.claims["c-0"])
		w.expectSteps("Healthy", "moveLeader c-0", "stopMember c-2", "moveLeader c-1", "removeMember c-0", "stopMember c-0")
	})

	It("keeps a member that is down while another's claim is being deleted", func() {
		w.onDeadNode["c-1"] = true
		w.terminate(w.claims["c-0"])
		w.scale(2)
		w.expectSteps("RemovingMember")
	})

	It("removes no second member while an earlier cluster's peer holds the claim of the first", func() {
		w.peers["c-2"].OwnerReferences[0].UID, w.onDeadNode["c-2"] = "earlier", true
		w.scale(1)
		for range 10 {
			w.pass(math.MaxInt)
		}
		Expect(w.done).To(HaveExactElements("removeMember c-2"))
		Expect(w.settle().Reason).To(Equal("Healthy"))
	})

	It("says who is down, rather than ask for a member that etcd would refuse", func() {
		w.onDeadNode["c-0"] = true
		w.scale(5)
		w.expectSteps("Degraded")
	})

	It("adds voters to etcd 3.3, but never a second one", func() {
		w = running(3, "3.3.27")
		w.scale(4)
		w.expectSteps("Healthy", "addMember c-3")
		w = running(1, "3.3.27")
		w.scale(3)
		w.expectSteps("NeedsNewerEtcd")
	})

	It("does nothing beside a member that it does not know", func() {
		w.add("http://elsewhere:2380", true)
		w.scale(1)
		w.expectSteps("ForeignMember")
	})
})
