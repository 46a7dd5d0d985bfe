package etcd

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	etcdv1alpha1 "github.com/quintet-operators/quintet/api/etcd/v1alpha1"
	"github.com/quintet-operators/quintet/api/status"
	"github.com/quintet-operators/quintet/internal/etcdadmin"
	"github.com/quintet-operators/quintet/internal/reconcile"
)

// A world is one cluster's part of Kubernetes, in memory, with a model of etcd
// behind the pods. The planners run against it unchanged.

const (
	worldReplaceAfter = 10 * time.Minute
	brokenRepository  = "example.com/broken"
)

type world struct {
	now     time.Time
	serial  uint64
	cluster *etcdv1alpha1.EtcdCluster
	peers   map[string]*etcdv1alpha1.EtcdPeer
	claims  map[string]*corev1.PersistentVolumeClaim
	pods    map[string]*corev1.Pod

	// disks are by claim, and missing while the volume is empty.
	disks map[string]*disk
	// onDeadNode has the claims whose volumes, and pods, are out of reach.
	onDeadNode map[string]bool
	// authority is the one that signs clients now, and trusted the one that each member read as it started.
	authority string
	trusted   map[string]string
	// late are the claims that a restore has yet to bring back, and missed those that came after their member was removed.
	late   map[string]*corev1.PersistentVolumeClaim
	missed map[types.UID]bool
	// raft is nil until a cluster is founded.
	raft *raft

	// done is what the manager has done to members, as "action member".
	done []string
}

func newWorld(replicas int32, version string) *world {
	w := &world{
		now:   time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
		peers: map[string]*etcdv1alpha1.EtcdPeer{}, claims: map[string]*corev1.PersistentVolumeClaim{}, pods: map[string]*corev1.Pod{},
		disks: map[string]*disk{}, onDeadNode: map[string]bool{}, trusted: map[string]string{},
		late: map[string]*corev1.PersistentVolumeClaim{}, missed: map[types.UID]bool{},
	}
	w.apply(etcdv1alpha1.EtcdClusterSpec{Version: version, Replicas: &replicas, Storage: &etcdv1alpha1.EtcdPeerStorage{
		VolumeClaimTemplate: &corev1.PersistentVolumeClaimSpec{
			StorageClassName: new("standard"),
			Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
		},
	}})
	return w
}

// apply puts a new EtcdCluster in the place of the last, whose children are then garbage.
func (w *world) apply(spec etcdv1alpha1.EtcdClusterSpec) {
	w.cluster = &etcdv1alpha1.EtcdCluster{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "c"}, Spec: spec}
	w.stamp(w.cluster)
}

func (w *world) nextID() uint64 {
	w.serial++
	return w.serial
}

func (w *world) stamp(object metav1.Object) {
	object.SetUID(types.UID(fmt.Sprint("uid-", w.nextID())))
	object.SetCreationTimestamp(metav1.NewTime(w.now))
}

func (w *world) terminate(object metav1.Object) {
	if object.GetDeletionTimestamp() == nil {
		object.SetDeletionTimestamp(new(metav1.NewTime(w.now)))
	}
}

func (w *world) names() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(
		slices.Collect(maps.Keys(w.peers)), slices.Collect(maps.Keys(w.claims)), slices.Collect(maps.Keys(w.pods))))))
}

func (w *world) workload(name string) workload {
	return workload{claim: w.claims[name], pod: w.pods[name]}
}

func (w *world) observe() *clusterState {
	s := &clusterState{cluster: w.cluster, now: w.now, replaceAfter: worldReplaceAfter, certificates: certificates{present: true, trust: w.authority}}
	for _, name := range w.names() {
		ordinal, _ := etcdv1alpha1.PeerOrdinal(w.cluster.Name, name)
		m := s.named(ordinal)
		m.workload = w.workload(name)
		s.assign(m, w.peers[name])
		switch {
		case m.runsFor(m.peer) && w.trusted[name] != w.authority:
			m.lockedOut = w.isUp(name) && w.hasQuorum()
		case m.runsFor(m.peer):
			m.reading = w.read(name)
		default:
			m.draining = m.container().State.Running != nil && !w.onDeadNode[name]
		}
	}
	s.resolve()
	return s
}

// pass is one of the cluster's reconciler, which dies after so many writes. It
// fails the spec if a write costs a quorum or a member's data.
func (w *world) pass(writesLeft int) reconcile.Verdict {
	s := w.observe()
	verdict := s.nextStep().verdict
	for _, action := range (clusterReconciler{}).Plan(w.cluster, s) {
		for _, write := range w.writesOf(action, s) {
			if writesLeft--; writesLeft < 0 {
				return verdict
			}
			had := w.hasQuorum()
			write()
			lost := had && !w.hasQuorum() && (verdict.Reason != "Outage" || len(w.raft.voters()) > 2)
			Expect(lost).To(BeFalse(), "%T cost the quorum: %s", action, verdict.Message)
		}
	}
	reported := w.cluster.DeepCopy()
	s.describe(&reported.Status)
	w.cluster = reported
	return verdict
}

func (w *world) writesOf(action clusterAction, s *clusterState) []func() {
	logged := func(name string, writes ...func()) []func() {
		first := writes[0]
		writes[0] = func() { w.done = append(w.done, reflect.TypeOf(action).Name()+" "+name); first() }
		return writes
	}
	deletePod := func(m *member) func() {
		return func() {
			if m.runsFor(m.peer) {
				w.terminate(m.pod)
			}
		}
	}
	switch a := action.(type) {
	case provide:
		return nil
	case adoptPeer:
		return []func(){func() { a.peer.OwnerReferences = s.childMeta(a.name).OwnerReferences }}
	case recordClusterID:
		return []func(){func() { metav1.SetMetaDataAnnotation(&w.cluster.ObjectMeta, etcdv1alpha1.ClusterIDAnnotation, s.id) }}
	case markClaim:
		return []func(){func() { a.claim.Annotations = a.marks }}
	case sealPeer:
		return []func(){func() { a.peer.Spec.Bootstrap = sealed() }}
	case growClaim:
		return logged(a.name, func() { a.claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: a.size} })
	case deleteClaim:
		return logged(a.name, func() {
			Expect(w.entryOf(a.name)).To(BeNil(), "the claim of a member was deleted")
			Expect(w.missed[a.claim.UID]).To(BeFalse(), "a claim was deleted for coming back late")
			w.terminate(a.claim)
		})
	case startMember:
		return w.writesOfStart(a)
	case foundMembers:
		var writes []func()
		for _, start := range a {
			writes = append(writes, w.writesOfStart(start)...)
		}
		return writes
	case restartMember:
		return logged(a.name, func() { a.peer.Spec = *a.spec.DeepCopy() }, deletePod(a.member))
	case stopMember:
		return logged(a.name, func() { delete(w.peers, a.name) }, deletePod(a.member))
	case deleteStrayPod:
		return logged(a.name, func() { w.terminate(a.pod) })
	case addMember:
		return logged(a.self.Name, func() { w.add(a.self.PeerURL(), a.learner) })
	case promoteMember:
		return logged(a.name, func() { w.raft.entry(a.listed.ID).Learner = false })
	case removeMember:
		return logged(a.name, func() {
			Expect(a.listed.ID == w.raft.leader && !a.lockedOut).To(BeFalse(), "a leader was removed that could have handed over")
			w.remove(a.listed.ID)
		})
	case setPeerURL:
		return logged(a.name, func() { w.raft.entry(a.listed.ID).PeerURL = selfOf(a.peer).PeerURL() })
	case moveLeader:
		return logged(a.to.name, func() { w.raft.leader = a.to.listed.ID })
	case disarm:
		return logged(a.alarm.Type, func() {
			w.raft.alarms = slices.DeleteFunc(slices.Clone(w.raft.alarms), func(alarm etcdadmin.Alarm) bool { return alarm == a.alarm })
		})
	case defragmentMember:
		return logged(a.name, func() { s.defragmented, w.disks[a.name].size = a.member, w.disks[a.name].inUse })
	}
	panic(fmt.Sprintf("%T is not modelled", action))
}

func (w *world) writesOfStart(start startMember) (writes []func()) {
	if claim := start.claim; claim != nil {
		writes = append(writes, func() {
			Expect(w.claims).NotTo(HaveKey(claim.Name))
			w.stamp(claim)
			w.claims[claim.Name] = claim
			delete(w.late, claim.Name)
		})
	}
	if peer := start.peer; peer != nil {
		writes = append(writes, func() {
			Expect(w.peers).NotTo(HaveKey(peer.Name))
			w.stamp(peer)
			w.peers[peer.Name] = peer
		})
	}
	return writes
}

// peerPass is one of the peer's reconciler.
func (w *world) peerPass(name string) {
	peer := w.peers[name]
	if peer == nil {
		return
	}
	owner := []metav1.OwnerReference{*metav1.NewControllerRef(peer, peerKind)}
	for _, action := range (peerReconciler{}).Plan(peer, &peerState{workload: w.workload(name), now: w.now}) {
		switch action {
		case createPod:
			w.pods[name] = memberPod(peer, defaultRepository)
			w.pods[name].OwnerReferences = owner
			w.stamp(w.pods[name])
		case adoptPod:
			w.pods[name].OwnerReferences = owner
		case refreshBootstrap:
			maps.Copy(w.pods[name].Annotations, bootstrapAnnotations(peer))
		default:
			Fail(fmt.Sprint("a cluster's peer took action ", action))
		}
	}
}

// collect does what Kubernetes' controllers do under one name.
func (w *world) collect(name string) {
	if peer := w.peers[name]; peer != nil && !isOrphan(peer) && !metav1.IsControlledBy(peer, w.cluster) {
		delete(w.peers, name)
	}
	if pod, peer := w.pods[name], w.peers[name]; pod != nil && !isOrphan(pod) && (peer == nil || !metav1.IsControlledBy(pod, peer)) {
		w.terminate(pod)
	}
	switch claim := w.claims[name]; {
	case claim == nil, claim.DeletionTimestamp == nil && claim.Status.Phase == corev1.ClaimLost:
	case claim.DeletionTimestamp == nil:
		claim.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, Capacity: claim.Spec.Resources.Requests}
	case w.pods[name] == nil:
		delete(w.claims, name)
		delete(w.disks, name)
		delete(w.onDeadNode, name)
	}
}

// kubelet takes a pod one step on.
func (w *world) kubelet(name string) {
	pod := w.pods[name]
	switch {
	case pod == nil:
	case w.onDeadNode[name]:
		w.setReady(pod, false)
	case pod.DeletionTimestamp != nil:
		delete(w.pods, name)
	case w.workload(name).container().State.Running != nil:
		w.setReady(pod, w.hasQuorum() && w.isUp(name) && !w.entryOf(name).Learner)
	case strings.HasPrefix(pod.Spec.Containers[0].Image, brokenRepository):
		w.setContainer(name, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}}, 0)
	case w.boot(name):
		w.setContainer(name, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}, 0)
	default:
		w.crash(name)
	}
}

func (w *world) crash(name string) {
	if w.pods[name] != nil {
		w.setContainer(name, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}}, 1)
		w.setReady(w.pods[name], false)
	}
}

func (w *world) setContainer(name string, state corev1.ContainerState, restarts int32) {
	restarts += w.workload(name).container().RestartCount
	w.pods[name].Spec.NodeName, w.pods[name].Status.PodIP = "node", "192.0.2.1"
	w.pods[name].Status.ContainerStatuses = []corev1.ContainerStatus{{Name: memberContainer, State: state, RestartCount: restarts}}
}

func (w *world) setReady(pod *corev1.Pod, ready bool) {
	if (workload{pod: pod}).podReady() != ready {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionStatus(status.Of(ready)), LastTransitionTime: metav1.NewTime(w.now)}}
	}
}

// round lets a second go by, in which everything takes a step.
func (w *world) round() reconcile.Verdict {
	w.now = w.now.Add(time.Second)
	for _, name := range w.names() {
		w.collect(name)
		w.kubelet(name)
		w.peerPass(name)
	}
	return w.pass(math.MaxInt)
}

// settle runs until the cluster has been healthy for a while, or for long enough to get there.
func (w *world) settle() (verdict reconcile.Verdict) {
	for rounds, calm := 0, 0; rounds < 150 && calm < 3; rounds++ {
		if verdict, calm = w.round(), calm+1; verdict.Reason != "Healthy" {
			calm = 0
		}
	}
	return verdict
}
