package etcd

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	etcdv1alpha1 "github.com/quintet-operators/quintet/api/etcd/v1alpha1"
	"github.com/quintet-operators/quintet/internal/reconcile"
)

// inheritedFinalizer is left on a peer by a scale-down that another operator did not finish.
const inheritedFinalizer = "etcdpeer.etcd.improbable.io/pvc-cleanup"

// clusterAction is one change, to Kubernetes or to etcd. The manager may die between any two of its writes.
type clusterAction interface {
	apply(context.Context, *Operator, *clusterState) error
}

// Changes to Kubernetes.
type (
	adoptPeer       struct{ *member }
	recordClusterID struct{}
	// markClaim replaces a claim's annotations.
	markClaim struct {
		*member
		marks map[string]string
	}
	growClaim struct {
		*member
		size resource.Quantity
	}
	deleteClaim struct{ *member }
	// startMember creates a claim and then a peer; either may be nil.
	startMember struct {
		claim *corev1.PersistentVolumeClaim
		peer  *etcdv1alpha1.EtcdPeer
	}
	foundMembers []startMember
	// sealPeer keeps a member that has run from ever starting on an empty volume.
	sealPeer struct{ *member }
	// restartMember gives a peer a spec, and deletes its pod.
	restartMember struct {
		*member
		spec etcdv1alpha1.EtcdPeerSpec
	}
	// stopMember deletes a peer and its pod, and keeps its claim.
	stopMember     struct{ *member }
	deleteStrayPod struct{ *member }
)

func (a adoptPeer) apply(ctx context.Context, o *Operator, s *clusterState) error {
	return o.peers.Adopt(ctx, s.cluster, a.peer)
}

func (recordClusterID) apply(ctx context.Context, o *Operator, s *clusterState) error {
	_, err := o.clusters.Patch(ctx, s.cluster, func(cluster *etcdv1alpha1.EtcdCluster) {
		cluster.Annotations = merged(cluster.Annotations, map[string]string{etcdv1alpha1.ClusterIDAnnotation: s.id})
	})
	return err
}

func (a markClaim) apply(ctx context.Context, o *Operator, _ *clusterState) error {
	_, err := o.claims.Patch(ctx, a.claim, func(claim *corev1.PersistentVolumeClaim) { claim.Annotations = a.marks })
	return err
}

// apply does not fail on a refusal: a size cannot be taken back, and backing off for ever would slow healing.
func (a growClaim) apply(ctx context.Context, o *Operator, s *clusterState) error {
	_, err := o.claims.Patch(ctx, a.claim, func(claim *corev1.PersistentVolumeClaim) {
		claim.Spec.Resources.Requests[corev1.ResourceStorage] = a.size
	})
	if apierrors.IsForbidden(err) {
		s.growthRefusal = err
		return nil
	}
	return err
}

func (a deleteClaim) apply(ctx context.Context, o *Operator, _ *clusterState) error {
	return o.claims.DeleteUnchanged(ctx, a.claim)
}

func (a startMember) apply(ctx context.Context, o *Operator, _ *clusterState) error {
	if a.claim != nil {
		if _, err := o.claims.Create(ctx, a.claim); err != nil {
			return reconcile.Because("ClaimRefused", err)
		}
	}
	if a.peer == nil {
		return nil
	}
	_, err := o.peers.Create(ctx, a.peer)
	return reconcile.Because("PeerRefused", err)
}

// apply first asks the API server for the claims: one that the cache does not show may hold data.
func (a foundMembers) apply(ctx context.Context, o *Operator, s *clusterState) error {
	if err := reconcile.FanOut(ctx, a, func(ctx context.Context, start startMember) error {
		claim := &corev1.PersistentVolumeClaim{}
		switch err := o.env.Client.Get(ctx, client.ObjectKeyFromObject(start.claim), claim); {
		case apierrors.IsNotFound(err):
			return nil
		case err != nil:
			return err
		case claim.Labels[etcdv1alpha1.PeerLabel] != "" && claim.Labels[etcdv1alpha1.ClusterLabel] == s.cluster.Name:
			return reconcile.ErrStale
		default:
			return reconcile.Because("ClaimInTheWay", fmt.Errorf("claim %s exists and may hold data; delete it, or label it %s=%s and %s=%s to start on that data. "+
				"If its member had peer TLS, first annotate it %s=%s",
				claim.Name, etcdv1alpha1.ClusterLabel, s.cluster.Name, etcdv1alpha1.PeerLabel, claim.Name,
				etcdv1alpha1.PeerURLAnnotation, etcdv1alpha1.MemberOf(s.cluster.Name, claim.Name, true).PeerURL()))
		}
	}); err != nil {
		return err
	}
	return reconcile.FanOut(ctx, a, func(ctx context.Context, start startMember) error { return start.apply(ctx, o, s) })
}

func (a sealPeer) apply(ctx context.Context, o *Operator, _ *clusterState) error {
	_, err := o.peers.Patch(ctx, a.peer, func(peer *etcdv1alpha1.EtcdPeer) { peer.Spec.Bootstrap = sealed() })
	return err
}

func (a restartMember) apply(ctx context.Context, o *Operator, _ *clusterState) error {
	// A ReplicaSet goes before the spec changes, as its pod passes for that of the peer's spec.
	if a.replicaSet != nil {
		if err := o.replicaSets.Delete(ctx, a.replicaSet); err != nil {
			return err
		}
	}
	if _, err := o.peers.Patch(ctx, a.peer, func(peer *etcdv1alpha1.EtcdPeer) { peer.Spec = *a.spec.DeepCopy() }); err != nil {
		return reconcile.Because("PeerRefused", err)
	}
	return a.deletePod(ctx, o)
}

func (a stopMember) apply(ctx context.Context, o *Operator, _ *clusterState) error {
	if _, err := o.peers.Patch(ctx, a.peer, func(peer *etcdv1alpha1.EtcdPeer) { controllerutil.RemoveFinalizer(peer, inheritedFinalizer) }); err != nil {
		return err
	}
	if err := o.peers.Delete(ctx, a.peer); err != nil || a.replicaSet != nil {
		return err
	}
	return a.deletePod(ctx, o)
}

func (a deleteStrayPod) apply(ctx context.Context, o *Operator, _ *clusterState) error {
	return o.pods.DeleteUnchanged(ctx, a.pod)
}

func (m *member) deletePod(ctx context.Context, o *Operator) error {
	if !m.runsFor(m.peer) {
		return nil
	}
	return o.pods.Delete(ctx, m.pod)
}
