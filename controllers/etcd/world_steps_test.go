package etcd

import (
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	etcdv1alpha1 "github.com/quintet-operators/quintet/api/etcd/v1alpha1"
	"github.com/quintet-operators/quintet/internal/reconcile"
)

// running returns a healthy cluster, led by its last member, with nothing done yet.
func running(replicas int32, version string) *world {
	GinkgoHelper()
	w := newWorld(replicas, version)
	Expect(w.settle().Reason).To(Equal("Healthy"))
	w.raft.leader, w.done = w.disks[fmt.Sprint("c-", replicas-1)].memberID, nil
	return w
}

func (w *world) scale(replicas int32) { w.cluster.Spec.Replicas = &replicas }

func (w *world) useRepository(repository string) {
	w.cluster.Spec.PodTemplate = &etcdv1alpha1.EtcdPodTemplateSpec{ImageRepository: repository}
}

// expectSteps settles, and compares the outcome and all that was done on the way.
func (w *world) expectSteps(reason string, steps ...string) reconcile.Verdict {
	GinkgoHelper()
	verdict := w.settle()
	Expect(verdict.Reason).To(Equal(reason), verdict.Message)
	Expect(slices.Compact(w.done)).To(HaveExactElements(steps))
	w.done = nil
	return verdict
}
