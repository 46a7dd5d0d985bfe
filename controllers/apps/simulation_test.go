package apps

import (
	"flag"
	"fmt"
	"math/rand"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	utilrand "k8s.io/apimachinery/pkg/util/rand"

	appsv1alpha1 "github.com/quintet-operators/quintet/api/apps/v1alpha1"
)

const simulatedSteps = 120

var (
	firstSeed     = flag.Int64("simulation.seed", 0, "The seed of the first simulated run.")
	simulatedRuns = flag.Int64("simulation.runs", 200, "How many runs to simulate.")
)

// simulation is one run of random events in a world.
type simulation struct {
	*world
	random *rand.Rand
	// keepsSize rules out all that may remove a claim: scaling and named deletion.
	keepsSize bool
	// brokeTemplate is true once some revision can never be ready, or cannot be reached in place.
	brokeTemplate bool
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.Intn(len(choices))] }

func (s *simulation) anyBudget() func(*cloneSet) {
	budget := oneOf(s.random, [2]string{"0", "1"}, [2]string{"1", "0"}, [2]string{"50%", "10%"}, [2]string{"2", "2"}, [2]string{"0", "100%"})
	return Budget(budget[0], budget[1])
}

func (s *simulation) anyStrategy() func(*cloneSet) {
	return Strategy(oneOf(s.random, appsv1alpha1.ReCreate, appsv1alpha1.ReCreate, appsv1alpha1.InPlaceIfPossible,
		appsv1alpha1.InPlaceIfPossible, appsv1alpha1.InPlaceIfPossible, appsv1alpha1.InPlaceOnly, appsv1alpha1.OnDelete))
}

func (s *simulation) anySet() *cloneSet {
	set := Web(1+s.random.Int31n(6), s.anyStrategy(), s.anyBudget(), CPU("1"))
	for _, option := range []func(*cloneSet){Claim("1Gi"), Hooks(s.random.Intn(2) == 0)} {
		if s.random.Intn(2) == 0 {
			option(set)
		}
	}
	for _, option := range []func(*cloneSet){
		NoReuse, Grace(2),
		func(set *cloneSet) { set.Spec.MinReadySeconds = 2 },
		func(set *cloneSet) { set.Spec.RevisionHistoryLimit = new(int32(0)) },
		func(set *cloneSet) { set.Spec.ScaleStrategy.MaxUnavailable = new(intstr.FromInt32(1)) },
		func(set *cloneSet) { set.Labels = map[string]string{appsv1alpha1.ExcludePreparingDeleteLabel: "true"} },
	} {
		if s.random.Intn(4) == 0 {
			option(set)
		}
	}
	return set
}

func (s *simulation) editAtRandom() {
	n := fmt.Sprint(1 + s.random.Intn(3))
	edits := []func(*cloneSet){
		Image("web:" + n), Image("web:" + n), Image("web:" + n), Annotate(n), CPU(n),
		func(set *cloneSet) { Image("web:broken")(set); s.brokeTemplate = true },
		func(set *cloneSet) { CPU(oneOf(s.random, refusedCPU, hugeCPU))(set); s.brokeTemplate = true },
		func(set *cloneSet) { set.Spec.Template.Spec.Hostname = "h" + n },
		Partition(oneOf(s.random, "0", "0", "2", "50%")), Paused(s.random.Intn(3) == 0), s.anyBudget(), s.anyStrategy(),
		oneOf(s.random, Grace(0), Grace(3)),
	}
	if s.set().Spec.Lifecycle != nil {
		edits = append(edits, Hooks(s.random.Intn(2) == 0))
	}
	if !s.keepsSize {
		edits = append(edits, Replicas(s.random.Int31n(8)), Replicas(s.random.Int31n(8)),
			oneOf(s.random, NoReuse, func(set *cloneSet) { set.Spec.ScaleStrategy.DisablePVCReuse = false }),
			oneOf(s.random, Claim("1Gi"), Claim("2Gi"), func(set *cloneSet) {
				set.Spec.VolumeClaimTemplates, set.Spec.Template.Spec.Containers[0].VolumeMounts = nil, nil
			}))
		if pods := s.live(); len(pods) > 0 {
			edits = append(edits, Delete(oneOf(s.random, pods...).Name))
		}
	}
	s.edit(oneOf(s.random, edits...))
}

func (s *simulation) harmAtRandom(name string) {
	harms := []func(*corev1.Pod){
		s.pods.terminate,
		func(pod *corev1.Pod) { s.setReady(pod, false) },
		func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed },
		func(pod *corev1.Pod) {
			// The hooks let go, to take hold again behind the cache's back.
			delete(pod.Labels, UpdateHookLabel)
			delete(pod.Labels, DeleteHookLabel)
		},
	}
	if !s.keepsSize {
		harms = append(harms, func(pod *corev1.Pod) { pod.Labels[appsv1alpha1.SpecifiedDeleteLabel] = "" })
	}
	s.pods.edit(name, oneOf(s.random, harms...))
}

// step lets each party act, or not.
func (s *simulation) step() {
	chance := func(oneIn int) bool { return s.random.Intn(oneIn) == 0 }
	if chance(7) {
		s.editAtRandom()
	}
	for _, pod := range s.pods.all() {
		if chance(80) {
			s.harmAtRandom(pod.Name)
		}
		if chance(2) {
			s.runHooks(pod.Name)
		}
		if chance(2) {
			s.runKubelet(pod.Name)
		}
	}
	if chance(2) {
		s.runStorage()
		s.clock.Step(time.Second)
	}
	for _, cache := range s.caches() {
		cache.deliver(oneOf(s.random, 0, 2, 1000))
	}
	if chance(8) {
		s.writesLeft = s.random.Intn(4)
	}
	s.pass()
}

var _ = Describe("Under random edits, failures, stale caches and crashes, a set", func() {
	It("stays within its bounds, passes no hook, keeps its claims and converges", func() {
		var failures string
		for seed := *firstSeed; seed < *firstSeed+*simulatedRuns; seed++ {
			if failure := InterceptGomegaFailure(func() { simulate(seed) }); failure != nil {
				failures += fmt.Sprintf("with -simulation.seed=%d: %v\n", seed, failure)
			}
		}
		if failures != "" {
			Fail(failures)
		}
	})
})

func simulate(seed int64) {
	utilrand.Seed(seed)
	s := &simulation{random: rand.New(rand.NewSource(seed)), keepsSize: seed%3 == 0}
	s.world = newWorld(s.anySet())
	s.limitResizes()
	claims := identities(s.converge().claims.all())
	for range simulatedSteps {
		s.step()
	}

	s.restart()
	s.edit(Paused(false), func(set *cloneSet) {
		if set.Spec.UpdateStrategy.Type == appsv1alpha1.InPlaceOnly || s.brokeTemplate && set.Spec.UpdateStrategy.Type == appsv1alpha1.OnDelete {
			InPlace(set)
		}
	})
	if s.brokeTemplate {
		s.edit(Image("web:mended"), Partition("0"))
	}
	s.converge()

	set := s.set()
	Expect(s.pods.all()).To(HaveLen(int(*set.Spec.Replicas)), s.describe)
	Expect(set.Spec.ScaleStrategy.PodsToDelete).To(BeEmpty())
	updated := 0
	for _, pod := range s.pods.all() {
		Expect(s.serves(pod)).To(BeTrue(), s.describe)
		revision := decodeRevision(s.revisions.truth[pod.Labels["controller-revision-hash"]])
		Expect(mustMarshal(pod.Spec.Containers)).To(MatchJSON(mustMarshal(revision.template.Spec.Containers)), s.describe)
		Expect(pod.Annotations["note"]).To(Equal(revision.template.Annotations["note"]), s.describe)
		for _, volume := range pod.Spec.Volumes {
			Expect(s.claims.truth).To(HaveKeyWithValue(volume.PersistentVolumeClaim.ClaimName, HaveField("DeletionTimestamp", BeNil())), s.describe)
		}
		if revision.name == set.Status.UpdateRevision {
			updated++
		}
	}
	if set.Spec.UpdateStrategy.Type != appsv1alpha1.OnDelete {
		Expect(updated).To(BeNumerically(">=", set.Status.ExpectedUpdatedReplicas), s.describe)
	}
	if set.Spec.ScaleStrategy.DisablePVCReuse {
		for _, claim := range s.claims.all() {
			Expect(s.pods.truth).To(HaveKey(podName(set, claim.Labels[appsv1alpha1.InstanceIDLabel])), s.describe)
		}
	} else if s.keepsSize {
		Expect(identities(s.claims.all())).To(Equal(claims), s.describe)
	}
}
