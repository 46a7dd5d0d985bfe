package carrier

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/validation"

	carrierv1alpha1 "github.com/quintet-operators/quintet/api/carrier/v1alpha1"
	"github.com/quintet-operators/quintet/api/naming"
	"github.com/quintet-operators/quintet/internal/reconcile"
)

const (
	reasonFailedCreate = "FailedCreate"
	// countInterval is the longest that the counts in a status trail the servers.
	countInterval = 500 * time.Millisecond
)

type setReconciler struct{ *Operator }

// setState is what a set's plan depends on.
type setState struct {
	now              time.Time
	reprieve         reprieve
	servers, orphans []*carrierv1alpha1.GameServer
	// podless counts the servers that wait for a pod.
	podless int
	// podsOnNode counts the game pods, of any set, on the nodes of a set that has to shrink.
	podsOnNode map[string]int
	// unwanted is how many of the set's replicas an autoscaler is about to take away.
	unwanted int
	// createErr is why Act could not make a server.
	createErr error
}

func (r setReconciler) register(grantReprieve reconcile.Waker) error {
	setOfPod := reconcile.NamedByLabel[*corev1.Pod](carrierv1alpha1.GameServerSetLabel)
	return reconcile.Loop[*carrierv1alpha1.GameServerSet, *setState, setAction]{
		Objects: r.sets,
		Phases:  r,
		Wakers: []reconcile.Waker{
			grantReprieve,
			r.servers.WakesOwner(setKind, reconcile.NamedByLabel[*carrierv1alpha1.GameServer](carrierv1alpha1.GameServerSetLabel)),
			r.pods.Wakes(func(before, after *corev1.Pod) []reconcile.Key {
				if before != nil {
					return nil
				}
				return setOfPod(after)
			}),
		},
		Coalesce:       50 * time.Millisecond,
		Size:           func(set *carrierv1alpha1.GameServerSet) int { return int(set.Status.Replicas) },
		StatusInterval: countInterval,
	}.Register()
}

// Observe implements reconcile.Phases.
func (r setReconciler) Observe(_ context.Context, set *carrierv1alpha1.GameServerSet) (*setState, error) {
	selector, err := metav1.LabelSelectorAsSelector(set.Selector())
	if err != nil {
		return nil, err
	}
	state := &setState{now: r.env.Clock.Now(), reprieve: r.reprieve, servers: r.servers.OwnedBy(set), podsOnNode: map[string]int{}}
	state.orphans = slices.DeleteFunc(orphansOf(r.servers, set), func(server *carrierv1alpha1.GameServer) bool {
		return !selector.Matches(labels.Set(server.Labels))
	})
	for _, server := range state.servers {
		node := server.Status.NodeName
		if node == "" && !server.IsOver() {
			if _, found := r.pods.Get(server.Namespace, server.Name); !found {
				state.podless++
			}
		}
		if _, counted := state.podsOnNode[node]; !counted && node != "" && len(state.servers) > int(set.Spec.Replicas) {
			state.podsOnNode[node] = len(r.pods.ByIndex(byNode, node))
		}
	}
	state.unwanted = r.unwantedReplicas(set, state.servers)
	return state, nil
}

// unwantedReplicas asks the Squad's autoscaler, whose answer to the end of a
// match is two writes away from the set. Meanwhile the set would replace the server.
func (r setReconciler) unwantedReplicas(set *carrierv1alpha1.GameServerSet, servers []*carrierv1alpha1.GameServer) int {
	autoscaler, replicas := r.firstAutoscaler(set.Namespace, set.Labels[carrierv1alpha1.SquadLabel]), int(set.Spec.Replicas)
	if autoscaler == nil || takeCensus(servers, &set.Spec, "").replicas >= replicas {
		return 0
	}
	state := r.observeAutoscaler(autoscaler)
	size, obstacle := decide(autoscaler, state)
	if obstacle != nil {
		return 0
	}
	room := int(size.replicas)
	for _, server := range state.servers {
		if server.IsHeld() && !metav1.IsControlledBy(server, set) {
			room--
		}
	}
	return max(replicas-room, 0)
}

// Act lets each write to a server fail if the server has changed, so that an allocation which came first wins.
func (r setReconciler) Act(ctx context.Context, set *carrierv1alpha1.GameServerSet, state *setState, actions []setAction) error {
	if actions[0].verb == adoptServers {
		return r.servers.Adopt(ctx, set, state.orphans...)
	}
	var creates, changes []setAction
	for _, action := range actions {
		if action.verb == createServer {
			creates = append(creates, action)
		} else {
			changes = append(changes, action)
		}
	}
	changeErr := reconcile.FanOut(ctx, changes, func(ctx context.Context, action setAction) error {
		if action.verb == deleteServer {
			return r.servers.DeleteUnchanged(ctx, action.server)
		}
		_, err := r.servers.Patch(ctx, action.server, func(server *carrierv1alpha1.GameServer) { action.edit(server, set, state.now) })
		return err
	})
	if changeErr == nil && len(changes) > 0 {
		r.announce(set, changes)
	}
	if len(creates) == 0 {
		return changeErr
	}

	nodes := r.openNodes()
	err := reconcile.FanOut(ctx, creates, func(ctx context.Context, action setAction) error {
		return r.createServer(ctx, newServer(set, action.server), nodes)
	})
	if err == nil {
		r.announce(set, creates)
		return changeErr
	}
	if !reconcile.IsStale(err) {
		state.createErr = err
	}
	return err
}

func (r setReconciler) createServer(ctx context.Context, server *carrierv1alpha1.GameServer, nodes int32) error {
	release, err := r.ports.assign(server, nodes)
	if err != nil {
		return reconcile.Because(reasonPortsExhausted, err)
	}
	defer release()
	// The name is chosen here, so that a create whose reply is lost can be looked up.
	server.Name = naming.Join(server.Labels[carrierv1alpha1.GameServerSetLabel], rand.String(5), validation.LabelValueMaxLength)
	if _, err = r.servers.Create(ctx, server); apierrors.IsAlreadyExists(err) {
		return errors.Join(reconcile.ErrStale, err)
	}
	return reconcile.Because(reasonFailedCreate, err)
}

// announce emits one event for each verb of a batch.
func (r setReconciler) announce(set *carrierv1alpha1.GameServerSet, done []setAction) {
	byVerb := map[setVerb]int{}
	for _, action := range done {
		byVerb[action.verb]++
	}
	for verb, count := range byVerb {
		r.env.Recorder.Eventf(set, nil, corev1.EventTypeNormal, string(verb), "Reconcile", "Servers: %d", count)
	}
}
