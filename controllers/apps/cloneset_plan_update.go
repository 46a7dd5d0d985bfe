package apps

import (
	"slices"

	appsv1alpha1 "github.com/quintet-operators/quintet/api/apps/v1alpha1"
)

// updatesDue is how many old members are to become updated ones.
func (p *planner) updatesDue() int {
	beyondPartition := count(p.members, isOld) - p.partition
	return max(min(beyondPartition, p.replicas-p.partition-count(p.members, isUpdated)-p.arriving), 0)
}

// mustRecreate is true of a member whose recreation cannot be called off.
func (p *planner) mustRecreate(i *instance) bool {
	return i.leftToRecreate(p.state) || i.lifecycle == appsv1alpha1.PreparingDelete && p.marksNotReady()
}

// needsHook is true if the inPlaceUpdate hook has yet to let a pod go.
func (p *planner) needsHook(i *instance) bool {
	_, marks := marksOn(i.pod, p.hooks.InPlaceUpdate)
	return holds(p.hooks.InPlaceUpdate, i.pod) || marks > 0 && i.lifecycle == appsv1alpha1.Updated
}

// disrupts is true if updating a pod takes it out of service. Other updates use neither surge nor budget.
func (p *planner) disrupts(i *instance) bool {
	route := p.routeOf(i)
	return route.obstacle != "" || route.change.Restarts(&i.pod.Spec) || p.needsHook(i) || underWay(i)
}

// planUpdates takes old members to the update revision, as the partition and the budget allow.
func (p *planner) planUpdates() {
	strategy, due := &p.set.Spec.UpdateStrategy, p.updatesDue()
	for _, i := range filter(p.members, p.mustRecreate) {
		if !i.updated {
			due--
		}
		if p.take(i) {
			p.remove(i, true)
		}
	}
	if due <= 0 || strategy.Type == appsv1alpha1.OnDelete {
		return
	}
	old := filter(p.members, func(i *instance) bool {
		// A pod that scaling in no longer wants to delete returns to service first.
		reprieved := i.lifecycle == appsv1alpha1.PreparingDelete && !i.annotated(recreatingAnnotation)
		return isOld(i) && !reprieved && !p.mustRecreate(i) && (strategy.Type != appsv1alpha1.InPlaceOnly || p.routeOf(i).obstacle == "")
	})
	queue := updateOrder(strategy, old, filter(p.members, isUpdated))

	// An unavailable pod costs no budget, but a bad revision must not reach them all.
	serving := slices.Concat(p.members, p.standIns, filter(p.leaving, func(i *instance) bool { return !p.picked[i] }))
	unproven := count(serving, func(i *instance) bool { return i.updated && !i.available })
	trials := p.budget.Unavailable + len(serving) - p.replicas - unproven
	for _, i := range queue[:min(due, len(queue))] {
		switch {
		case underWay(i):
			p.update(i)
			trials--
		case strategy.Paused:
		case !p.disrupts(i):
			p.update(i)
		case trials > 0 && p.take(i):
			p.update(i)
			trials--
		}
	}
}

// update takes the next step of one pod's update.
func (p *planner) update(i *instance) {
	p.picked[i] = true
	switch route := p.routeOf(i); {
	case route.obstacle != "" || i.lifecycle == appsv1alpha1.PreparingDelete:
		p.remove(i, true)
	case !p.needsHook(i):
		p.addFor(i, startUpdate{i, route.change})
	case i.progress.pending:
		// The hook has let that change go, and is asked about the next one afterwards.
	case i.lifecycle != appsv1alpha1.PreparingUpdate:
		p.addFor(i, setState{instance: i, to: appsv1alpha1.PreparingUpdate})
	}
}
