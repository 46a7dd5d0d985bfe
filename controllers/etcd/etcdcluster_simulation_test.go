package etcd

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	etcdv1alpha1 "github.com/quintet-operators/quintet/api/etcd/v1alpha1"
	"github.com/quintet-operators/quintet/internal/reconcile"
)

const (
	simulatedRuns  = 100
	simulatedSteps = 500
)

// simulation interleaves, at random, the reconcilers, Kubernetes, a user and bad luck.
type simulation struct {
	*world
	random *rand.Rand
	log    []string
	// arriving is what a restore has yet to bring back.
	arriving []func()
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (s *simulation) step() {
	s.now = s.now.Add(oneOf(s.random, 0, 0, 0, time.Second, time.Second, 20*time.Second))
	name := oneOf(s.random, append(s.names(), "c-0")...)
	switch dice := s.random.IntN(100); {
	case dice < 15:
		s.note(s.pass(math.MaxInt).Message)
	case dice < 25:
		s.note(s.pass(s.random.IntN(3)).Message)
	case dice < 45:
		s.peerPass(name)
	case dice < 80:
		s.kubelet(name)
	case dice < 82 && len(s.arriving) > 0:
		s.note("! a restored object arrives")
		s.arriving[0]()
		s.arriving = s.arriving[1:]
	case dice < 97:
		s.collect(name)
	case dice < 98:
		s.edit()
	default:
		s.strike(name)
	}
}

func (s *simulation) note(line string) {
	if len(s.log) == 0 || s.log[len(s.log)-1] != line {
		s.log = append(s.log, line)
	}
}

// edit makes a change, if admission lets it.
func (s *simulation) edit() {
	edited := s.cluster.DeepCopy()
	switch spec := &edited.Spec; s.random.IntN(8) {
	case 0, 1, 2:
		spec.Replicas = new(1 + s.random.Int32N(5))
	case 3, 4:
		spec.Version = oneOf(s.random, "3.5.37", "3.6.17", "3.6.18", "3.7.5")
	case 5:
		spec.PodTemplate = &etcdv1alpha1.EtcdPodTemplateSpec{ImageRepository: oneOf(s.random, "", "example.com/mirror", brokenRepository)}
	case 6:
		spec.Storage.VolumeClaimTemplate.Resources.Requests[corev1.ResourceStorage] = resource.MustParse("2Gi")
	case 7:
		s.authority = fmt.Sprint(s.nextID())
		s.note("! swap the authority")
		return
	}
	if _, faults := edited.ValidateUpdate(s.cluster); len(faults) == 0 {
		s.cluster = edited
		s.note(fmt.Sprintf("! spec: %d of %s, %v", *edited.Spec.Replicas, edited.Spec.Version, edited.Spec.PodTemplate))
	}
}

func (s *simulation) strike(name string) {
	strikes := map[string]func(){
		"delete peer":         func() { delete(s.peers, name) },
		"apply again":         func() { s.apply(s.cluster.Spec) },
		"restore from a copy": s.restore,
	}
	if pod := s.pods[name]; pod != nil {
		strikes["delete pod"] = func() { s.terminate(pod) }
	}
	if s.mayLose(name) {
		strikes["lose volume"] = func() { s.loseVolume(name) }
		strikes["delete claim"] = func() { s.terminate(s.claims[name]) }
		strikes["wipe"] = func() { s.wipe(name) }
		strikes["corrupt"] = func() { s.disks[name].corrupt = true; s.crash(name) }
		strikes["diverge"] = func() { s.diverge(name) }
		strikes["kill node"] = func() { s.onDeadNode[name] = true }
		strikes["restore, and last"] = func() {
			late := s.restoreWithout(name)
			s.arriving = append(s.arriving, late.claim, late.peer, late.pod)
			s.random.Shuffle(len(s.arriving), reflect.Swapper(s.arriving))
		}
	}
	strike := oneOf(s.random, slices.Sorted(maps.Keys(strikes))...)
	s.note("! " + strike + " " + name)
	strikes[strike]()
}

func (s *simulation) isIntact(name string) bool {
	return s.entryOf(name) != nil && !s.disks[name].corrupt && !s.disks[name].diverged && !s.onDeadNode[name] && s.workload(name).hasVolume()
}

// mayLose keeps to what a cluster can survive: one loss at a time, among three
// voters or more, of a member that the manager has seen running.
func (s *simulation) mayLose(name string) bool {
	intact := slices.DeleteFunc(s.names(), func(name string) bool { return !s.isIntact(name) })
	return slices.Contains(intact, name) && len(intact) == len(s.raft.members) && len(s.raft.voters()) >= 3 &&
		s.workload(name).mark(etcdv1alpha1.BootstrapAnnotation) == "" && s.peers[name] != nil && s.peers[name].Spec.Bootstrap.Static == nil &&
		s.pods[name] != nil && !strings.Contains(s.pods[name].Annotations[initialClusterAnnotation], ",")
}

// mend ends the bad luck, and does what a stalled cluster asks of its user.
func (s *simulation) mend() (verdict reconcile.Verdict) {
	s.cluster.Spec.PodTemplate = nil
	for range 5 {
		if verdict = s.settle(); verdict.Reason == "Healthy" {
			break
		}
		s.note("= " + verdict.Message)
		s.now = s.now.Add(worldReplaceAfter)
		if verdict.Reason == "UnsupportedVersion" {
			s.cluster.Spec.Version = s.observe().lowestVersion()
		} else if etcdv1alpha1.MinorsApart(s.raft.version, s.cluster.Spec.Version) < 0 || s.observe().versionFault() != nil {
			// The version was changed again just as etcd concluded an upgrade.
			s.cluster.Spec.Version = s.raft.version
		}
		for _, name := range s.names() {
			switch {
			case (verdict.Reason == "RolloutStuck" || verdict.Reason == "Corrupt") && s.claims[name] != nil && !s.isIntact(name):
				s.terminate(s.claims[name])
			case s.pods[name] != nil && (s.onDeadNode[name] || s.trusted[name] != s.authority):
				s.terminate(s.pods[name])
			}
		}
	}
	return verdict
}

func newSimulation(run uint64) *simulation {
	random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), run))
	return &simulation{world: newWorld(oneOf[int32](random, 1, 3, 3, 5), "3.5.37"), random: random, log: []string{fmt.Sprint("run ", run)}}
}

func (s *simulation) run() {
	for range simulatedSteps {
		s.step()
	}
	Expect(s.mend().Reason).To(Equal("Healthy"))

	replicas := int(*s.cluster.Spec.Replicas)
	Expect(s.raft.members).To(HaveLen(replicas))
	Expect(s.votersUp()).To(HaveLen(replicas))
	Expect(s.peers).To(HaveLen(replicas))
	Expect(slices.DeleteFunc(s.names(), func(name string) bool { return !s.isIntact(name) })).To(HaveLen(replicas))
	Expect(s.cluster.Status.Members).To(HaveEach(HaveField("Version", s.cluster.Spec.Version)))
	Expect(s.cluster.Status.ClusterID).To(Equal(etcdv1alpha1.FormatID(s.raft.id)))
}

var _ = Describe("A simulated cluster", Label("cluster"), func() {
	It("keeps its quorum, its identity and its data, and converges, wherever the manager dies", func() {
		var s *simulation
		DeferCleanup(func() { GinkgoWriter.Println(strings.Join(s.log, "\n")) })
		actions := map[string]int{}
		for run := range uint64(simulatedRuns) {
			s = newSimulation(run)
			s.run()
			for _, done := range s.done {
				actions[strings.Fields(done)[0]]++
			}
		}
		for _, action := range []string{"addMember", "promoteMember", "removeMember", "moveLeader", "restartMember", "stopMember", "deleteClaim", "growClaim"} {
			Expect(actions).To(HaveKeyWithValue(action, BeNumerically(">", 5)), "the runs must reach every kind of step")
		}
	})
})
