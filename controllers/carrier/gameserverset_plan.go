package carrier

import (
	"slices"
	"strconv"
	"time"

	carrierv1alpha1 "github.com/quintet-operators/quintet/api/carrier/v1alpha1"
	"github.com/quintet-operators/quintet/internal/rollout"
)

const (
	// maxPodless is how many of a set's servers may wait for a pod before it makes no more.
	// With fewer, the writes of one kind come in shorter runs, which cost the API server more.
	maxPodless = 256
	// maxBatch bounds a pass, so that a change of mind is soon heard.
	maxBatch = 256
	// shortestLife is how long a server that was never played on keeps its place, so that one which fails at once does not spin.
	shortestLife = 5 * time.Second
)

// setVerb is also the reason of the event that follows it.
type setVerb string

const (
	adoptServers   setVerb = "Adopted"
	createServer   setVerb = "Created"
	deleteServer   setVerb = "Deleted"
	drainServer    setVerb = "Draining"
	drainForUpdate setVerb = "DrainingForUpdate"
	updateServer   setVerb = "Updated"
	abandonUpdate  setVerb = "UpdateAbandoned"
	markOverflow   setVerb = "MarkedOverflow"
)

type setAction struct {
	verb setVerb
	// server is the one to act on. For a create it is nil, or one whose images to copy.
	server *carrierv1alpha1.GameServer
}

// Plan implements reconcile.Phases.
func (setReconciler) Plan(set *carrierv1alpha1.GameServerSet, state *setState) []setAction {
	if len(state.orphans) > 0 {
		return []setAction{{verb: adoptServers}}
	}
	var actions []setAction
	var kept []*carrierv1alpha1.GameServer
	cooling := 0
	for _, server := range state.servers {
		switch {
		case server.DeletionTimestamp != nil:
		case coolsFor(server, state.now) > 0:
			cooling++
		case isSpent(server):
			actions = append(actions, setAction{deleteServer, server})
		case counts(server, &set.Spec):
			kept = append(kept, server)
		}
	}

	replicas := int(set.Spec.Replicas)
	overflow := planOverflow(set, kept)
	if excess := len(kept) - replicas; excess > 0 {
		kept = removalOrder(kept, &set.Spec, state.podsOnNode)
		for ; excess > 0 && !kept[0].IsHeld(); excess, kept = excess-1, kept[1:] {
			if isEmpty(kept[0]) {
				actions = append(actions, setAction{deleteServer, kept[0]})
			} else if !kept[0].IsOutOfService() {
				actions = append(actions, setAction{drainServer, kept[0]})
			}
		}
	}
	wanted := max(min(replicas-state.unwanted-len(kept)-cooling, maxPodless-state.podless), 0)
	actions = slices.DeleteFunc(slices.Concat(planServers(set, kept, wanted), actions, overflow), func(action setAction) bool {
		return (action.verb == deleteServer || action.verb == updateServer) && state.reprieve.left(action.server, state.now) > 0
	})
	actions = refusalsLast(actions)
	return actions[:min(len(actions), maxBatch)]
}

// refusalsLast keeps the delete of a protected server, which ends its batch, from holding up the rest.
func refusalsLast(actions []setAction) []setAction {
	var allowed, refused []setAction
	for _, action := range actions {
		if action.verb == deleteServer && isProtected(action.server) {
			refused = append(refused, action)
		} else {
			allowed = append(allowed, action)
		}
	}
	return append(allowed, refused...)
}

// coolsFor returns how much longer a server that ended by itself, unplayed, keeps its place.
func coolsFor(server *carrierv1alpha1.GameServer, now time.Time) time.Duration {
	if _, played := server.LastAllocated(); !server.IsOver() || played || server.IsAllocated() || server.IsOutOfService() {
		return 0
	}
	return server.CreationTimestamp.Add(shortestLife).Sub(now)
}

// planServers makes the missing servers and updates the kept ones in place, both within the set's threshold.
func planServers(set *carrierv1alpha1.GameServerSet, kept []*carrierv1alpha1.GameServer, wanted int) []setAction {
	var actions []setAction
	var outdated []*carrierv1alpha1.GameServer
	hash := hashOfSet(set)
	for _, server := range kept {
		current := server.Labels[carrierv1alpha1.TemplateHashLabel] == hash
		switch draining := isDrainingForUpdate(server); {
		case draining && current:
			actions = append(actions, setAction{abandonUpdate, server})
		case draining && isEmpty(server) && !server.IsHeld():
			actions = append(actions, setAction{updateServer, server})
		case !draining && !current:
			outdated = append(outdated, server)
		}
	}

	threshold, limited := inplaceThreshold(set)
	mayPause := len(kept)
	if !limited && len(outdated) > 0 {
		c := takeCensus(kept, &set.Spec, hash)
		// Servers that the set lacks are no more available than those that restart.
		idle := max(c.replicas, int(set.Spec.Replicas)) - c.held()
		mayPause = quarter(idle) - (idle - c.ready)
		if isUnproven(kept, hash) {
			threshold = quarter(threshold - c.held())
		}
	}
	allowed := threshold - (len(kept) - len(outdated))
	model := commonest(outdated)
	for range wanted {
		// A replacement must not carry the new images past the threshold.
		if allowed > 0 {
			allowed--
			actions = append(actions, setAction{verb: createServer})
		} else {
			actions = append(actions, setAction{createServer, model})
		}
	}
	if len(outdated) == 0 || allowed <= 0 {
		return actions
	}
	return append(actions, planUpdates(set, outdated, allowed, mayPause)...)
}

func quarter(servers int) int { return max(servers/4, 1) }

// isUnproven reports whether only servers of earlier templates work. Were each
// that ends replaced by one of a broken template, none would be left.
func isUnproven(servers []*carrierv1alpha1.GameServer, hash string) (unproven bool) {
	for _, server := range servers {
		if server.IsHeld() || server.IsServing() {
			if server.Labels[carrierv1alpha1.TemplateHashLabel] == hash {
				return false
			}
			unproven = true
		}
	}
	return unproven
}

// planUpdates picks up to allowed servers, of which mayPause may be ones that serve.
func planUpdates(set *carrierv1alpha1.GameServerSet, outdated []*carrierv1alpha1.GameServer, allowed, mayPause int) []setAction {
	var actions []setAction
	for _, server := range removalOrder(outdated, &set.Spec, nil) {
		restarts := len(rollout.ImageChanges(&server.Spec.Template.Spec, &set.Spec.Template.Spec.Template.Spec)) > 0
		pauses := restarts && server.IsServing()
		if len(actions) == allowed || server.IsHeld() || server.IsOutOfService() || pauses && mayPause <= 0 {
			continue
		}
		if pauses {
			mayPause--
		}
		if restarts && !isEmpty(server) {
			actions = append(actions, setAction{drainForUpdate, server})
		} else {
			actions = append(actions, setAction{updateServer, server})
		}
	}
	return actions
}

// inplaceThreshold returns how many servers may run the set's template, and whether someone has said so.
func inplaceThreshold(set *carrierv1alpha1.GameServerSet) (int, bool) {
	threshold, err := strconv.Atoi(set.Annotations[carrierv1alpha1.InplaceThresholdAnnotation])
	if err != nil {
		return int(set.Spec.Replicas), false
	}
	return min(threshold, int(set.Spec.Replicas)), true
}

// commonest returns a server of the template that most of them have, or nil.
func commonest(servers []*carrierv1alpha1.GameServer) (model *carrierv1alpha1.GameServer) {
	tally, most := map[string]int{}, 0
	for _, server := range servers {
		hash := server.Labels[carrierv1alpha1.TemplateHashLabel]
		if tally[hash]++; tally[hash] > most {
			model, most = server, tally[hash]
		}
	}
	return model
}

// planOverflow marks as many allocated servers as the set has beyond its replicas.
func planOverflow(set *carrierv1alpha1.GameServerSet, kept []*carrierv1alpha1.GameServer) []setAction {
	marks := set.Spec.AllocationOverflow
	if marks == nil || len(kept) <= int(set.Spec.Replicas) {
		return nil
	}
	wantedLabels, wantedAnnotations := inherit(marks.Labels), inherit(marks.Annotations)
	unmarked := slices.DeleteFunc(slices.Clone(kept), func(server *carrierv1alpha1.GameServer) bool {
		return !server.IsAllocated() || len(missing(server.Labels, wantedLabels))+len(missing(server.Annotations, wantedAnnotations)) == 0
	})
	var actions []setAction
	for _, server := range removalOrder(unmarked, &set.Spec, nil)[:max(len(unmarked)-int(set.Spec.Replicas), 0)] {
		actions = append(actions, setAction{markOverflow, server})
	}
	return actions
}
