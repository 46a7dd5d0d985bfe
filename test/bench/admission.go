package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsv1alpha1 "github.com/quintet-operators/quintet/api/apps/v1alpha1"
)

func init() { suites["admission"] = inLab(benchAdmission) }

const (
	admissionCalls   = 1000
	admissionClients = 16
	// Tuned Kruise takes 2.75 times the floor's latency and reaches 0.39 of its rate. The targets are 0.6 and 1.7 times those.
	admissionLatencyInFloors = 0.6 * 2.75
	admissionRateInFloors    = 1.7 * 0.39
)

// novelty makes a template differ from every one before it.
type novelty func(template *corev1.PodTemplateSpec, serial int)

// newTemplate is another application's, with names and an image of its own.
func newTemplate(template *corev1.PodTemplateSpec, serial int) {
	app := &template.Spec.Containers[0]
	app.Name, app.Image = fmt.Sprint("app-", serial), fmt.Sprint("example.com/app:", serial)
}

// newOutline is the worst case, in which each request costs a dry run of its own.
func newOutline(template *corev1.PodTemplateSpec, serial int) {
	template.Spec.TerminationGracePeriodSeconds = new(int64(serial))
}

func benchAdmission(ctx context.Context, l *lab) error {
	floor, err := l.measureAdmission(ctx, newTemplate)
	if err != nil {
		return err
	}
	if err := l.startManager(ctx); err != nil {
		return err
	}
	usual, err := l.measureAdmission(ctx, newTemplate)
	if err != nil {
		return err
	}
	latency, rate := admissionRows("Admission of a new template", floor, usual)
	latency.target, latency.met = fmt.Sprintf("≤ %.2f×", admissionLatencyInFloors), usual.latencyIn(floor) <= admissionLatencyInFloors
	rate.target, rate.met = fmt.Sprintf("≥ %.2f×", admissionRateInFloors), usual.rateIn(floor) >= admissionRateInFloors
	l.add(latency)
	l.add(rate)

	worst, err := l.measureAdmission(ctx, newOutline)
	if err != nil {
		return err
	}
	latency, rate = admissionRows("Admission of a new outline", floor, worst)
	l.add(latency)
	l.add(rate)
	return nil
}

// admission is the median latency of one client, and the time that many take for all the calls.
type admission struct{ latency, all time.Duration }

func (a admission) perSecond() float64 { return admissionCalls / a.all.Seconds() }

func (a admission) latencyIn(floor admission) float64 {
	return a.latency.Seconds() / floor.latency.Seconds()
}

func (a admission) rateIn(floor admission) float64 { return a.perSecond() / floor.perSecond() }

// measureAdmission makes dry-run creates of CloneSets, and returns the median of its runs.
func (l *lab) measureAdmission(ctx context.Context, vary novelty) (admission, error) {
	namespace, err := l.namespace(ctx)
	if err != nil {
		return admission{}, err
	}
	inNamespace := client.NewNamespacedClient(l.client, namespace)
	var medians, totals []time.Duration
	var serial atomic.Int32
	for range l.floorRuns {
		call := func(clients int) ([]time.Duration, time.Duration, error) {
			return latencies(ctx, clients, admissionCalls, func(ctx context.Context, _ int) error {
				set := benchCloneSet("dry-run", 1, appsv1alpha1.InPlaceIfPossible)
				vary(&set.Spec.Template, int(serial.Add(1)))
				return inNamespace.Create(ctx, set, client.DryRunAll)
			})
		}
		each, _, err := call(1)
		if err != nil {
			return admission{}, err
		}
		_, all, err := call(admissionClients)
		if err != nil {
			return admission{}, err
		}
		medians, totals = append(medians, median(each)), append(totals, all)
	}
	return admission{latency: median(medians), all: median(totals)}, nil
}

func admissionRows(step string, floor, m admission) (latency, rate row) {
	latency = row{
		step: step + ", p50", floor: milliseconds(floor.latency), target: "-",
		quintet: fmt.Sprintf("%s, %.2f×", milliseconds(m.latency), m.latencyIn(floor)),
	}
	rate = row{
		step: fmt.Sprintf("%s, %d clients", step, admissionClients), floor: fmt.Sprintf("%.0f/s", floor.perSecond()), target: "-",
		quintet: fmt.Sprintf("%.0f/s, %.2f×", m.perSecond(), m.rateIn(floor)),
	}
	return latency, rate
}
