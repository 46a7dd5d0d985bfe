// Package simnode simulates nodes that run no containers, for `make run`, the
// envtest suites and the benchmark.
//
// A pod becomes ready at once, unless a readiness gate holds it or an image has
// the tag "broken". A changed image counts as a restart. Every address is on
// loopback, so that dialling a simulated pod never leaves the machine. Pods that
// have finished, pods of a node that is not Ready, and pods with
// IgnoreAnnotation are left alone, which is how a test stages a failure.
package simnode

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quintet-operators/quintet/internal/reconcile"
)

const (
	// NodeLabel marks the simulated nodes.
	NodeLabel = "quintet.dev/simulated"
	// IgnoreAnnotation on a pod keeps the simulator from binding, starting or removing it.
	IgnoreAnnotation = "quintet.dev/simulator-ignore"

	workers = 32
)

// Options shapes the simulation.
type Options struct {
	Nodes int
	// Bind places pods on nodes, for a control plane that has no scheduler.
	Bind bool
	// Subnet N numbers pods from 127.N.0.1. It is 64 if zero.
	Subnet byte
}

// New registers the nodes and the StorageClass, and returns the simulator to start.
func New(ctx context.Context, cluster *rest.Config, options Options) (manager.Runnable, error) {
	mgr, err := manager.New(cluster, manager.Options{
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	if err != nil {
		return nil, err
	}
	env, err := reconcile.NewEnv(mgr)
	if err != nil {
		return nil, err
	}
	// A kubelet's fields have an owner of their own, which each later write of the pod pays for.
	env.Client = client.WithFieldOwner(env.Client, "kubelet")
	nodes := make([]*corev1.Node, options.Nodes)
	for i := range nodes {
		nodes[i] = newNode(i)
	}
	return mgr, errors.Join(
		reconcile.FanOut(ctx, nodes, func(ctx context.Context, node *corev1.Node) error { return register(ctx, env.Client, node) }),
		simulatePods(env, options),
		ProvisionVolumes(ctx, env, Volumes{Root: "/var/lib/quintet/volumes"}),
	)
}

func newNode(index int) *corev1.Node {
	name := fmt.Sprintf("node-%02d", index)
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:              resource.MustParse("1000"),
		corev1.ResourceMemory:           resource.MustParse("4Ti"),
		corev1.ResourceEphemeralStorage: resource.MustParse("4Ti"),
		corev1.ResourcePods:             resource.MustParse("2000"),
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			NodeLabel:                "true",
			corev1.LabelHostname:     name,
			corev1.LabelOSStable:     "linux",
			corev1.LabelArchStable:   "amd64",
			corev1.LabelTopologyZone: fmt.Sprintf("zone-%d", index%3),
		}},
		Status: corev1.NodeStatus{
			Capacity:    capacity,
			Allocatable: capacity,
			Addresses:   []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: fmt.Sprintf("127.1.0.%d", index+1)}},
			NodeInfo:    corev1.NodeSystemInfo{KubeletVersion: "simulated"},
			Conditions: []corev1.NodeCondition{{
				Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "Simulated", LastTransitionTime: metav1.Now(),
			}},
		},
	}
}

func register(ctx context.Context, c client.Client, node *corev1.Node) error {
	if err := c.Create(ctx, node); err != nil {
		return err
	}
	// Admission taints a new node as not ready, and no node controller runs to lift that.
	node.Spec.Taints = nil
	return c.Update(ctx, node)
}

// follow calls sync for each object of a store that changes.
func follow[T client.Object](env *reconcile.Env, name string, store *reconcile.Store[T], sync func(context.Context, T) (ctrlreconcile.Result, error)) error {
	loop, err := controller.New(name, env.Manager, controller.Options{
		MaxConcurrentReconciles: workers,
		UsePriorityQueue:        new(false),
		RateLimiter:             workqueue.DefaultTypedItemBasedRateLimiter[ctrlreconcile.Request](),
		Reconciler: ctrlreconcile.Func(func(ctx context.Context, request ctrlreconcile.Request) (ctrlreconcile.Result, error) {
			object, found := store.Get(request.Namespace, request.Name)
			if !found {
				return ctrlreconcile.Result{}, nil
			}
			result, err := sync(ctx, object)
			if reconcile.IsStale(err) {
				// The change that got there first brings the next call.
				return ctrlreconcile.Result{}, nil
			}
			return result, err
		}),
	})
	if err != nil {
		return err
	}
	return loop.Watch(source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[ctrlreconcile.Request]) error {
		if err := env.WaitForStores(ctx); err != nil {
			return err
		}
		itself := store.WakesEach(func(object T) []reconcile.Key { return reconcile.Keys(object) })
		itself(ctx, func(key reconcile.Key) { queue.Add(ctrlreconcile.Request{NamespacedName: key}) })
		return nil
	}))
}
