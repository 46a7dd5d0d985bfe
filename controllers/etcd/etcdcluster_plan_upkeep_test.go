package etcd

import (
	"errors"
	"math"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	etcdv1alpha1 "github.com/quintet-operators/quintet/api/etcd/v1alpha1"
	"github.com/quintet-operators/quintet/internal/etcdadmin"
	"github.com/quintet-operators/quintet/internal/reconcile"
)

var _ = Describe("The plan of a cluster as it changes", Label("cluster"), func() {
	var w *world
	BeforeEach(func() { w = running(3, "3.6.17") })

	It("restarts one member at a time, the leader last", func() {
		w.cluster.Spec.Version = "3.7.5"
		w.expectSteps("Healthy", "restartMember c-1", "restartMember c-0", "moveLeader c-0", "restartMember c-2")
	})

	It("restarts an unhealthy member first, and no other while that one is down", func() {
		w.onDeadNode["c-0"] = true
		w.useRepository("example.com/mirror")
		w.expectSteps("Updating", "restartMember c-0")
		delete(w.onDeadNode, "c-0")
		w.expectSteps("Healthy", "restartMember c-1", "moveLeader c-0", "restartMember c-2")
	})

	It("stops a bad change after one member, and takes it back", func() {
		w.useRepository(brokenRepository)
		Expect(w.expectSteps("RolloutStuck", "restartMember c-1").Message).To(ContainSubstring("c-1: its container waits: ImagePullBackOff"))
		w.cluster.Spec.PodTemplate = nil
		w.expectSteps("Healthy", "restartMember c-1")
	})

	It("reports the outage of a sole member, and takes a bad change back without a quorum", func() {
		w = running(1, "3.6.17")
		w.useRepository(brokenRepository)
		Expect(w.round().Reason).To(Equal("Outage"))
		w.expectSteps("QuorumLost", "restartMember c-0")
		w.cluster.Spec.PodTemplate = nil
		w.expectSteps("Healthy", "restartMember c-0")
	})

	It("takes a bad template back though the version is out of reach too", func() {
		w = running(1, "3.5.37")
		w.useRepository(brokenRepository)
		w.expectSteps("QuorumLost", "restartMember c-0")
		w.cluster.Spec.PodTemplate, w.cluster.Spec.Version = nil, "3.7.5"
		w.expectSteps("UnsupportedVersion", "restartMember c-0")
	})

	DescribeTable("begins no upgrade before etcd has concluded the last", func(clusterVersion string) {
		w.cluster.Spec.Version, w.raft.version = "3.7.5", clusterVersion
		Expect(w.pass(math.MaxInt).Message).To(ContainSubstring("conclude the last upgrade"))
		Expect(w.done).To(BeEmpty())
	}, Entry("as it says", "3.5.0"), Entry("as it does not say", ""))

	DescribeTable("restarts in turn the members that a swapped authority locks it out of", func(replicas int32, steps ...string) {
		w = running(replicas, "3.6.17")
		w.authority = "another"
		w.expectSteps("Healthy", steps...)
	},
		Entry("of one", int32(1), "restartMember c-0"),
		Entry("of three", int32(3), "restartMember c-2", "restartMember c-1", "restartMember c-0"),
	)

	DescribeTable("restarts none of those", func(damage func()) {
		w.authority = "another"
		damage()
		Expect(w.settle().Message).To(ContainSubstring("c-1: it serves, but refuses the present certificates"))
		Expect(w.done).To(BeEmpty())
	},
		Entry("while one is down", func() { w.onDeadNode["c-0"] = true }),
		Entry("while one is lost, and with it the status", func() { w.loseVolume("c-0"); delete(w.peers, "c-0"); w.cluster.Status.Members = nil }),
	)

	It("restarts nothing for a new manager that builds pods differently, with a member down", func() {
		for _, pod := range w.pods {
			pod.Spec.Containers[0].Env, pod.Spec.Volumes = nil, nil
		}
		w.onDeadNode["c-0"] = true
		w.expectSteps("Degraded")
	})

	It("says what to do about a volume that may not grow", func() {
		w.cluster.Spec.Storage.VolumeClaimTemplate.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("4Gi")}
		s := w.observe()
		s.growthRefusal = errors.New("the class does not support resize")
		Expect(s.nextStep().verdict).To(And(HaveField("Health", reconcile.IsStalled), HaveField("Message", ContainSubstring("delete one claim at a time"))))
	})

	It("grows volumes in place, and only then raises the quota", func() {
		w.cluster.Spec.Storage.VolumeClaimTemplate.Resources.Requests[corev1.ResourceStorage] = resource.MustParse("4Gi")
		w.expectSteps("Healthy", "growClaim c-0", "growClaim c-1", "growClaim c-2", "restartMember c-1", "restartMember c-0", "moveLeader c-0", "restartMember c-2")
		Expect(w.peers).To(HaveEach(HaveField("Spec.Settings.QuotaBytes", int64(1792*mebibyte))))
	})
})

var _ = Describe("The plan of a cluster as it fills", Label("cluster"), func() {
	var w *world
	BeforeEach(func() { w = running(3, "3.6.17") })

	fill := func(size, inUse int64) {
		for _, disk := range w.disks {
			disk.size, disk.inUse = size*mebibyte, inUse*mebibyte
		}
	}
	inTurn := []string{"defragmentMember c-1", "defragmentMember c-0", "moveLeader c-0", "defragmentMember c-2"}
	raiseAlarm := func() {
		w.raft.alarms = []etcdadmin.Alarm{{MemberID: w.raft.leader, Type: etcdadmin.NoSpace}}
	}

	It("defragments half-empty members in turn, the leader last", func() {
		fill(200, 150)
		w.expectSteps("Healthy")
		fill(200, 50)
		w.expectSteps("Healthy", inTurn...)
	})

	It("does not while a member is down, or when told not to", func() {
		fill(200, 50)
		w.onDeadNode["c-0"] = true
		w.expectSteps("Degraded")
		delete(w.onDeadNode, "c-0")
		w.cluster.Spec.Maintenance = &etcdv1alpha1.Maintenance{Defragment: new(false)}
		w.expectSteps("Healthy")
	})

	It("clears NOSPACE once there is room", func() {
		fill(256, 10)
		raiseAlarm()
		w.expectSteps("Healthy", append(inTurn, "disarm NOSPACE")...)
	})

	It("tries once if there is none, and waits for a higher quota", func() {
		fill(256, 256)
		raiseAlarm()
		w.expectSteps("NoSpace", inTurn...)
		Expect(w.cluster.Status.Alarms).To(ConsistOf(etcdv1alpha1.EtcdAlarm{Type: "NOSPACE", Member: "c-2"}))
		w.cluster.Spec.Maintenance = &etcdv1alpha1.Maintenance{Quota: new(resource.MustParse("400Mi"))}
		Expect(w.settle().Reason).To(Equal("Healthy"))
		Expect(w.cluster.Status.Alarms).To(BeEmpty())
	})
})
