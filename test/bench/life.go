package main

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	carrierv1alpha1 "github.com/quintet-operators/quintet/api/carrier/v1alpha1"
)

// lifeSteps are up, a new image, and down.
const lifeSteps = 3

// life is the cost of each step, over several runs.
type life struct {
	names [lifeSteps]string
	runs  [lifeSteps][]measurement
}

func (f *life) record(step int, name string, cost measurement) error {
	f.names[step], f.runs[step] = name, append(f.runs[step], cost)
	return nil
}

// mean has the writes of the worst run. A median would count a garbage collection
// of the API server, which is a fifth of a short step, either wholly or not at all.
func (f *life) mean(step int) (mean measurement) {
	runs := time.Duration(len(f.runs[step]))
	for _, run := range f.runs[step] {
		mean = measurement{elapsed: mean.elapsed + run.elapsed/runs, cpu: mean.cpu + run.cpu/runs, writes: max(mean.writes, run.writes)}
	}
	return mean
}

func (l *lab) measureLife(ctx context.Context, subject string, workload client.Object, floors [lifeSteps]time.Duration, targets [lifeSteps]target) error {
	var measured life
	for range l.floorRuns {
		if err := l.live(ctx, workload.DeepCopyObject().(client.Object), measured.record); err != nil {
			return err
		}
	}
	for step, name := range measured.names {
		l.addTimed(subject+": "+name, floors[step], measured.mean(step), targets[step])
	}
	return nil
}

// live takes a workload through its life, in a namespace of its own.
func (l *lab) live(ctx context.Context, workload client.Object, record func(step int, name string, cost measurement) error) error {
	ctx, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	namespace, err := l.namespace(ctx)
	if err != nil {
		return err
	}
	tallyReady, newImage := l.tallyPods, fmt.Sprintf(`{"template":{"spec":{"containers":[{"name":"app","image":%q}]}}}`, secondImage)
	if _, isSquad := workload.(*carrierv1alpha1.Squad); isSquad {
		tallyReady, newImage = l.tallyServers, `{"template":{"spec":`+newImage+`}}`
	}
	ready, err := tallyReady(ctx, namespace)
	if err != nil {
		return err
	}
	workload.SetNamespace(namespace)
	patch := func(spec string) func() error {
		return func() error {
			return l.client.Patch(ctx, workload, client.RawPatch(types.MergePatchType, []byte(`{"spec":`+spec+`}`)))
		}
	}
	for n, step := range [lifeSteps]struct {
		name  string
		start func() error
		image string
		pods  int
	}{
		{fmt.Sprintf("0 → %d", l.size), func() error { return l.client.Create(ctx, workload) }, firstImage, l.size},
		{"new image", patch(newImage), secondImage, l.size},
		{fmt.Sprintf("%d → 0", l.size), patch(`{"replicas":0}`), "", 0},
	} {
		cost, err := l.measure(ctx, func(ctx context.Context) error {
			if err := step.start(); err != nil {
				return err
			}
			return ready.waitForAll(ctx, step.image, step.pods)
		})
		if err == nil {
			err = record(n, step.name, cost)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
	}
	return nil
}
