// Command bench is `make bench`. It times bin/manager, with default flags and all
// five operators on, beside the floor: a plain client that makes the least writes
// any controller must, on the same control plane in the same run.
package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// suite measures one subject, on a control plane of its own.
type suite func(context.Context, settings, *table) error

// suites is filled by the init function of each suite's file.
var suites = map[string]suite{}

type settings struct {
	// size is how many pods, servers or objects a step has.
	size int
	// floorRuns is how often a floor or a life is run.
	floorRuns int
	// parts are those of the scale suite.
	parts []string
	// program is what runs as the manager.
	program     string
	managerArgs []string
}

func main() {
	var s settings
	names := pflag.StringSlice("suites", slices.Sorted(maps.Keys(suites)), "What to measure.")
	pflag.IntVar(&s.size, "size", 1000, "How many pods, servers or objects a step has.")
	pflag.StringSliceVar(&s.parts, "parts", scalePartNames(), "What the scale suite measures, at ten times the size.")
	pflag.IntVar(&s.floorRuns, "floor-runs", 3, "How often each floor, and the life of a CloneSet or a Squad, is run.")
	pflag.StringVar(&s.program, "manager", "manager", "The program of bin/ to measure. A wrapper that takes the manager's flags can start another system.")
	pflag.StringArrayVar(&s.managerArgs, "manager-arg", nil, "A further flag for the manager.")
	pflag.Parse()
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())

	ctx, _ := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	results := &table{}
	var failures error
	for _, name := range *names {
		run, known := suites[name]
		if !known {
			failures = errors.Join(failures, fmt.Errorf("unknown suite %q: choose from %v", name, slices.Sorted(maps.Keys(suites))))
		} else if ctx.Err() == nil {
			fmt.Fprintln(os.Stderr, "Measuring", name)
			if err := run(ctx, s, results); err != nil {
				failures = errors.Join(failures, fmt.Errorf("%s: %w", name, err))
			}
		}
	}
	if err := errors.Join(failures, results.print(os.Stdout)); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}
