package manager_test

import (
	"runtime"
	"runtime/metrics"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/quintet-operators/quintet/internal/manager"
)

func TestManager(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Manager")
}

var _ = Describe("Paced collections", func() {
	goalMiB := func() uint64 {
		runtime.GC()
		goal := []metrics.Sample{{Name: "/gc/heap/goal:bytes"}}
		metrics.Read(goal)
		return goal[0].Value.Uint64() >> 20
	}

	It("let a small heap grow to 18 MiB, and a large one by two fifths", func() {
		manager.PaceCollections()
		Eventually(goalMiB, "1m").Should(BeNumerically("~", 18, 1))

		held := make([]byte, 100<<20)
		Eventually(goalMiB, "1m").Should(BeNumerically("~", 148, 8))
		runtime.KeepAlive(held)

		Eventually(goalMiB, "1m").Should(BeNumerically("~", 18, 1))
	})
})
