package carrier

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/quintet-operators/quintet/api/carrier/v1alpha1"
	"github.com/quintet-operators/quintet/api/rules"
	"github.com/quintet-operators/quintet/api/status"
)

var _ = Describe("Planning a set", func() {
	now := time.Now()
	var set *api.GameServerSet
	BeforeEach(func() { set = aSet("", 1) })
	type edit = func(*api.GameServer)
	serving := func(name string, edits ...edit) *api.GameServer {
		server := newServer(set, nil)
		server.Name, server.CreationTimestamp = name, metav1.NewTime(now.Add(-time.Hour))
		server.Status.State, server.Status.NodeName = api.Running, "full"
		server.Status.Conditions = []status.Condition{{Type: status.Ready, Status: metav1.ConditionTrue}}
		for _, edit := range edits {
			edit(server)
		}
		return server
	}
	plan := func(podless int, servers ...*api.GameServer) (described []string) {
		state := &setState{now: now, servers: servers, podless: podless, podsOnNode: map[string]int{"full": 9, "sparse": 1}}
		for _, action := range (setReconciler{}).Plan(set, state) {
			if action.server == nil {
				described = append(described, string(action.verb))
			} else {
				described = append(described, string(action.verb)+" "+action.server.Name)
			}
		}
		return described
	}
	costing := func(cost string) edit {
		return func(s *api.GameServer) { s.Annotations[api.DeletionCostAnnotation] = cost }
	}
	var (
		starting = func(s *api.GameServer) { forgetConditions(s) }
		unready  = func(s *api.GameServer) { s.Status.Conditions = nil }
		young    = func(s *api.GameServer) { s.CreationTimestamp = metav1.NewTime(now) }
		sparse   = func(s *api.GameServer) { s.Status.NodeName = "sparse" }
		draining = func(s *api.GameServer) { s.TakeOutOfService("", now) }
		playing  = func(s *api.GameServer) { s.Allocate(now) }
		guarded  = func(s *api.GameServer) { s.Labels[rules.ProtectionLabel] = string(rules.ProtectAlways) }
		drained  = func(s *api.GameServer) {
			s.Status.Conditions = append(s.Status.Conditions, status.Condition{Type: "retired", Status: metav1.ConditionTrue})
		}
	)

	DescribeTable("removes the server that is missed less",
		func(lesser, greater []edit) {
			Expect(plan(0, serving("a", greater...), serving("b", lesser...))).To(ConsistOf("Deleted b"))
		},
		Entry("a starting one before a ready one", []edit{starting}, []edit{costing("0")}),
		Entry("an unready one before a ready one", []edit{unready}, []edit{costing("0")}),
		Entry("an idle one before an allocated one", nil, []edit{playing, starting}),
		Entry("any idle one before a protected one", nil, []edit{guarded, starting}),
		Entry("a cheap one before a dear one", []edit{costing("9")}, []edit{costing("10"), sparse}),
		Entry("one with a cost before one without", []edit{costing("9")}, nil),
		Entry("a malformed cost before any", []edit{costing("much")}, []edit{costing("-9")}),
		Entry("one on an emptier node", []edit{sparse, young}, nil),
		Entry("an older one", nil, []edit{young}),
	)

	It("removes, of the servers that a new leader found, only those that have ended", func() {
		set.Spec.Replicas = 0
		idle, ended := serving("idle"), serving("ended", func(s *api.GameServer) { s.End(api.Shutdown) })
		idle.UID, ended.UID = "idle", "ended"
		state := &setState{now: now, servers: []*api.GameServer{idle, ended}, reprieve: reprieve{servers: sets.New(idle.UID, ended.UID), until: now.Add(time.Second)}}
		Expect(setReconciler{}.Plan(set, state)).To(ConsistOf(setAction{deleteServer, ended}))
		Expect(setReconciler{}.Report(set, state, nil).RequeueAfter).To(Equal(time.Second))
	})

	It("goes by age, not by node, unless it packs", func() {
		set.Spec.Scheduling = api.LeastAllocated
		Expect(plan(0, serving("a", sparse, young), serving("b"))).To(ConsistOf("Deleted b"))
	})

	It("follows its priorities", func() {
		set.Spec.Template.Spec.Counters = map[string]api.CounterSpec{"rooms": {}}
		fuller := serving("b", func(s *api.GameServer) { s.SetCounter("rooms", api.Counter{Count: 1, Capacity: 2}) })
		set.Spec.Priorities = []api.Priority{{Type: api.CounterPriority, Key: "rooms"}}
		Expect(plan(0, serving("a"), fuller)).To(ConsistOf("Deleted b"))
		set.Spec.Priorities[0].Order = api.Descending
		Expect(plan(0, serving("a"), fuller)).To(ConsistOf("Deleted a"))
	})

	It("does not let a protected server that has ended hold up the rest", func() {
		set.Spec.Replicas = 0
		Expect(plan(0, serving("a", guarded, draining), serving("b"))).To(Equal([]string{"Deleted b", "Deleted a"}))
	})

	It("makes no more servers while many lack pods", func() {
		set.Spec.Replicas = 1000
		Expect(plan(maxPodless - 3)).To(Equal(slices.Repeat([]string{"Created"}, 3)))
	})

	It("lets a server that failed at once keep its place for a while, but not one that was played on", func() {
		broken := func(s *api.GameServer) { s.Status.State = api.Failed }
		Expect(plan(0, serving("a", broken, young))).To(BeEmpty())
		Expect(plan(0, serving("a", broken))).To(ConsistOf("Deleted a", "Created"))
		Expect(plan(0, serving("a", broken, young, playing))).To(ConsistOf("Deleted a", "Created"))
	})

	Describe("with deletable gates", func() {
		BeforeEach(func() { set.Spec.Template.Spec.DeletableGates = []string{"retired"} })

		It("drains no more servers than it has too many", func() {
			Expect(plan(0, serving("a"), serving("b"))).To(ConsistOf("Draining a"))
			Expect(plan(0, serving("a"), serving("b", draining))).To(BeEmpty())
		})

		It("replaces a server that has retired by itself, unless it is allocated", func() {
			Expect(plan(0, serving("a", drained))).To(ConsistOf("Deleted a", "Created"))
			Expect(plan(0, serving("a", drained, playing))).To(BeEmpty())
		})

		It("replaces a draining server at once only under excludeConstraints", func() {
			Expect(plan(0, serving("a", draining))).To(BeEmpty())
			set.Spec.ExcludeConstraints = true
			Expect(plan(0, serving("a", draining))).To(ConsistOf("Created"))
		})

		It("does not drain a server for a new pull policy", func() {
			server := serving("a")
			set.Spec.Template.Spec.Template.Spec.Containers[0].ImagePullPolicy = "Always"
			Expect(plan(0, server)).To(ConsistOf("Updated a"))
			setAction{updateServer, server}.edit(server, set, now)
			Expect(server.IsAllocatable()).To(BeTrue())
			Expect(server.Spec.Template.Spec.Containers[0].ImagePullPolicy).To(BeEmpty())
		})
	})

	It("leaves alone an image that was changed on one server", func() {
		Expect(plan(0, serving("a", func(s *api.GameServer) { s.Spec.Template.Spec.Containers[0].Image = imageV2 }))).To(BeEmpty())
	})
})
