package etcd

import (
	corev1 "k8s.io/api/core/v1"

	etcdv1alpha1 "github.com/quintet-operators/quintet/api/etcd/v1alpha1"
)

// restore brings the cluster's object back as a new one, with no status and no peer that it owns.
func (w *world) restore() {
	w.stamp(w.cluster)
	w.cluster.Status = etcdv1alpha1.EtcdClusterStatus{}
	for _, peer := range w.peers {
		peer.OwnerReferences = nil
	}
}

// arrivals each create an object that a restore has yet to reach, unless its name has been taken.
type arrivals struct{ claim, peer, pod func() }

// restoreWithout is restore, but for the objects of one member.
func (w *world) restoreWithout(name string) arrivals {
	w.restore()
	claim, disk, peer, pod := w.claims[name], w.disks[name], w.peers[name], w.pods[name]
	w.loseVolume(name)
	delete(w.peers, name)
	w.late[name] = claim
	return arrivals{
		claim: func() {
			if w.late[name] == claim {
				delete(w.late, name)
				w.stamp(claim)
				w.claims[name], w.disks[name] = claim, disk
				w.missed[claim.UID] = w.entryOf(name) == nil
			}
		},
		peer: func() {
			if w.peers[name] == nil {
				w.stamp(peer)
				w.peers[name] = peer
			}
		},
		pod: func() {
			if w.pods[name] == nil {
				w.stamp(pod)
				pod.OwnerReferences, pod.DeletionTimestamp, pod.Spec.NodeName, pod.Status = nil, nil, "", corev1.PodStatus{}
				w.pods[name] = pod
			}
		},
	}
}
