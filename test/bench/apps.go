package main

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	appsv1alpha1 "github.com/quintet-operators/quintet/api/apps/v1alpha1"
)

func init() {
	suites["apps"] = inLab(benchApps)
	suites["recreate"] = inLab(benchRecreate)
}

const smallSetSize = 5

func benchApps(ctx context.Context, l *lab) error {
	floor, err := l.measurePodFloor(ctx)
	if err != nil {
		return err
	}
	if err := l.startCloneSets(ctx); err != nil {
		return err
	}
	if err := l.measureLife(ctx, "CloneSet", benchCloneSet("large", l.size, appsv1alpha1.InPlaceIfPossible),
		[...]time.Duration{floor.up, floor.update, floor.down},
		[...]target{{2.0, 2*l.size + l.size/10}, {3.4, 3*l.size + l.size/10}, {1.5, l.size + l.size/10}}); err != nil {
		return err
	}

	sets := l.size / smallSetSize
	many, err := l.measureSets(ctx, sets, smallSetSize)
	if err != nil {
		return err
	}
	l.addTimed(fmt.Sprintf("CloneSet: %d sets of %d", sets, smallSetSize), floor.up, many, target{ratio: 2.9})
	return l.addMemory("CloneSet: the manager's peak memory", l.manager.PID(), 75)
}

// benchRecreate has for its floor a Deployment with the same budget, under an unthrottled
// controller manager. The two take turns, as the API server slows while its history grows.
func benchRecreate(ctx context.Context, l *lab) error {
	if err := l.startCloneSets(ctx); err != nil {
		return err
	}
	var floor, measured life
	for range l.floorRuns {
		set := benchCloneSet("large", l.size, appsv1alpha1.ReCreate)
		if err := l.live(ctx, deploymentLike(set), floor.record); err != nil {
			return err
		}
		if err := l.live(ctx, set, measured.record); err != nil {
			return err
		}
	}
	for step, name := range measured.names {
		l.addTimed("ReCreate, over a Deployment: "+name, floor.mean(step).elapsed, measured.mean(step), target{ratio: 1})
	}
	return nil
}

// startCloneSets waits for a first pod, as a manager is ready before it leads.
func (l *lab) startCloneSets(ctx context.Context) error {
	if err := l.startManager(ctx); err != nil {
		return err
	}
	_, err := l.measureSets(ctx, 1, 1)
	return err
}

// measureSets creates sets, in a namespace of their own, and waits for their pods.
func (l *lab) measureSets(ctx context.Context, sets, replicas int) (measurement, error) {
	return measureCreates(ctx, l, sets, &corev1.Pod{}, sets*replicas, func(pod *corev1.Pod) bool { return readyImage(pod) == firstImage },
		func(index int) *appsv1alpha1.CloneSet {
			return benchCloneSet(fmt.Sprint("small-", index), replicas, appsv1alpha1.InPlaceIfPossible)
		})
}

func benchCloneSet(name string, replicas int, strategy appsv1alpha1.UpdateStrategyType) *appsv1alpha1.CloneSet {
	labels := map[string]string{"app": name}
	return &appsv1alpha1.CloneSet{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: appsv1alpha1.CloneSetSpec{
		Replicas: new(int32(replicas)),
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: firstImage}}},
		},
		UpdateStrategy: appsv1alpha1.UpdateStrategy{Type: strategy, MaxUnavailable: new(intstr.FromString("20%"))},
	}}
}

func deploymentLike(set *appsv1alpha1.CloneSet) *appsv1.Deployment {
	spec := set.Spec.DeepCopy()
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: set.Name}, Spec: appsv1.DeploymentSpec{
		Replicas: spec.Replicas, Selector: spec.Selector, Template: spec.Template,
		Strategy: appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{
			MaxUnavailable: spec.UpdateStrategy.MaxUnavailable, MaxSurge: new(intstr.FromInt32(0)),
		}},
	}}
}
