package etcd

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	etcdv1alpha1 "github.com/quintet-operators/quintet/api/etcd/v1alpha1"
	"github.com/quintet-operators/quintet/internal/etcdadmin"
	"github.com/quintet-operators/quintet/internal/reconcile"
)

// The rules that restart and defragment members. All of them need a quorum.

const (
	// worthDefragmenting is the free space that is worth a member's pause, unless the quota is small.
	worthDefragmenting = 128 * mebibyte
	defragmentInterval = 10 * time.Minute
)

func (s *clusterState) restart(m *member) clusterAction {
	return restartMember{m, s.wantedOf(m)}
}

// outdated returns the members that a restart would bring up to date. One whose
// claim is being deleted is not among them: its pod is all that holds the volume.
func (s *clusterState) outdated() members {
	return s.listed().where((*member).hasVolume).where((*member).isOutdated)
}

// toUpdate is outdated, but while the version that is asked for cannot be had, only those that cannot run.
func (s *clusterState) toUpdate() members {
	if s.versionFault() != nil || s.versionLags() {
		return s.outdated().where(func(m *member) bool { return m.failure(s.now) != "" })
	}
	return s.outdated()
}

// updateUnhealthy goes first, as restarting such a member costs nothing and may be its cure.
func (s *clusterState) updateUnhealthy() *step {
	// One that is merely silent waits while the new spec is in doubt.
	safe := len(s.serving()) >= quorumOf(len(s.voters())) && s.voters().except((*member).isOutdated).all((*member).isHealthy)
	m := s.toUpdate().except((*member).isHealthy).where(func(m *member) bool { return safe || m.isLearner() || m.failure(s.now) != "" }).last()
	if m == nil {
		return nil
	}
	return do(reconcile.Progressing("Updating", "Restarting %s, which is not healthy, with the new spec", m.name), s.restart(m))
}

// haltRollout reports a spec that its first member cannot run. It comes before growth, as a new member would get that spec too.
func (s *clusterState) haltRollout() *step {
	stuck := s.voters().except((*member).isOutdated).where(func(m *member) bool { return m.failure(s.now) != "" && !s.isProven(m) }).last()
	if stuck == nil || len(s.outdated()) == 0 {
		return nil
	}
	return do(reconcile.Stalled("RolloutStuck",
		"The change has stopped after one member (%s); see kubectl describe pod %s, then mend the spec or take the change back. "+
			"If it is the member's data that is at fault, delete its claim", stuck.trouble(s.now), stuck.name))
}

// roll restarts one member when all are healthy, the leader last.
func (s *clusterState) roll() *step {
	outdated := s.toUpdate()
	if len(outdated) == 0 {
		return nil
	}
	m := slices.Concat(outdated, outdated.except(s.isLeader)).last()
	// The pod's readiness gives clients time to find it again. Old releases are never ready while out of space.
	full := len(s.alarms(etcdadmin.NoSpace)) > 0
	settled := func(other *member) bool { return other.isHealthy() && (other == m || other.podReady() || full) }
	if unsettled := s.voters().except(settled); len(unsettled) > 0 {
		return do(reconcile.Progressing("Updating", "%d of %d members are left to update, after %s", len(outdated), len(s.voters()), unsettled.troubles(s.now)))
	}
	if handOver := s.stepDown(m); handOver != nil {
		return do(reconcile.Progressing("Updating", "Moving leadership off %s, to restart it", m.name), handOver)
	}
	if len(s.voters()) <= 2 {
		return do(reconcile.Progressing("Outage", "Restarting %s; a cluster of %d cannot serve meanwhile", m.name, len(s.voters())), s.restart(m))
	}
	return do(reconcile.Progressing("Updating", "Restarting %s; %d of %d members are left to update", m.name, len(outdated), len(s.voters())), s.restart(m))
}

func (m *member) quota() int64 { return cmp.Or(settingsOf(&m.peer.Spec).QuotaBytes, etcdQuota) }

// isFull leaves a margin, so that an alarm is not cleared only to be raised again.
func (m *member) isFull() bool { return m.reading.Size >= m.quota()/10*9 }

// winSpace answers a NOSPACE alarm, once for each revision, and lifts it when its cause is gone.
func (s *clusterState) winSpace() *step {
	alarms := s.alarms(etcdadmin.NoSpace)
	if len(alarms) == 0 {
		return nil
	}
	full := s.serving().where((*member).isFull)
	if len(full) == 0 && len(s.toUpdate()) == 0 {
		return do(reconcile.Progressing("ClearingAlarm", "The database is within its quota again"), disarm{alarms[0]})
	}
	untried := full.where(func(m *member) bool {
		last := s.reported(m).LastDefragmentation
		return last == nil || last.Revision != m.reading.Revision || m.freeSpace() > m.quota()/10
	})
	return s.defragmentOne(untried, retentionOf(settingsOf(new(s.wanted()))) > 0)
}

func (m *member) freeSpace() int64 {
	return m.reading.Size - cmp.Or(m.reading.SizeInUse, m.reading.Size)
}

// defragment gives back space when a database is half empty. Where that means an outage, it waits until the quota is near.
func (s *clusterState) defragment() *step {
	return s.defragmentOne(s.serving().where(func(m *member) bool {
		last := ptr.Deref(s.reported(m).LastDefragmentation, etcdv1alpha1.Defragmentation{})
		return s.now.Sub(last.Time.Time) > defragmentInterval &&
			m.freeSpace() > max(m.reading.Size/2, min(worthDefragmenting, m.quota()/4)) &&
			(len(s.voters()) > 2 || m.reading.Size > m.quota()/4*3)
	}), false)
}

// defragmentOne pauses one of the candidates while all are healthy, the leader last.
func (s *clusterState) defragmentOne(candidates members, compact bool) *step {
	if len(candidates) == 0 || !ptr.Deref(s.maintenance().Defragment, true) || !s.voters().all((*member).isHealthy) {
		return nil
	}
	m := slices.Concat(candidates, candidates.except(s.isLeader)).last()
	verdict := reconcile.Ready("Defragmenting", "Defragmenting %s", m.name)
	if len(s.view().Alarms) > 0 {
		verdict = reconcile.Progressing("Defragmenting", "The database is out of space; defragmenting %s", m.name)
	}
	if handOver := s.stepDown(m); handOver != nil {
		return do(verdict, handOver)
	}
	return do(verdict, defragmentMember{m, compact})
}

// awaitHealth names what keeps a cluster from being ready when there is nothing to do about it.
func (s *clusterState) awaitHealth() *step {
	voters := s.voters()
	doomed := voters.except((*member).hasVolume).where((*member).isHealthy).last()
	late := s.listed().where(s.mayRegainVolume)
	growing := voters.where((*member).hasVolume).where(func(m *member) bool {
		capacity := m.claim.Status.Capacity.Storage()
		return !capacity.IsZero() && capacity.Cmp(s.wantedSize()) < 0
	}).last()
	switch {
	case s.versionFault() != nil:
		return do(reconcile.Stalled("UnsupportedVersion", "%v", s.versionFault()))
	case len(s.alarms(etcdadmin.NoSpace)) > 0:
		return do(reconcile.Stalled("NoSpace", "The database is at its quota, and etcd refuses writes. Delete keys, grow spec.storage or raise spec.maintenance.quota; the alarm is then cleared"))
	case len(late) > 0:
		return do(reconcile.Progressing("AwaitingVolume", "%s. As a restore may yet bring it back, the member is replaced only once a quorum has served for %s; "+
			"etcdctl member remove ends the wait", late.troubles(s.now), s.replaceAfter))
	case !voters.all((*member).isHealthy):
		return do(reconcile.Progressing("Degraded", "%d of %d members serve: %s", len(s.serving()), s.replicas(), voters.except((*member).isHealthy).troubles(s.now)))
	case doomed != nil:
		return do(reconcile.Stalled("ClaimDeleted", "Claim %s is being deleted, and has the only copy of the data. Keep its pod, and raise spec.replicas to move the data", doomed.name))
	case len(voters) < s.replicas():
		return do(reconcile.Stalled("NeedsNewerEtcd", "A second member can be added safely only as a learner, which needs etcd 3.4; raise spec.version first"))
	case s.versionLags():
		return do(reconcile.Progressing("Updating", "Waiting for etcd to conclude the last upgrade; the cluster's version is %s", s.view().Version))
	case growing != nil && s.growthRefusal != nil:
		return do(reconcile.Stalled("VolumeCannotGrow",
			"%v. Let the StorageClass expand volumes; or, with three members or more, delete one claim at a time to have its member replaced on a larger one", s.growthRefusal))
	case growing != nil:
		return do(reconcile.Progressing("GrowingVolumes", "Waiting for claim %s to grow; if its storage resizes only offline, delete its pod", growing.name))
	}
	return nil
}
