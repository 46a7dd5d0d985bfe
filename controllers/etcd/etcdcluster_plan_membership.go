package etcd

import (
	"slices"
	"strings"
	"time"

	etcdv1alpha1 "github.com/quintet-operators/quintet/api/etcd/v1alpha1"
	"github.com/quintet-operators/quintet/internal/etcdadmin"
	"github.com/quintet-operators/quintet/internal/reconcile"
)

// The rules that change who is a member. All of them need a quorum.

const (
	// failedStartsOfBadData is after how many restarts in a row a member's data is given up.
	failedStartsOfBadData = 2
	// failedStartsOfJoiner is higher, as a fault that a new volume did not cure would replace members without end.
	failedStartsOfJoiner = 5
	// patience is how long a member that is down, or a name that is being freed, is waited for before another is chosen.
	patience = time.Minute
)

func (s *clusterState) refuseForeign() *step {
	if len(s.foreign) == 0 {
		return nil
	}
	return do(reconcile.Stalled("ForeignMember",
		"etcd has members at %s whose health is not known, so no step is safe; remove them with etcdctl member remove", strings.Join(s.foreign, ", ")))
}

// tidy clears away what a member leaves behind. Its data can never rejoin, but is deleted only if
// that was decided as it left: a claim that a restore brings back may hold what no member has.
func (s *clusterState) tidy() *step {
	for _, m := range s.members.except((*member).isListed) {
		var actions []clusterAction
		if m.peer != nil {
			actions = append(actions, stopMember{m})
		}
		switch {
		case m.claim == nil || m.claim.DeletionTimestamp != nil || m.isRetired() || m.taken && m.peer == nil && m.pod != nil && m.pod.DeletionTimestamp == nil:
		case m.mark(etcdv1alpha1.DiscardAnnotation) != "":
			actions = append(actions, deleteClaim{m})
		default:
			actions = append(actions, m.marked(etcdv1alpha1.RetiredAnnotation, s.now.UTC().Format(time.RFC3339)))
		}
		if len(actions) > 0 {
			return do(reconcile.Progressing("RemovingMember", "Clearing away %s, which is no longer a member", m.name), actions...)
		}
	}
	return nil
}

// clearStrayPod deletes a pod that a restore brought back after its member was removed. It has no owner to go with, and holds the name.
func (s *clusterState) clearStrayPod() *step {
	for _, m := range s.members {
		if (!m.isListed() || m.isAwaited()) && !m.taken && m.pod != nil && m.pod.Name == m.name && isOrphan(m.pod) {
			return do(reconcile.Progressing("RemovingMember", "Clearing away pod %s, whose member has left", m.name), deleteStrayPod{m})
		}
	}
	return nil
}

func (m *member) marked(annotation, value string) clusterAction {
	return markClaim{m, merged(m.claim.Annotations, map[string]string{annotation: value})}
}

// settleURLs tells the others of a member that has restarted with TLS. It can follow the leader meanwhile, as it dials them.
func (s *clusterState) settleURLs() *step {
	for _, m := range s.voters() {
		if m.runsFor(m.peer) && m.revision() == m.peerRevision && m.listed.PeerURL != selfOf(m.peer).PeerURL() {
			return do(reconcile.Progressing("Updating", "Moving %s to %s", m.name, selfOf(m.peer).PeerURL()), setPeerURL{m})
		}
	}
	return nil
}

// isAwaited says that etcd expects the member, and nothing has been made for it yet.
func (m *member) isAwaited() bool {
	return m.listed != nil && !m.listed.Started && m.claim == nil && m.peer == nil
}

// join starts a member only once etcd lists it, and with that very list.
func (s *clusterState) join() *step {
	m := s.listed().where((*member).isAwaited).last()
	if m == nil || m == s.surplus() || m.taken || m.pod != nil {
		return nil
	}
	return do(reconcile.Progressing("AddingMember", "Starting %s", m.name), s.newMember(
		etcdv1alpha1.MemberOf(s.cluster.Name, m.name, isHTTPS(m.listed.PeerURL)),
		&etcdv1alpha1.Bootstrap{InitialClusterState: etcdv1alpha1.InitialClusterStateExisting, Static: &etcdv1alpha1.StaticBootstrap{InitialCluster: s.memberList()}}))
}

func (s *clusterState) memberList() []etcdv1alpha1.InitialClusterMember {
	var all []etcdv1alpha1.InitialClusterMember
	for _, m := range s.listed() {
		all = append(all, etcdv1alpha1.MemberOf(s.cluster.Name, m.name, isHTTPS(m.listed.PeerURL)))
	}
	return all
}

// hasStaleList is true of a joiner that etcd refuses, as the members changed before it first ran.
func (s *clusterState) hasStaleList(m *member) bool {
	given := m.bootstrap().Static
	return !m.listed.Started && m.failedStarts() > 0 && given != nil && !isFounder(m) && !slices.Equal(given.InitialCluster, s.memberList())
}

// heal removes a member that cannot come back; grow then adds another.
func (s *clusterState) heal() *step {
	for _, m := range s.listed() {
		if fault := s.condemnation(m); fault != "" && s.maySpare(m) {
			return s.remove(m, reconcile.Progressing("ReplacingMember", "Replacing %s, as %s", m.name, fault))
		}
	}
	return nil
}

// condemnation says why a member must be replaced, or nothing.
func (s *clusterState) condemnation(m *member) string {
	allowedStarts := int32(failedStartsOfJoiner)
	if m.listed.Started {
		allowedStarts = failedStartsOfBadData
	}
	switch {
	case m.isAwaited(), s.mayRegainVolume(m):
		return ""
	case !m.hasVolume() && m.isVoter() && m.isHealthy() && len(s.voters()) < s.replicas() && len(s.alarms(etcdadmin.Corrupt)) == 0:
		return "" // Its pod still holds a copy, which is needed until the last one to go is replaced.
	case !m.hasVolume():
		return "its volume is gone or being deleted"
	case m.isRetired(), s.isOutOfReach(m):
		return "it was out of reach for too long; its claim is kept"
	case slices.Contains(m.forgotten, s.speaker):
		return "it has forgotten the other members"
	case s.hasStaleList(m):
		return "the members changed before it could join"
	case s.isOutvoted(m):
		return "etcd found its data corrupt"
	case m.reading == nil && m.runsFor(m.peer) && m.failedStarts() >= allowedStarts && s.isProven(m):
		return "it cannot start on its data"
	}
	return ""
}

// mayRegainVolume is true for a while of a member whose volume nobody saw go: a restore may have yet to reach it.
func (s *clusterState) mayRegainVolume(m *member) bool {
	deleted := m.claim != nil && m.claim.DeletionTimestamp != nil
	return !m.hasVolume() && !deleted && m.listed.Started && !s.wasHeard(m) && s.availableFor() < s.replaceAfter
}

// mayDiscard reports whether a claim goes with its member. It must be this cluster's, and either
// have been seen in use, have been made empty for it, or be one that the spec has no place for.
func (s *clusterState) mayDiscard(m *member) bool {
	known := s.wasHeard(m) || m.bootstrap().Static != nil || m == s.surplus() && m.hasVolume() && m.listed.Started
	givenUp := m.isRetired() || s.isOutOfReach(m)
	return known && !givenUp && (s.hasOurData(m) || isFounder(m)) && m.claim.DeletionTimestamp == nil
}

// isProven reports whether a healthy member runs the same spec, which clears the spec of blame.
func (s *clusterState) isProven(m *member) bool {
	return s.serving().any(func(other *member) bool { return other.revision() == m.revision() })
}

// isOutOfReach is true of a member whose node is dead or gone. One that has never
// run counts only once it is evicted: its replacement would wait for the same thing.
func (s *clusterState) isOutOfReach(m *member) bool {
	if m.reading != nil || !m.hasVolume() || m.unreadyFor(s.now) < s.replaceAfter {
		return false
	}
	// No pod is ready without a quorum, so each gets time to answer once that is back.
	if s.availableFor() < patience {
		return false
	}
	evicted := m.pod.DeletionTimestamp != nil && s.now.After(m.pod.DeletionTimestamp.Time)
	silent := m.runsFor(m.peer) && (m.container().State.Running != nil || m.pod.Spec.NodeName == "")
	return evicted || silent && m.listed.Started && s.isProven(m)
}

// maySpare reports whether those left would have a quorum without a member. A
// healthy voter is spared only if all are healthy.
func (s *clusterState) maySpare(m *member) bool {
	others := s.voters().without(m)
	switch {
	case m.isLearner():
		return true
	case m.isHealthy():
		return len(others) > 0 && others.all((*member).isHealthy)
	default:
		return len(s.serving()) >= quorumOf(len(others))
	}
}

// remove takes the next step in the leaving of a member that may be spared. Where
// quorum allows, it is stopped first: that lets its clients' calls finish, which removal does not.
func (s *clusterState) remove(m *member, verdict reconcile.Verdict) *step {
	if handOver := s.stepDown(m); handOver != nil {
		return do(verdict, handOver)
	}
	switch {
	case m.draining:
		return do(verdict)
	case m.isVoter() && m.isHealthy() && len(s.voters()) > 2 && m == s.surplus() && m.hasVolume():
		return do(verdict, stopMember{m})
	case s.mayDiscard(m):
		return do(verdict, m.marked(etcdv1alpha1.DiscardAnnotation, "true"), removeMember{m})
	default:
		return do(verdict, removeMember{m})
	}
}

// stepDown moves leadership off a member, to the lowest that is up to date if there is one. It is nil if there is no need or no way.
func (s *clusterState) stepDown(m *member) clusterAction {
	heirs := s.serving().without(m)
	if !s.isLeader(m) || !m.isHealthy() || len(heirs) == 0 || !etcdv1alpha1.AtLeast(m.version(), "3.3.0") {
		return nil
	}
	return moveLeader{from: m, to: slices.Concat(heirs.except((*member).isOutdated), heirs)[0]}
}

// surplus returns the member that is next to leave, or nil if there are not too many.
func (s *clusterState) surplus() *member {
	if len(s.listed()) <= s.replicas() {
		return nil
	}
	down := s.voters().except((*member).isHealthy).where(func(m *member) bool { return m.unreadyFor(s.now) >= patience })
	lost := s.voters().except((*member).hasVolume).except(s.mayRegainVolume)
	return slices.Concat(s.voters(), down, lost, s.members.where((*member).isLearner)).last()
}

func (s *clusterState) shrink() *step {
	m := s.surplus()
	// Were the claims of those that have left to outnumber the rest, the rest would pass for having forgotten them.
	left := s.kept().except((*member).isListed).where(s.hasOurData).last()
	switch {
	case m == nil:
		return nil
	case left != nil:
		return do(reconcile.Progressing("RemovingMember", "%s can leave once the EtcdPeer %s, which is not this cluster's, has gone", m.name, left.name))
	case !s.maySpare(m):
		return do(reconcile.Progressing("RemovingMember", "%s can leave once the others are healthy: %s",
			m.name, s.voters().without(m).except((*member).isHealthy).troubles(s.now)))
	default:
		return s.remove(m, reconcile.Progressing("RemovingMember", "Removing %s, to go from %d members to %d", m.name, len(s.listed()), s.replicas()))
	}
}

func (s *clusterState) promote() *step {
	m := s.members.where((*member).isLearner).last()
	switch {
	case m == nil:
		return nil
	case m.isHealthy():
		return do(reconcile.Progressing("AddingMember", "Promoting %s", m.name), promoteMember{m})
	case m.failure(s.now) != "":
		return do(reconcile.Stalled("MemberCannotStart", "A new member cannot start (%s); see kubectl describe pod %s", m.trouble(s.now), m.name))
	default:
		return do(reconcile.Progressing("AddingMember", "Waiting for %s", m.trouble(s.now)))
	}
}

func (s *clusterState) grow() *step {
	voters := s.voters()
	if len(voters) >= s.replicas() {
		return nil
	}
	// Before 3.4 a member votes from the moment that it is added.
	learner := etcdv1alpha1.AtLeast(s.lowestVersion(), "3.4.0")
	ordinal, free := s.nextOrdinal()
	self := etcdv1alpha1.MemberOf(s.cluster.Name, etcdv1alpha1.PeerName(s.cluster.Name, ordinal), settingsOf(new(s.wanted())).PeerTLS)
	switch {
	case !learner && len(voters) == 1:
		return nil // awaitHealth says why, and an upgrade may come first.
	case !voters.all((*member).isHealthy) && (!learner || len(s.serving()) < quorumOf(len(voters)+1)):
		return nil // etcd would refuse, and awaitHealth says who is down.
	case !free:
		return do(reconcile.Progressing("AddingMember", "Waiting for the last %s to be cleared away", self.Name))
	default:
		return do(reconcile.Progressing("AddingMember", "Adding %s, to go from %d members to %d", self.Name, len(voters), s.replicas()), addMember{self, learner})
	}
}

// nextOrdinal returns the lowest that is free, or soon will be.
func (s *clusterState) nextOrdinal() (ordinal int, free bool) {
	for _, m := range s.members {
		if m.ordinal > ordinal {
			break
		}
		stuck := m.pod != nil && m.pod.DeletionTimestamp != nil && s.now.Sub(m.pod.DeletionTimestamp.Time) > patience ||
			m.claim != nil && m.claim.DeletionTimestamp != nil && s.now.Sub(m.claim.DeletionTimestamp.Time) > patience
		going := m.pod != nil || m.claim != nil
		if !m.isListed() && !m.isRetired() && !stuck && (going || !m.taken) {
			return ordinal, !going
		}
		ordinal++
	}
	return ordinal, true
}
