package lotusfilter_test

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"testing"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

// limitMemory lets the process map only spareBytes more, and returns a function that lifts the limit.
func limitMemory(spareBytes int) (lift func()) {
	var original syscall.Rlimit
	check := func(err error) { expect.Must(0, err) }
	check(syscall.Getrlimit(syscall.RLIMIT_DATA, &original))
	check(syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: uint64(readProcessStatus("VmData:")<<10 + spareBytes), Max: original.Max}))
	return func() { check(syscall.Setrlimit(syscall.RLIMIT_DATA, &original)) }
}

// runUnderMemoryLimit runs in a process of its own, which prints "ok" or panics.
func runUnderMemoryLimit(name string) {
	const count, spareBytes = 6000, 24 << 20
	t, c := panickingT{}, liveCorpus(oracle.Gaussian(oracle.Rand(1), make([]float32, 4), 1, count))
	for i, vector := range c {
		c[i] = slices.Repeat(vector, 512)
	}
	if name == "build" {
		limitMemory(spareBytes)
		_, err := lotusfilter.Build(ctx, c, lotusfilter.Config{Progress: func(string, float64) { panic("the build has started") }})
		expect.Is(t, err, table.ErrOutOfMemory)
		expect.ErrorContains(t, err, "needs about", "MiB")
	} else {
		ix := expect.Must(lotusfilter.Build(ctx, c[:count/2], noLearning))
		expect.NoError(t, ix.Delete(c.items(0, count/8).IDs...))
		lift := limitMemory(spareBytes)
		expect.Is(t, ix.Add(ctx, c.items(count/2, count)), table.ErrOutOfMemory)
		expect.Is(t, ix.Compact(ctx), table.ErrOutOfMemory)

		expect.NoError(t, ix.Delete(count/8))
		waitForRebuild(t, ix)
		expect.Is(t, ix.Info().RebuildErr, table.ErrOutOfMemory)
		expect.NoError(t, ix.Add(ctx, c.items(0, 1)))
		expect.Equal(t, searchFunc(ix.Search).ids(t, c[0], lotusfilter.Query{K: 1}), []int64{0})

		lift()
		expect.NoError(t, ix.Compact(ctx))
		info := ix.Info()
		expect.True(t, info.IDs == count/2-count/8 && info.DeletedRows == 0 && info.RebuildErr == nil, "%+v", info)
	}
	fmt.Println("ok")
	os.Exit(0)
}

type panickingT struct{}

func (panickingT) Helper()                           {}
func (panickingT) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

func TestTooLittleMemoryIsAnError(t *testing.T) {
	if runtime.GOOS != "linux" || testing.Short() {
		t.Skip("needs Linux's limit on mapped memory, and no race detector")
	}
	for _, name := range []string{"build", "rebuild"} {
		cmd := exec.Command(os.Args[0])
		cmd.Env = append(os.Environ(), "LOTUS_TEST_MEMORY="+name)
		out, err := cmd.CombinedOutput()
		expect.True(t, err == nil && string(out) == "ok\n", "%s: %v\n%.2000s", name, err, out)
	}
}
