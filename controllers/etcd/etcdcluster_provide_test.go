package etcd

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	policyv1 "k8s.io/api/policy/v1"
)

var _ = DescribeTable("A cluster's disruption budget", Label("cluster"), func(replicas int32, minAvailable int) {
	budget := &policyv1.PodDisruptionBudget{}
	running(replicas, "3.6.17").observe().shapeBudget(budget)
	Expect(budget.Spec.MinAvailable.IntValue()).To(Equal(minAvailable))
}, EntryDescription("of %d keeps %d"), Entry(nil, int32(1), 0), Entry(nil, int32(2), 1), Entry(nil, int32(3), 2), Entry(nil, int32(4), 3), Entry(nil, int32(5), 3))
