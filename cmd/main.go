// Command manager runs Quintet's operators.
package main

import (
	"flag"
	"log/slog"
	"os"
	"runtime"
	_ "time/tzdata" // The image has no zone files.

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/quintet-operators/quintet/controllers"
	"github.com/quintet-operators/quintet/internal/manager"
)

func main() {
	runtime.MemProfileRate = 0 // No profile is served.
	if os.Getenv("GOGC") == "" {
		manager.PaceCollections()
	}
	operators := controllers.All()
	var options manager.Options
	options.BindFlags(pflag.CommandLine, operators)
	verbosity := pflag.IntP("verbosity", "v", 0, "How much to log; 1 and above add detail.")
	pflag.CommandLine.AddGoFlag(flag.Lookup(config.KubeconfigFlagName))
	pflag.Parse()

	// The default logger also takes what net/http has to say.
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: slog.Level(-*verbosity)})))
	logger := logr.FromSlogHandler(slog.Default().Handler())
	log.SetLogger(logger)
	klog.SetLogger(logger)

	cluster, err := config.GetConfig()
	if err == nil {
		err = manager.Run(signals.SetupSignalHandler(), cluster, options, operators)
	}
	if err != nil {
		logger.Error(err, "The manager stopped")
		os.Exit(1)
	}
}
