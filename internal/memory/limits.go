package memory

import (
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
)

// unlimited is the available memory where Linux's files state no limit, as on other systems.
const unlimited = math.MaxInt64

// getMachineAvailable returns the bytes that the kernel can supply, swap included.
func getMachineAvailable(root fs.FS) int64 {
	available, found := readNumber(root, "proc/meminfo", "MemAvailable:")
	if !found {
		return unlimited
	}
	swap, _ := readNumber(root, "proc/meminfo", "SwapFree:")
	return (available + swap) << 10
}

// getCgroupAvailable returns the bytes left under the tightest limit of the process's
// control group and its ancestors. The page cache is reclaimable, so it counts as free.
func getCgroupAvailable(root fs.FS) int64 {
	available := int64(unlimited)
	memberships, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(memberships)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		mount, limitFile, usageKey := "sys/fs/cgroup", "memory.max", "anon"
		if slices.Contains(strings.Split(controllers, ","), "memory") { // version 1
			mount, limitFile, usageKey = "sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss"
		} else if controllers != "" {
			continue
		}
		for directory := path.Join(mount, group); strings.HasPrefix(directory, mount); directory = path.Dir(directory) {
			if limit, found := readNumber(root, path.Join(directory, limitFile), ""); found {
				usage, _ := readNumber(root, path.Join(directory, "memory.stat"), usageKey)
				available = min(available, limit-usage)
			}
		}
	}
	return available
}

// readNumber returns the number that follows key in a file, or its first if key is empty.
func readNumber(root fs.FS, name, key string) (number int64, found bool) {
	text, _ := fs.ReadFile(root, name)
	fields := strings.Fields(string(text))
	index := slices.Index(fields, key) + 1
	if index == len(fields) || index == 0 && key != "" {
		return 0, false
	}
	number, err := strconv.ParseInt(fields[index], 10, 64)
	return number, err == nil
}
