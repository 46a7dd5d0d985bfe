package carrier

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	carrierv1alpha1 "github.com/quintet-operators/quintet/api/carrier/v1alpha1"
	"github.com/quintet-operators/quintet/internal/reconcile"
	"github.com/quintet-operators/quintet/internal/rollout"
)

const reasonPodRefused = "PodRefused"

type serverReconciler struct{ *Operator }

// serverState is what a server's plan depends on.
type serverState struct {
	now         time.Time
	nodeTimeout time.Duration
	// pod is the server's own, or an orphan that bears its name.
	pod *corev1.Pod
	// node is the pod's, if that had one when it was observed. Act may bring back a pod that has been placed since.
	node        *corev1.Node
	nodeDeleted bool
	budget      *policyv1.PodDisruptionBudget
	// lastToGo says that every server of the namespace is being deleted.
	lastToGo bool
	// sparedFor is what is left of the server's reprieve.
	sparedFor time.Duration
}

func (r serverReconciler) register(grantReprieve reconcile.Waker) error {
	itself := func(server *carrierv1alpha1.GameServer) []reconcile.Key { return reconcile.Keys(server) }
	return reconcile.Loop[*carrierv1alpha1.GameServer, *serverState, serverAction]{
		Objects: r.servers,
		Phases:  r,
		Wakers: []reconcile.Waker{
			grantReprieve,
			// Gates are conditions that others write into the status.
			r.servers.WakesEach(itself),
			r.pods.WakesEach(func(pod *corev1.Pod) []reconcile.Key { return reconcile.Keys(pod) }),
			r.nodes.Wakes(r.serversOnChangedNode),
			r.budgets.Wakes(r.serversLeftUnguarded),
		},
		Finalizer: carrierv1alpha1.Finalizer,
		// A pod that starts within this time costs its server one status write.
		StatusInterval: 2 * time.Second,
		Workers:        reconcile.MaxFanOut,
	}.Register()
}

func (r serverReconciler) serversOnChangedNode(before, after *corev1.Node) []reconcile.Key {
	switch {
	case after == nil:
		return reconcile.Keys(r.pods.ByIndex(byNode, before.Name)...)
	case before != nil && equality.Semantic.DeepEqual(before.Spec, after.Spec) && equality.Semantic.DeepEqual(before.Status, after.Status):
		return nil
	}
	return reconcile.Keys(r.pods.ByIndex(byNode, after.Name)...)
}

func (r serverReconciler) serversLeftUnguarded(before, after *policyv1.PodDisruptionBudget) []reconcile.Key {
	if before == nil || guardsPods(after) {
		return nil
	}
	return reconcile.Keys(r.servers.InNamespace(before.Namespace)...)
}

// Observe asks the API server before it believes that a pod or a node is gone, as that ends the server.
func (r serverReconciler) Observe(ctx context.Context, server *carrierv1alpha1.GameServer) (*serverState, error) {
	state := &serverState{now: r.env.Clock.Now(), nodeTimeout: r.nodeTimeout, lastToGo: r.population.isEmpty(server.Namespace)}
	state.sparedFor = r.reprieve.left(server, state.now)
	state.budget, _ = r.budgets.Get(server.Namespace, budgetName)

	pod, found := r.pods.Get(server.Namespace, server.Name)
	if !found && server.Status.NodeName != "" && !server.IsOver() {
		live := &corev1.Pod{}
		if err := r.env.Client.Get(ctx, client.ObjectKeyFromObject(server), live); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		pod, found = live, live.UID != ""
	}
	if !found || !belongsTo(pod, server) {
		return state, nil
	}
	state.pod = pod
	if pod.Spec.NodeName == "" {
		return state, nil
	}
	if state.node, found = r.nodes.Get("", pod.Spec.NodeName); !found {
		node, err := r.nodes.Refresh(ctx, "", pod.Spec.NodeName)
		if err != nil {
			state.nodeDeleted = apierrors.IsNotFound(err)
			return state, client.IgnoreNotFound(err)
		}
		state.node = node
	}
	return state, nil
}

func belongsTo(pod *corev1.Pod, server *carrierv1alpha1.GameServer) bool {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return owner.UID == server.UID
	}
	return pod.Labels[carrierv1alpha1.GameServerLabel] == server.Name
}

// Act takes the steps in order. Each write to the server is checked against the version that was planned for.
func (r serverReconciler) Act(ctx context.Context, server *carrierv1alpha1.GameServer, state *serverState, actions []serverAction) (err error) {
	for _, action := range actions {
		switch action {
		case guardPods:
			err = reconcile.Because(reasonPodRefused, r.restoreBudget(ctx, server.Namespace))
		case dropBudget:
			err = r.budgets.Delete(ctx, state.budget)
		case assignPorts:
			server, err = r.assignPorts(ctx, server)
		case createPod:
			state.pod, err = r.createPod(ctx, server)
		case adoptPod:
			err = r.pods.Adopt(ctx, server, state.pod)
		case deletePod:
			err = r.pods.Delete(ctx, state.pod)
		case updatePod:
			state.pod, err = r.updatePod(ctx, server, state.pod)
		case forgetGame:
			server, err = r.servers.UpdateStatus(ctx, server, forgetConditions)
		case endReservation, leaveNode, stayOnNode, beginUpdate, resetCounters, finishUpdate:
			server, err = r.servers.Patch(ctx, server, func(server *carrierv1alpha1.GameServer) { action.edit(server, state) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r serverReconciler) assignPorts(ctx context.Context, server *carrierv1alpha1.GameServer) (*carrierv1alpha1.GameServer, error) {
	assigned := server.DeepCopy()
	release, err := r.ports.assign(assigned, r.openNodes())
	if err != nil {
		return server, reconcile.Because(reasonPortsExhausted, err)
	}
	defer release()
	return r.servers.Patch(ctx, server, func(server *carrierv1alpha1.GameServer) { server.Annotations = assigned.Annotations })
}

// addPullSecrets keeps those of the pod's service account, which the game's image may
// need: Kubernetes adds them only to a pod that names none.
func (r serverReconciler) addPullSecrets(ctx context.Context, pod *corev1.Pod) error {
	if len(r.env.PullSecrets) > 0 && len(pod.Spec.ImagePullSecrets) == 0 {
		account, name := &corev1.ServiceAccount{}, cmp.Or(pod.Spec.ServiceAccountName, pod.Spec.DeprecatedServiceAccount, "default")
		if err := r.env.Client.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: name}, account); client.IgnoreNotFound(err) != nil {
			return err
		}
		pod.Spec.ImagePullSecrets = account.ImagePullSecrets
	}
	r.env.AddPullSecrets(&pod.Spec)
	return nil
}

func (r serverReconciler) createPod(ctx context.Context, server *carrierv1alpha1.GameServer) (*corev1.Pod, error) {
	pod := newPod(server)
	r.sidecar.Inject(server, pod)
	if err := r.addPullSecrets(ctx, pod); err != nil {
		return nil, err
	}
	created, err := r.pods.Create(ctx, pod.DeepCopy())
	if apierrors.IsForbidden(err) && (pod.Spec.ServiceAccountName == carrierv1alpha1.SDKServiceAccount || pod.Spec.DeprecatedServiceAccount == carrierv1alpha1.SDKServiceAccount) {
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: carrierv1alpha1.SDKServiceAccount}}
		if client.IgnoreAlreadyExists(r.env.Client.Create(ctx, account)) == nil {
			created, err = r.pods.Create(ctx, pod)
		}
	}
	if apierrors.IsAlreadyExists(err) {
		return nil, reconcile.Because("PodNameTaken", fmt.Errorf("a pod that is not this server's has its name: %w", err))
	}
	if err != nil {
		return nil, reconcile.Because(reasonPodRefused, err)
	}
	return created, nil
}

func (r serverReconciler) updatePod(ctx context.Context, server *carrierv1alpha1.GameServer, pod *corev1.Pod) (*corev1.Pod, error) {
	change := podChange(server, pod)
	if len(change.Images) > 0 {
		restarts, err := json.Marshal(rollout.ExpectRestarts(pod, change.Images))
		if err != nil {
			return pod, err
		}
		change.Annotations[carrierv1alpha1.RestartsAnnotation] = new(string(restarts))
		change.Annotations[carrierv1alpha1.ImagesAnnotation] = new(imagesOf(&server.Spec.Template.Spec))
	}
	return r.pods.PatchRaw(ctx, pod, "", types.StrategicMergePatchType, change.Patch(pod))
}
