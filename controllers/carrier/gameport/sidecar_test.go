package gameport_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	authenticationv1 "k8s.io/api/authentication/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest/komega"

	api "github.com/quintet-operators/quintet/api/carrier/v1alpha1"
	"github.com/quintet-operators/quintet/controllers/carrier/sidecar"
	"github.com/quintet-operators/quintet/internal/gamepb/agonespb"
	"github.com/quintet-operators/quintet/internal/gamepb/betapb"
	"github.com/quintet-operators/quintet/internal/gamepb/carrierpb"
	"github.com/quintet-operators/quintet/internal/gamesdk"
	"github.com/quintet-operators/quintet/internal/gamestate"
	"github.com/quintet-operators/quintet/internal/testenv/games"
)

// sdkClients are a game's.
type sdkClients struct {
	agones   agonespb.SDKClient
	counters betapb.SDKClient
	carrier  carrierpb.SDKClient
}

// runSidecar runs a server's sidecar in this process, with its pod's credentials, as simulated nodes run none.
func runSidecar(ctx context.Context, server *api.GameServer) sdkClients {
	GinkgoHelper()
	credentials := GinkgoT().TempDir()
	Expect(games.WriteCredentials(ctx, env.Client, client.ObjectKeyFromObject(server), credentials)).To(Succeed())
	ports, err := games.FreePorts()
	Expect(err).NotTo(HaveOccurred())
	uplink := gamesdk.NewManagerUplink("https://"+env.Installation.GameAddress, credentials)
	session := gamesdk.NewSession(uplink, clock.RealClock{}, slog.New(slog.NewTextHandler(GinkgoWriter, nil)))

	running, stop := context.WithCancel(context.Background())
	var jobs sync.WaitGroup
	jobs.Go(func() { session.Run(running) })
	jobs.Go(func() { defer GinkgoRecover(); Expect(gamesdk.Serve(running, session, ports)).To(Succeed()) })
	DeferCleanup(func() { stop(); jobs.Wait() })
	starting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	Expect(gamesdk.AwaitListening(starting, ports)).To(Succeed())

	connection, err := grpc.NewClient(gamesdk.Loopback(ports.AgonesGRPC), grpc.WithTransportCredentials(insecure.NewCredentials()))
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(connection.Close)
	return sdkClients{agonespb.NewSDKClient(connection), betapb.NewSDKClient(connection), carrierpb.NewSDKClient(connection)}
}

func (c sdkClients) state(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	server, err := c.agones.GetGameServer(ctx, &agonespb.Empty{})
	return server.GetStatus().GetState(), err
}

var _ = Describe("The sidecar", func() {
	awaitsReady := func(spec *api.GameServerSpec) {
		spec.ReadinessGates = []string{api.SDKReadyCondition}
	}
	oneMoreRoom := &betapb.UpdateCounterRequest{CounterUpdateRequest: &betapb.CounterUpdateRequest{Name: "rooms", CountDiff: 1}}
	haveRooms := func(count int64) OmegaMatcher {
		return HaveField("Counters()", HaveKeyWithValue("rooms", HaveField("Count", count)))
	}

	It("takes a server from Ready() through a reservation and a match to its replacement", func(ctx SpecContext) {
		squad, servers := startGames(ctx, 1, awaitsReady)
		server := &servers[0]
		sdk := runSidecar(ctx, server)
		Expect(sdk.state(ctx)).To(Equal("Scheduled"))

		Expect(sdk.agones.Reserve(ctx, &agonespb.Duration{})).Error().NotTo(HaveOccurred())
		Eventually(komega.Object(server)).Should(HaveField("IsReserved()", true))
		Expect(sdk.agones.Ready(ctx, &agonespb.Empty{})).Error().NotTo(HaveOccurred())
		Eventually(komega.Object(squad)).Should(HaveField("Status.ReadyReplicas", int32(1)))

		code, body := gamePortClient(matchmakerToken(ctx, squad.Namespace))(ctx, env.Installation.GameAddress+allocationPath,
			fmt.Sprintf(`{"namespace": %q, "counters": {"rooms": {"action": "Increment", "amount": 1}}}`, squad.Namespace))
		Expect(code).To(Equal(http.StatusOK), body)
		Expect(sdk.counters.UpdateCounter(ctx, oneMoreRoom)).Error().NotTo(HaveOccurred())
		Eventually(ctx, sdk.state).WithTimeout(patience).Should(Equal("Allocated"))
		Eventually(komega.Object(server)).Should(haveRooms(2))

		Expect(sdk.agones.Ready(ctx, &agonespb.Empty{})).Error().NotTo(HaveOccurred())
		Eventually(komega.Object(server)).Should(HaveField("IsAllocatable()", true))
		Expect(sdk.agones.Shutdown(ctx, &agonespb.Empty{})).Error().NotTo(HaveOccurred())
		Eventually(komega.Get(server)).Should(Satisfy(apierrors.IsNotFound))
	})

	It("lets a Carrier game open its gates, and updates a list with no right of the pod's", func(ctx SpecContext) {
		_, servers := startGames(ctx, 1, func(spec *api.GameServerSpec) { spec.ReadinessGates = []string{"example.com/loaded"} })
		sdk := runSidecar(ctx, &servers[0])
		Expect(sdk.counters.UpdateList(ctx, &betapb.UpdateListRequest{List: &betapb.List{Name: "players", Values: []string{"ann"}}})).Error().NotTo(HaveOccurred())
		Expect(sdk.carrier.SetLabel(ctx, &carrierpb.KeyValue{Key: "mode", Value: "duel"})).Error().NotTo(HaveOccurred())
		Expect(sdk.carrier.SetCondition(ctx, &carrierpb.KeyValue{Key: "example.com/loaded", Value: "True"})).Error().NotTo(HaveOccurred())
		Eventually(komega.Object(&servers[0])).Should(And(
			HaveField("IsAllocatable()", true),
			HaveField("Labels", HaveKeyWithValue("carrier.ocgi.dev/sdk-mode", "duel")),
			HaveField("Lists()", HaveKeyWithValue("players", HaveField("Values", ConsistOf("ann")))),
		))
	})

	It("serves a game while the manager is down, which then catches up and renews the pod's CA", func(ctx SpecContext) {
		squad, servers := startGames(ctx, 1)
		server := &servers[0]
		sdk, pod := runSidecar(ctx, server), podOf(server)
		Expect(sdk.state(ctx)).To(Equal("Ready"))

		env.StopManager()
		restart := sync.OnceFunc(func() { env.StartManager(ctx, "--game-removal-delay=1h") })
		defer restart()
		Eventually(komega.Update(pod, func() { pod.Annotations[sidecar.CAAnnotation] = "an earlier CA" })).Should(Succeed())
		Expect(sdk.agones.Allocate(ctx, &agonespb.Empty{})).Error().NotTo(HaveOccurred())
		for count := range int64(3) {
			Expect(sdk.counters.UpdateCounter(ctx, oneMoreRoom)).To(HaveField("Count", count+1))
		}
		Expect(sdk.state(ctx)).To(Equal("Allocated"))
		Expect(env.Client.SubResource("scale").Update(ctx, squad, client.WithSubResourceBody(&autoscalingv1.Scale{}))).To(Succeed())

		restart()
		Eventually(komega.Object(server)).Should(And(HaveField("IsAllocated()", true), HaveField("IsOver()", false), haveRooms(3)))
		Eventually(komega.Object(pod)).Should(HaveField("Annotations", HaveKeyWithValue(sidecar.CAAnnotation, string(env.Installation.CA))))
	})

	Describe("endpoint", Ordered, func() {
		var own, other *api.GameServer
		var ownToken string
		BeforeAll(func(ctx SpecContext) {
			_, servers := startGames(ctx, 2)
			own, other = &servers[0], &servers[1]
			var err error
			ownToken, err = games.PodToken(ctx, env.Client, podOf(own))
			Expect(err).NotTo(HaveOccurred())
		})
		send := func(ctx context.Context, token, change string) int {
			code, _ := gamePortClient(token)(ctx, env.Installation.GameAddress+gamestate.ChangesPath, `{"id": {"run": "a", "number": 1}, "changes": [`+change+`]}`)
			return code
		}
		const increment = `{"kind": "UpdateCounter", "key": "rooms", "diff": 1}`

		It("takes only the sidecar token of a server's own pod", func(ctx SpecContext) {
			bound := &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: own.Name}
			forAPIServer, err := games.Token(ctx, env.Client, own.Namespace, "default", authenticationv1.TokenRequestSpec{BoundObjectRef: bound})
			Expect(err).NotTo(HaveOccurred())
			unbound, err := games.Token(ctx, env.Client, own.Namespace, "default", authenticationv1.TokenRequestSpec{Audiences: []string{gamestate.TokenAudience}})
			Expect(err).NotTo(HaveOccurred())
			bystander := &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: own.Namespace, Name: "bystander"},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "example.com/app:1"}}},
			}
			Expect(env.Client.Create(ctx, bystander)).To(Succeed())
			ofBystander, err := games.PodToken(ctx, env.Client, bystander)
			Expect(err).NotTo(HaveOccurred())

			Expect(send(ctx, "", increment)).To(Equal(http.StatusUnauthorized))
			Expect(send(ctx, forAPIServer, increment)).To(Equal(http.StatusUnauthorized))
			Expect(send(ctx, unbound, increment)).To(Equal(http.StatusForbidden))
			Expect(send(ctx, ofBystander, increment)).To(Equal(http.StatusForbidden))
			Expect(komega.Object(own)()).To(haveRooms(0))
		})

		It("refuses a label outside the SDKs' prefixes, and a condition of the controller", func(ctx SpecContext) {
			Expect(send(ctx, ownToken, `{"kind": "SetLabel", "key": "carrier.ocgi.dev/squad", "value": "other"}`)).To(Equal(http.StatusUnprocessableEntity))
			Expect(send(ctx, ownToken, `{"kind": "SetCondition", "key": "Ready", "value": "False"}`)).To(Equal(http.StatusUnprocessableEntity))
		})

		It("applies a repeated batch once, to that pod's server alone", func(ctx SpecContext) {
			Expect([]int{send(ctx, ownToken, increment), send(ctx, ownToken, increment)}).To(HaveEach(http.StatusOK))
			Expect(komega.Object(own)()).To(haveRooms(1))
			Expect(komega.Object(other)()).To(haveRooms(0))
		})

		It("keeps one watch for a pod, which follows its server until that is gone", func(ctx SpecContext) {
			credentials := GinkgoT().TempDir()
			Expect(games.WriteCredentials(ctx, env.Client, client.ObjectKeyFromObject(other), credentials)).To(Succeed())
			watch := func() <-chan *gamestate.Server {
				states := make(chan *gamestate.Server, 100)
				go func() {
					defer close(states)
					_ = gamesdk.NewManagerUplink("https://"+env.Installation.GameAddress, credentials).Watch(ctx, func(server *gamestate.Server) { states <- server })
				}()
				return states
			}
			first := watch()
			Eventually(first).Should(Receive(HaveField("Name", other.Name)))
			Eventually(komega.Update(other, func() { other.Labels["round"] = "1" })).Should(Succeed())
			Eventually(first).Should(Receive(HaveField("Labels", HaveKey("round"))))

			second := watch()
			Eventually(first).Should(BeClosed())
			Eventually(second).Should(Receive(HaveField("Labels", HaveKey("round"))))
			Expect(env.Client.Delete(ctx, other)).To(Succeed())
			Eventually(second).Should(BeClosed())
		})

		It("refuses a pod that is past its rate", func(ctx SpecContext) {
			post := gamePortClient(ownToken)
			Eventually(func() int {
				code, _ := post(ctx, env.Installation.GameAddress+gamestate.ChangesPath, "{}")
				return code
			}).WithPolling(0).Should(Equal(http.StatusTooManyRequests))
		})
	})
})
