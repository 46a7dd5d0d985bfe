package carrier

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	carrierv1alpha1 "github.com/quintet-operators/quintet/api/carrier/v1alpha1"
	"github.com/quintet-operators/quintet/api/status"
	"github.com/quintet-operators/quintet/internal/podstatus"
	"github.com/quintet-operators/quintet/internal/reconcile"
)

// Report implements reconcile.Phases.
func (serverReconciler) Report(server *carrierv1alpha1.GameServer, state *serverState, _ error) reconcile.Verdict {
	grace, nodeIsDown := state.nodeGrace()
	if !nodeIsDown {
		grace = 0
	}
	if server.DeletionTimestamp != nil {
		if state.pod == nil || leavesPod(server) || state.isNodeLost() || state.nodeDeleted {
			return reconcile.Finalized()
		}
		return reconcile.Progressing("Deleting", "Waiting for the pod to stop").After(grace)
	}

	before, wasReady := server.Status.State, server.Status.IsTrue(status.Ready)
	if fate, over := fateOf(server, state); over {
		server.Status.State = fate.state
		if fate.reason == carrierv1alpha1.PodDeletedCondition {
			server.Status.SetCondition(status.Condition{Type: fate.reason, Status: metav1.ConditionTrue, Message: fate.message}, metav1.NewTime(state.now))
		}
		verdict := reconcile.Stalled(fate.reason, "%s", fate.message)
		verdict.Routine = fate.state == carrierv1alpha1.Exited || fate.reason == carrierv1alpha1.PodDeletedCondition && !server.IsAllocated()
		return verdict
	}

	server.Status.Counters, server.Status.Lists = server.Counters(), server.Lists()
	locate(server, state.pod, state.node)
	server.Status.State = stateOf(server, state.pod, nodeIsDown)
	verdict := judgeServer(server, state).After(grace).After(state.sparedFor)
	// Allocations and scale-downs act on these two, so neither may lag.
	verdict.Urgent = wasReady && verdict.Health != reconcile.IsReady || server.Status.State != cmp.Or(before, carrierv1alpha1.Starting)
	if until, expires := server.ReservedUntil(); expires {
		verdict = verdict.After(until.Sub(state.now))
	}
	return verdict
}

// stateOf calls a server Running from when its pod is first ready.
func stateOf(server *carrierv1alpha1.GameServer, pod *corev1.Pod, nodeIsDown bool) carrierv1alpha1.GameServerState {
	switch before := server.Status.State; {
	case pod == nil || isRestarting(server, pod):
		return carrierv1alpha1.Starting
	case nodeIsDown || pod.Status.Phase == corev1.PodUnknown:
		return carrierv1alpha1.Unknown
	case before == carrierv1alpha1.Running || before == carrierv1alpha1.Unknown && pod.Status.Phase == corev1.PodRunning,
		podstatus.Condition(pod, corev1.PodReady).Status == corev1.ConditionTrue:
		return carrierv1alpha1.Running
	}
	return carrierv1alpha1.Starting
}

func judgeServer(server *carrierv1alpha1.GameServer, state *serverState) reconcile.Verdict {
	pod := state.pod
	closed := server.ClosedGates(server.ReadinessGates())
	switch {
	case pod == nil && isInMatch(server):
		return reconcile.Progressing("PodMissing", "The server is allocated but has no pod; waiting for a restore to bring it back").
			After(server.CreationTimestamp.Add(restoreGrace).Sub(state.now))
	case pod == nil:
		return reconcile.Progressing("PodMissing", "Waiting for the pod to be created")
	case server.Status.State == carrierv1alpha1.Unknown:
		return reconcile.Progressing("NodeNotReady", "Node %s is not ready; an idle server is replaced after %s", pod.Spec.NodeName, state.nodeTimeout)
	case server.IsOutOfService() && server.IsHeld():
		return reconcile.Progressing("OutOfService", "Waiting for the match to end")
	case isRetired(server):
		return reconcile.Progressing("OutOfService", "Waiting for the sidecar to report any match that began while the manager was down")
	case server.IsOutOfService():
		return reconcile.Progressing("OutOfService", "Waiting for the game to drain and set %s", strings.Join(server.ClosedGates(server.Spec.DeletableGates), ", "))
	case server.IsUpdating() || isRestarting(server, pod):
		return reconcile.Progressing("Updating", "Waiting for the pod to run the new images%s", podTrouble(pod))
	case podstatus.Condition(pod, corev1.PodReady).Status != corev1.ConditionTrue || server.Status.Address == "":
		return reconcile.Progressing("PodNotReady", "Waiting for the pod to be ready%s", podTrouble(pod))
	case len(closed) > 0:
		return reconcile.Progressing("GatesClosed", "Waiting for the readiness gates: %s", strings.Join(closed, ", "))
	}
	return reconcile.Ready("Serving", "")
}

// podTrouble returns what holds a pod up, as the end of a sentence.
func podTrouble(pod *corev1.Pod) string {
	if scheduled := podstatus.Condition(pod, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
		return ": " + cmp.Or(scheduled.Message, scheduled.Reason)
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil && waiting.Message != "" {
			return ": container " + container.Name + ": " + waiting.Reason + ": " + waiting.Message
		}
	}
	return ""
}

// locate says where players reach the server.
func locate(server *carrierv1alpha1.GameServer, pod *corev1.Pod, node *corev1.Node) {
	report := &server.Status
	report.Ports = server.PlayerPorts()
	if pod == nil || node == nil {
		return
	}
	report.NodeName, report.Address, report.Addresses = node.Name, pod.Status.PodIP, slices.Clone(node.Status.Addresses)
	if pod.Status.PodIP != "" {
		report.Addresses = append(report.Addresses, corev1.NodeAddress{Type: carrierv1alpha1.PodIPAddress, Address: pod.Status.PodIP})
	}
	if server.Spec.UsesHost() {
		report.Address = playerAddress(node)
	}
	mappings := server.PortMappings()
	for i, port := range report.Ports {
		mapping := mappings[slices.IndexFunc(mappings, func(m carrierv1alpha1.PortMapping) bool { return m.Name == port.Name })]
		if mapping.UsesHost() {
			report.Ports[i].Port = openedPort(pod, mapping)
		}
	}
	if server.Spec.Template.Spec.HostNetwork && len(mappings) > 0 &&
		!slices.ContainsFunc(mappings, func(m carrierv1alpha1.PortMapping) bool { return !m.UsesHost() }) {
		report.LoadBalancerStatus = hostIngress(report.Address, mappings)
	}
}

// openedPort returns the host port that the pod has, which a later change to the spec does not move.
func openedPort(pod *corev1.Pod, mapping carrierv1alpha1.PortMapping) int32 {
	opened := mapping.FirstHostPort
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.HostPort == 0 || port.ContainerPort != mapping.FirstContainerPort || port.Protocol != mapping.Protocols()[0] {
				continue
			}
			if opened = port.HostPort; opened == mapping.FirstHostPort {
				return opened
			}
		}
	}
	return opened
}

// hostIngress is where Carrier's games on the host's network look for their address.
func hostIngress(address string, mappings []carrierv1alpha1.PortMapping) *carrierv1alpha1.LoadBalancerStatus {
	ingress := carrierv1alpha1.LoadBalancerIngress{IP: address}
	for _, mapping := range mappings {
		port := carrierv1alpha1.LoadBalancerPort{Name: mapping.Name, Protocol: mapping.Protocol}
		if first := mapping.FirstHostPort; mapping.ContainerPortRange == nil {
			port.ContainerPort, port.ExternalPort = &first, &first
		} else {
			span := &carrierv1alpha1.PortRange{MinPort: first, MaxPort: first + mapping.Len() - 1}
			port.ContainerPortRange, port.ExternalPortRange = span, span
		}
		ingress.Ports = append(ingress.Ports, port)
	}
	return &carrierv1alpha1.LoadBalancerStatus{Ingress: []carrierv1alpha1.LoadBalancerIngress{ingress}}
}
