// Package carrier serves carrier.ocgi.dev: a Squad keeps sets, a set keeps
// servers, and a server keeps one pod.
package carrier

import (
	"errors"
	"time"

	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/net"

	carrierv1alpha1 "github.com/quintet-operators/quintet/api/carrier/v1alpha1"
	"github.com/quintet-operators/quintet/controllers/carrier/gameport"
	"github.com/quintet-operators/quintet/controllers/carrier/sidecar"
	"github.com/quintet-operators/quintet/internal/reconcile"
)

// +kubebuilder:rbac:groups=carrier.ocgi.dev,resources=gameservers;gameserversets,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=carrier.ocgi.dev,resources=squads;squadautoscalers,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=carrier.ocgi.dev,resources=gameservers/status;gameserversets/status;squads/status;squadautoscalers/status,verbs=update;patch
// +kubebuilder:rbac:groups=carrier.ocgi.dev,resources=gameservers/finalizers;gameserversets/finalizers;squads/finalizers,verbs=update
// +kubebuilder:rbac:groups="",resources=pods,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=serviceaccounts,verbs=get;create
// +kubebuilder:rbac:groups=apps,resources=controllerrevisions,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=get;list;watch;create;patch;delete

const (
	// bySquad files servers and autoscalers under namespace/squad.
	bySquad = "squad"
	// byNode files pods under their node.
	byNode = "node"
)

var (
	serverKind = carrierv1alpha1.GroupVersion.WithKind("GameServer")
	setKind    = carrierv1alpha1.GroupVersion.WithKind("GameServerSet")
	squadKind  = carrierv1alpha1.GroupVersion.WithKind("Squad")
)

// Operator holds the stores that the group's reconcilers and webhooks share.
type Operator struct {
	portRange    net.PortRange
	nodeTimeout  time.Duration
	removalDelay time.Duration
	gamePort     gameport.Options

	env         *reconcile.Env
	servers     *reconcile.Store[*carrierv1alpha1.GameServer]
	sets        *reconcile.Store[*carrierv1alpha1.GameServerSet]
	squads      *reconcile.Store[*carrierv1alpha1.Squad]
	autoscalers *reconcile.Store[*carrierv1alpha1.SquadAutoscaler]
	pods        *reconcile.Store[*corev1.Pod]
	nodes       *reconcile.Store[*corev1.Node]
	revisions   *reconcile.Store[*appsv1.ControllerRevision]
	budgets     *reconcile.Store[*policyv1.PodDisruptionBudget]
	ports       *portPool
	population  *population
	reprieve    reprieve
	sidecar     sidecar.Injector
}

// Name implements manager.Operator.
func (*Operator) Name() string { return "carrier" }

// AddToScheme implements manager.Operator.
func (*Operator) AddToScheme(scheme *runtime.Scheme) error {
	return carrierv1alpha1.AddToScheme(scheme)
}

// BindFlags implements manager.Configurable.
func (o *Operator) BindFlags(flags *pflag.FlagSet) {
	o.portRange = defaultPortRange
	flags.Var(&o.portRange, "game-ports", "The host ports, as MIN-MAX, that Dynamic and Passthrough ports are chosen from.")
	flags.DurationVar(&o.nodeTimeout, "game-node-timeout", 5*time.Minute, "How long a node may be unreachable before its idle game servers are replaced.")
	flags.DurationVar(&o.removalDelay, "game-removal-delay", defaultRemovalDelay,
		"How long a new leader neither removes nor updates the game servers that it finds, so that their sidecars can report first.")
	o.gamePort.BindFlags(flags)
}

// Setup implements manager.Operator.
func (o *Operator) Setup(env *reconcile.Env) error {
	if o.portRange.Base < 1 || o.portRange.Size < 1 {
		return errors.New("--game-ports must be MIN-MAX, from 1 to 65535")
	}
	o.env = env
	if err := o.openStores(); err != nil {
		return err
	}
	o.ports = newPortPool(o.portRange)
	o.servers.OnChange(o.ports.track)
	o.population = &population{counts: map[string]int{}}
	o.servers.OnChange(o.population.track)
	var err error
	if o.sidecar, err = o.gamePort.Setup(env, o.servers, o.pods); err != nil {
		return err
	}
	grantReprieve := o.grantReprieve()
	return errors.Join(
		serverReconciler{o}.register(grantReprieve),
		setReconciler{o}.register(grantReprieve),
		squadReconciler{o}.register(),
		autoscalerReconciler{o}.register(),
		exportServers(o.servers),
	)
}

func (o *Operator) openStores() error {
	return errors.Join(
		reconcile.OpenStore(o.env, &o.servers, reconcile.StoreOptions[*carrierv1alpha1.GameServer]{
			Indexes: map[string]func(*carrierv1alpha1.GameServer) []string{
				bySquad: func(server *carrierv1alpha1.GameServer) []string {
					return []string{squadKey(server.Namespace, server.Labels[carrierv1alpha1.SquadLabel])}
				},
				byAdopter: adopterIn[*carrierv1alpha1.GameServer](carrierv1alpha1.GameServerSetLabel),
			},
		}),
		reconcile.OpenStore(o.env, &o.sets, reconcile.StoreOptions[*carrierv1alpha1.GameServerSet]{
			Indexes: map[string]func(*carrierv1alpha1.GameServerSet) []string{byAdopter: adopterIn[*carrierv1alpha1.GameServerSet](carrierv1alpha1.SquadLabel)},
		}),
		reconcile.OpenStore(o.env, &o.squads, reconcile.StoreOptions[*carrierv1alpha1.Squad]{}),
		reconcile.OpenStore(o.env, &o.autoscalers, reconcile.StoreOptions[*carrierv1alpha1.SquadAutoscaler]{
			Indexes: map[string]func(*carrierv1alpha1.SquadAutoscaler) []string{bySquad: func(autoscaler *carrierv1alpha1.SquadAutoscaler) []string {
				return []string{squadKey(autoscaler.Namespace, autoscaler.Spec.SquadName)}
			}},
		}),
		reconcile.OpenStore(o.env, &o.pods, reconcile.StoreOptions[*corev1.Pod]{
			LabelSelector: carrierv1alpha1.RoleLabel + "=" + carrierv1alpha1.GameServerRole,
			Trim:          trimPod,
			Indexes:       map[string]func(*corev1.Pod) []string{byNode: func(pod *corev1.Pod) []string { return []string{pod.Spec.NodeName} }},
		}),
		reconcile.OpenStore(o.env, &o.nodes, reconcile.StoreOptions[*corev1.Node]{Trim: trimNode}),
		reconcile.OpenStore(o.env, &o.revisions, reconcile.StoreOptions[*appsv1.ControllerRevision]{
			LabelSelector: carrierv1alpha1.SquadLabel,
			Indexes:       map[string]func(*appsv1.ControllerRevision) []string{byAdopter: adopterIn[*appsv1.ControllerRevision](carrierv1alpha1.SquadLabel)},
		}),
		reconcile.OpenStore(o.env, &o.budgets, reconcile.StoreOptions[*policyv1.PodDisruptionBudget]{FieldSelector: "metadata.name=" + budgetName}),
	)
}

func squadKey(namespace, squad string) string { return namespace + "/" + squad }
