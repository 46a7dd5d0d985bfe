package carrier

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	carrierv1alpha1 "github.com/quintet-operators/quintet/api/carrier/v1alpha1"
)

// restoreGrace is how long an allocated server that a restore brought back waits for its pod.
const restoreGrace = 2 * time.Minute

// fate is how a server ended.
type fate struct {
	state           carrierv1alpha1.GameServerState
	reason, message string
}

func exited(reason, message string) (fate, bool) {
	return fate{carrierv1alpha1.Exited, reason, message}, true
}

func failed(reason, format string, args ...any) (fate, bool) {
	return fate{carrierv1alpha1.Failed, reason, fmt.Sprintf(format, args...)}, true
}

// fateOf says whether a server is over, and how.
func fateOf(server *carrierv1alpha1.GameServer, state *serverState) (fate, bool) {
	pod := state.pod
	switch {
	case isFinal(server.Status.State):
		ready := readiness(&server.Status.Status)
		return fate{server.Status.State, cmp.Or(ready.Reason, string(server.Status.State)), ready.Message}, true
	case server.Ending() == carrierv1alpha1.Unhealthy:
		return failed("Unhealthy", "The game stopped calling Health()")
	case server.Ending() != "":
		return exited("Shutdown", "The game shut down")
	case isRetired(server) && state.sparedFor == 0:
		return exited("Drained", "The server was taken out of service")
	case pod == nil && (server.Status.NodeName != "" || isInMatch(server) && state.now.Sub(server.CreationTimestamp.Time) >= restoreGrace),
		pod != nil && pod.DeletionTimestamp != nil && pod.Spec.NodeName != "":
		return failed(carrierv1alpha1.PodDeletedCondition, "The pod was deleted")
	case pod == nil:
		return fate{}, false
	}
	return fateOfPod(server, state)
}

func fateOfPod(server *carrierv1alpha1.GameServer, state *serverState) (fate, bool) {
	pod := state.pod
	switch {
	case pod.Status.Phase == corev1.PodSucceeded:
		return exited("PodSucceeded", "The pod ran to its end")
	case pod.Status.Phase == corev1.PodFailed:
		return failed("PodFailed", "The pod failed: %s", cmp.Or(pod.Status.Message, pod.Status.Reason, "see its logs"))
	case state.nodeDeleted:
		return failed("NodeDeleted", "Node %s was deleted", pod.Spec.NodeName)
	case !server.IsHeld() && state.isNodeLost() && state.sparedFor == 0:
		return failed("NodeLost", "Node %s has not been ready for %s", pod.Spec.NodeName, state.nodeTimeout)
	}
	if exit := lastExitOfGame(server, pod); exit != nil && exit.ExitCode == 0 {
		return exited("GameExited", "The game's process ended")
	} else if exit != nil {
		return failed("GameCrashed", "The game's process ended with code %d (%s)", exit.ExitCode, exit.Reason)
	}
	return fate{}, false
}

// isRetired reports whether a server is out of service and has no one left to wait for.
func isRetired(server *carrierv1alpha1.GameServer) bool {
	return server.IsOutOfService() && !server.IsHeld() && !server.IsUpdating() && isEmpty(server)
}

// isEmpty reports whether the deletable gates let a server go. A game that never started has no players.
func isEmpty(server *carrierv1alpha1.GameServer) bool {
	return len(server.Spec.DeletableGates) == 0 || server.HasDrained() || server.Status.State == carrierv1alpha1.Starting
}

// lastExitOfGame returns the end of the game's process, if that ends the server:
// it will not be restarted, or it had said Ready() or been allocated, and its successor has not.
func lastExitOfGame(server *carrierv1alpha1.GameServer, pod *corev1.Pod) *corev1.ContainerStateTerminated {
	game := server.Spec.GameContainer()
	if game == nil || server.IsUpdating() {
		return nil
	}
	for _, container := range pod.Status.ContainerStatuses {
		exit := cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
		if container.Name != game.Name || exit == nil {
			continue
		}
		ready := server.Status.Condition(carrierv1alpha1.SDKReadyCondition)
		allocated, _ := server.LastAllocated()
		if container.State.Terminated != nil && server.Spec.Template.Spec.RestartPolicy == corev1.RestartPolicyNever ||
			server.Status.IsTrue(carrierv1alpha1.SDKReadyCondition) && exit.FinishedAt.After(ready.LastTransitionTime.Time) ||
			isInMatch(server) && exit.FinishedAt.After(allocated) {
			return exit
		}
	}
	return nil
}

// nodeGrace returns how much longer the pod's node may stay down, if it is.
func (s *serverState) nodeGrace() (time.Duration, bool) {
	if s.node == nil {
		return 0, false
	}
	since, down := downSince(s.node)
	return since.Add(s.nodeTimeout).Sub(s.now), down
}

func (s *serverState) isNodeLost() bool {
	grace, down := s.nodeGrace()
	return down && grace <= 0
}
