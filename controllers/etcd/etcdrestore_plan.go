package etcd

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	etcdv1alpha1 "github.com/quintet-operators/quintet/api/etcd/v1alpha1"
	"github.com/quintet-operators/quintet/api/naming"
)

// Plan verifies the snapshot, fills a claim for each member, then creates the cluster.
func (restoreReconciler) Plan(restore *etcdv1alpha1.EtcdRestore, state restoreState) []runAction {
	record := state.record
	if record.RunID == "" {
		record = record.begun(restore, etcdv1alpha1.RunPending, state.now)
		record.ObjectURL = restore.Spec.Source.ObjectURL
		return recording(record)
	}
	if actions, settled := state.settle(); settled {
		return actions
	}
	if state.cluster != nil && state.made(state.cluster) {
		return recording(state.restored(restore))
	}
	if failure, blocked := state.blocked(restore); blocked {
		return recording(failure)
	}
	if record.Snapshot.SHA256 == "" {
		return planVerification(restore, state)
	}
	if state.leaving() != "" {
		return nil
	}
	return planFilling(restore, state)
}

func (s restoreState) made(object metav1.Object) bool {
	return object.GetLabels()[etcdv1alpha1.RunIDLabel] == s.record.RunID
}

// blocked fails a restore that would have to overwrite something. It does not
// wait for that to be deleted, or it could spring on someone months later.
func (s restoreState) blocked(restore *etcdv1alpha1.EtcdRestore) (runRecord, bool) {
	// The manager creates the cluster without admission, and another operator may have stored this.
	template := restore.Spec.ClusterTemplate
	cluster := etcdv1alpha1.EtcdCluster{ObjectMeta: metav1.ObjectMeta{Name: template.ClusterName}, Spec: template.Spec}
	if _, faults := cluster.ValidateCreate(); len(faults) > 0 {
		return s.record.failed(s.now, "InvalidCluster", "spec.clusterTemplate: %v", faults.ToAggregate()), true
	}
	if s.cluster != nil && s.cluster.DeletionTimestamp == nil {
		return s.record.failed(s.now, "ClusterExists",
			"EtcdCluster %s exists; restore under another name, or delete it and its claims and create this restore again", s.cluster.Name), true
	}
	for i := range s.claims {
		if claim := &s.claims[i]; claim.DeletionTimestamp == nil && !s.made(claim) {
			return s.record.failed(s.now, "VolumeExists",
				"Claim %s exists, and a restore never overwrites; restore under another name, or delete the cluster's claims and create this restore again", claim.Name), true
		}
	}
	return runRecord{}, false
}

// leaving names something of an earlier cluster that is still being deleted.
func (s restoreState) leaving() string {
	if s.cluster != nil && !s.made(s.cluster) {
		return "EtcdCluster " + s.cluster.Name
	}
	for _, claim := range s.claims {
		if claim.DeletionTimestamp != nil && !s.made(&claim) {
			return "claim " + claim.Name
		}
	}
	if len(s.peers) > 0 {
		return "the EtcdPeers of " + s.peers[0].Spec.ClusterName
	}
	return ""
}

func planVerification(restore *etcdv1alpha1.EtcdRestore, state restoreState) []runAction {
	actions, ended := drive(state.jobs, verifyJob(restore, state))
	if ended == nil {
		return actions
	}
	if !ended.succeeded {
		return recording(state.failedIn(ended, restore))
	}
	record := state.record
	record.Snapshot = ended.result.Snapshot
	if from, to := record.Snapshot.EtcdVersion, restore.Spec.ClusterTemplate.Spec.Version; etcdv1alpha1.MinorsApart(from, to) < 0 {
		record = record.failed(state.now, "VersionTooOld", "The snapshot is from etcd %s, and %s cannot read it; restore into that minor version or a later one", from, to)
	}
	return recording(record)
}

func planFilling(restore *etcdv1alpha1.EtcdRestore, state restoreState) []runAction {
	var filling, releases []runAction
	filled, founders := 0, foundersOf(restore)
	fail := func(record runRecord) []runAction {
		record.Message += fmt.Sprintf(". Before trying again, delete this restore's claims: kubectl delete pvc -n %s -l %s=%s", restore.Namespace, etcdv1alpha1.RunIDLabel, record.RunID)
		return recording(record)
	}
	for ordinal, member := range founders {
		job := fillJob(restore, state, ordinal)
		index := slices.IndexFunc(state.claims, func(claim metav1.PartialObjectMetadata) bool { return claim.Name == member.Name })
		switch {
		case index < 0 && jobNamed(state.jobs, job.Name) == nil:
			filling = append(filling, runAction{createClaim: restoredClaim(restore, state, member)}, runAction{createJob: job})
		case index < 0 || state.claims[index].DeletionTimestamp != nil:
			return fail(state.record.failed(state.now, "VolumeLost", "Claim %s was deleted during the restore", member.Name))
		case !metav1.HasAnnotation(state.claims[index].ObjectMeta, etcdv1alpha1.FillingAnnotation):
			filled++
		default:
			actions, ended := drive(state.jobs, job)
			filling = append(filling, actions...)
			if ended != nil && !ended.succeeded {
				return fail(state.failedIn(ended, restore))
			}
			if ended != nil {
				filled++
				releases = append(releases, runAction{releaseClaim: &state.claims[index]})
			}
		}
	}
	if filled < len(founders) {
		return filling
	}
	cluster := &etcdv1alpha1.EtcdCluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: restore.Namespace, Name: restore.Spec.ClusterTemplate.ClusterName, Labels: restoreMarks(restore, state)},
		Spec:       *restore.Spec.ClusterTemplate.Spec.DeepCopy(),
	}
	cluster.Default()
	return slices.Concat(releases, []runAction{{createCluster: cluster}}, recording(state.restored(restore)))
}

func (s restoreState) restored(restore *etcdv1alpha1.EtcdRestore) runRecord {
	return s.record.completed(s.now, "Restored", "Verified the snapshot and created EtcdCluster %s on it", restore.Spec.ClusterTemplate.ClusterName)
}

func foundersOf(restore *etcdv1alpha1.EtcdRestore) []etcdv1alpha1.InitialClusterMember {
	template := &restore.Spec.ClusterTemplate
	return etcdv1alpha1.Founders(template.ClusterName, min(ptr.Deref(template.Spec.Replicas, 0), etcdv1alpha1.MaxReplicas))
}

func restoreMarks(restore *etcdv1alpha1.EtcdRestore, state restoreState) map[string]string {
	return map[string]string{
		etcdv1alpha1.RestoredFromLabel: naming.Fit(restore.Name, validation.LabelValueMaxLength),
		etcdv1alpha1.RunIDLabel:        state.record.RunID,
	}
}

func restoredClaim(restore *etcdv1alpha1.EtcdRestore, state restoreState, member etcdv1alpha1.InitialClusterMember) *corev1.PersistentVolumeClaim {
	template := &restore.Spec.ClusterTemplate
	claim := etcdv1alpha1.NewClaim(restore.Namespace, template.ClusterName, member, template.Spec.Storage)
	claim.Labels = labels.Merge(claim.Labels, restoreMarks(restore, state))
	claim.Annotations[etcdv1alpha1.FillingAnnotation] = restore.Name
	claim.Annotations[etcdv1alpha1.VersionAnnotation] = template.Spec.Version
	return claim
}
