package carrier

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	carrierv1alpha1 "github.com/quintet-operators/quintet/api/carrier/v1alpha1"
	"github.com/quintet-operators/quintet/api/status"
	"github.com/quintet-operators/quintet/internal/podstatus"
	"github.com/quintet-operators/quintet/internal/rollout"
)

type serverAction string

const (
	guardPods      serverAction = "guard pods"
	dropBudget     serverAction = "drop budget"
	assignPorts    serverAction = "assign ports"
	createPod      serverAction = "create pod"
	adoptPod       serverAction = "adopt pod"
	updatePod      serverAction = "update pod"
	deletePod      serverAction = "delete pod"
	endReservation serverAction = "end reservation"
	leaveNode      serverAction = "leave node"
	stayOnNode     serverAction = "stay on node"
	beginUpdate    serverAction = "begin update"
	resetCounters  serverAction = "reset counters"
	forgetGame     serverAction = "forget game"
	finishUpdate   serverAction = "finish update"
)

// Plan implements reconcile.Phases.
func (serverReconciler) Plan(server *carrierv1alpha1.GameServer, state *serverState) []serverAction {
	pod := state.pod
	if server.DeletionTimestamp != nil || isFinal(server.Status.State) {
		return planCleanup(server, state)
	}
	if _, over := fateOf(server, state); over {
		return nil
	}

	var actions []serverAction
	when := func(needed bool, action serverAction) {
		if needed {
			actions = append(actions, action)
		}
	}
	until, expires := server.ReservedUntil()
	when(expires && server.IsReserved() && !state.now.Before(until) && state.sparedFor == 0, endReservation)
	when(!guardsPods(state.budget), guardPods)
	switch {
	case pod == nil && !isInMatch(server):
		when(lacksPorts(server), assignPorts)
		return append(actions, createPod)
	case pod == nil || pod.DeletionTimestamp != nil:
		return actions
	case metav1.GetControllerOfNoCopy(pod) == nil:
		return append(actions, adoptPod)
	}

	change := podChange(server, pod)
	if len(change.Images) > 0 && state.sparedFor > 0 {
		return actions
	}
	if len(change.Images) > 0 {
		// The mark is checked against the version that was found free, and no allocation follows it.
		when(!server.IsUpdating(), beginUpdate)
		if game := server.Spec.GameContainer(); game != nil && change.Images[game.Name] != "" {
			actions = append(actions, resetCounters, forgetGame)
		}
		return append(actions, updatePod)
	}
	when(len(change.Labels)+len(change.Annotations) > 0, updatePod)
	when(server.IsUpdating() && !isDrainingForUpdate(server) && !isRestarting(server, pod), finishUpdate)
	when(mustLeaveNode(server, state.node), leaveNode)
	when(mayStayOnNode(server, state.node), stayOnNode)
	return actions
}

func planCleanup(server *carrierv1alpha1.GameServer, state *serverState) (actions []serverAction) {
	if leavesPod(server) {
		return nil
	}
	// A pod that has finished holds nothing but its logs, and stays as long as its server.
	if pod := state.pod; pod != nil && pod.DeletionTimestamp == nil && (server.DeletionTimestamp != nil || !podstatus.HasFinished(pod)) {
		actions = append(actions, deletePod)
	}
	if state.lastToGo && state.budget != nil && state.budget.DeletionTimestamp == nil {
		actions = append(actions, dropBudget)
	}
	return actions
}

// edit makes the change to the server of an action that is nothing more.
func (action serverAction) edit(server *carrierv1alpha1.GameServer, state *serverState) {
	switch action {
	case endReservation:
		server.Release()
	case leaveNode:
		server.TakeOutOfService(cordonMessage(state.node), state.now)
	case stayOnNode:
		server.Spec.Constraints = nil
	case beginUpdate:
		metav1.SetMetaDataAnnotation(&server.ObjectMeta, carrierv1alpha1.InplaceUpdatingAnnotation, "true")
	case resetCounters:
		delete(server.Annotations, carrierv1alpha1.CountersAnnotation)
		delete(server.Annotations, carrierv1alpha1.ListsAnnotation)
	case finishUpdate:
		delete(server.Annotations, carrierv1alpha1.InplaceUpdatingAnnotation)
	default:
	}
}

// forgetConditions drops what the outgoing process said of itself.
func forgetConditions(server *carrierv1alpha1.GameServer) {
	server.Status.State, server.Status.Conditions = carrierv1alpha1.Starting, nil
}

// leavesPod reports whether the server was deleted with --cascade=orphan.
func leavesPod(server *carrierv1alpha1.GameServer) bool {
	return slices.Contains(server.Finalizers, metav1.FinalizerOrphanDependents)
}

// isInMatch reports whether players were sent to the server, which a new pod would not bring back.
func isInMatch(server *carrierv1alpha1.GameServer) bool {
	_, recorded := server.LastAllocated()
	return recorded && server.IsAllocated()
}

// podChange returns what a pod lacks of its server's template. New images wait while players hold the server.
func podChange(server *carrierv1alpha1.GameServer, pod *corev1.Pod) rollout.Change {
	change := rollout.Change{
		Labels:      missing(pod.Labels, podLabels(server)),
		Annotations: missing(pod.Annotations, inherit(server.Spec.Template.Annotations)),
	}
	if !server.IsHeld() {
		change.Images = newImages(server, pod)
	}
	return change
}

// newImages compares with the images that the pod was last given, since a
// mutating webhook may have pointed the pod's own at a mirror.
func newImages(server *carrierv1alpha1.GameServer, pod *corev1.Pod) map[string]string {
	wanted := &server.Spec.Template.Spec
	images := rollout.ImageChanges(&pod.Spec, wanted)
	given := strings.Fields(pod.Annotations[carrierv1alpha1.ImagesAnnotation])
	for i := range min(len(given), len(wanted.Containers)) {
		if given[i] == wanted.Containers[i].Image {
			delete(images, wanted.Containers[i].Name)
		}
	}
	return images
}

func imagesOf(pod *corev1.PodSpec) string {
	images := make([]string, len(pod.Containers))
	for i := range pod.Containers {
		images[i] = pod.Containers[i].Image
	}
	return strings.Join(images, " ")
}

func missing(present, wanted map[string]string) map[string]*string {
	changes := map[string]*string{}
	for key, value := range wanted {
		if held, found := present[key]; !found || held != value {
			changes[key] = &value
		}
	}
	return changes
}

// isDrainingForUpdate reports whether a set waits for the server's gates before it hands over new images.
func isDrainingForUpdate(server *carrierv1alpha1.GameServer) bool {
	return server.IsUpdating() && server.IsOutOfService() && server.Labels[carrierv1alpha1.GameServerSetLabel] != ""
}

// isRestarting reports whether the pod's readiness is still that of containers which an update replaces.
func isRestarting(server *carrierv1alpha1.GameServer, pod *corev1.Pod) bool {
	if !server.IsHeld() && len(newImages(server, pod)) > 0 {
		return true
	}
	var restarts rollout.Restarts
	return server.IsUpdating() && json.Unmarshal([]byte(pod.Annotations[carrierv1alpha1.RestartsAnnotation]), &restarts) == nil && !restarts.Finished(pod)
}

// mustLeaveNode holds for an allocated server too: its match goes on, but new players would keep the node busy for ever.
// It spares a pod that is pinned to its node or tolerates the cordon, as its replacement would land there again.
func mustLeaveNode(server *carrierv1alpha1.GameServer, node *corev1.Node) bool {
	if node == nil || server.IsReserved() || server.IsUpdating() || server.IsOutOfService() {
		return false
	}
	cordon, pod := cordonOf(node), &server.Spec.Template.Spec
	return cordon != nil && pod.NodeName == "" && !slices.ContainsFunc(pod.Tolerations, func(toleration corev1.Toleration) bool {
		return toleration.ToleratesTaint(klog.Background(), cordon, false)
	})
}

// mayStayOnNode reports whether a match has outlasted a cordon. A game with deletable gates has begun to drain, and finishes.
func mayStayOnNode(server *carrierv1alpha1.GameServer, node *corev1.Node) bool {
	constraints := server.Spec.Constraints
	return node != nil && cordonOf(node) == nil && server.IsHeld() && len(server.Spec.DeletableGates) == 0 &&
		len(constraints) == 1 && constraints[0].Message == cordonMessage(node)
}

func cordonMessage(node *corev1.Node) string { return "Node " + node.Name + " is cordoned" }

func isFinal(state carrierv1alpha1.GameServerState) bool {
	return state == carrierv1alpha1.Exited || state == carrierv1alpha1.Failed
}

// readiness returns the Ready condition, or an empty one.
func readiness(common *status.Status) status.Condition {
	if ready := common.Condition(status.Ready); ready != nil {
		return *ready
	}
	return status.Condition{}
}
