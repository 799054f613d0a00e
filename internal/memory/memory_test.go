package memory

import (
	"runtime"
	"testing"
	"testing/fstest"

	"github.com/lotusfilter/lotusfilter/internal/expect"
)

func newRoot(files map[string]string) fstest.MapFS {
	root := fstest.MapFS{}
	for name, text := range files {
		root[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return root
}

func TestCgroupLimits(t *testing.T) {
	for expected, files := range map[int64]map[string]string{
		unlimited: {"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "max\n"},
		// Version 2, in which an ancestor has less left than the group itself.
		300: {
			"proc/self/cgroup":                 "0::/pod/app\n",
			"sys/fs/cgroup/pod/app/memory.max": "900\n", "sys/fs/cgroup/pod/app/memory.stat": "anon 100\nfile 700\n",
			"sys/fs/cgroup/pod/memory.max": "1000\n", "sys/fs/cgroup/pod/memory.stat": "anon_thp 5\nanon 700\n",
		},
		// Version 1, in a container that sees its own group as the root.
		400: {
			"proc/self/cgroup":                           "5:cpu,cpuacct:/docker/1\n4:memory:/docker/1\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "500\n", "sys/fs/cgroup/memory/memory.stat": "rss 1\ntotal_rss 100\n",
		},
	} {
		expect.Equal(t, getCgroupAvailable(newRoot(files)), expected)
	}
	expect.Equal(t, getCgroupAvailable(newRoot(nil)), unlimited)
}

func TestMachineLimit(t *testing.T) {
	root := newRoot(map[string]string{"proc/meminfo": "MemTotal: 90 kB\nMemAvailable:   30 kB\nSwapFree: 2 kB\n"})
	expect.Equal(t, getMachineAvailable(root), 32<<10)
	expect.Equal(t, getMachineAvailable(newRoot(nil)), unlimited)
}

func TestCheckNamesThePurposeAndTheSize(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("other systems may grant any size")
	}
	expect.NoError(t, Check("a test", 2*minCheckedBytes))
	err := Check("a test", 1<<50)
	expect.Is(t, err, ErrOutOfMemory)
	expect.ErrorContains(t, err, "a test needs about 1073741824 MiB")
}
