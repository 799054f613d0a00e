package lotusfilter_test

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/internal/expect"
	"github.com/lotusfilter/lotusfilter/internal/oracle"
	"github.com/lotusfilter/lotusfilter/table"
)

// TestMain lets tests run this binary as a process that saves, or has little memory.
func TestMain(m *testing.M) {
	if name := os.Getenv("LOTUS_TEST_MEMORY"); name != "" {
		runUnderMemoryLimit(name)
	}
	path := os.Getenv("LOTUS_TEST_SAVE")
	if path == "" {
		os.Exit(m.Run())
	}
	complete, reduced := expect.Must(lotusfilter.Open(goldenIndex)), expect.Must(lotusfilter.Open(goldenIndex))
	err := reduced.Delete(0)
	if os.Getenv("LOTUS_TEST_FULL_DISK") != "" {
		signal.Ignore(syscall.SIGXFSZ)
		err = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 2000, Max: 2000})
	}
	fmt.Println("saving")
	for deadline := time.Now().Add(time.Minute); err == nil && time.Now().Before(deadline); {
		err = errors.Join(reduced.Save(path), complete.Save(path))
	}
	fmt.Println(err)
	os.Exit(0)
}

func newSaveProcess(t *testing.T) (path string, newCommand func() *exec.Cmd) {
	path = filepath.Join(t.TempDir(), "index.lotus")
	expect.NoError(t, os.WriteFile(path, expect.Must(os.ReadFile(goldenIndex)), 0o666))
	return path, func() *exec.Cmd {
		cmd := exec.Command(os.Args[0])
		cmd.Env = append(os.Environ(), "LOTUS_TEST_SAVE="+path)
		return cmd
	}
}

func TestKillsDuringSave(t *testing.T) {
	path, newCommand := newSaveProcess(t)
	rng, killCount := oracle.Rand(1), 200
	if testing.Short() {
		killCount = 5
	}
	for range killCount {
		cmd := newCommand()
		out := expect.Must(cmd.StdoutPipe())
		expect.NoError(t, cmd.Start())
		expect.Equal(t, expect.Must(bufio.NewReader(out).ReadString('\n')), "saving\n")
		time.Sleep(time.Duration(rng.IntN(5000)) * time.Microsecond)
		expect.NoError(t, cmd.Process.Kill())
		expect.ErrorContains(t, cmd.Wait(), "killed")
		ids := searchSavedSetB(t, path)
		expect.True(t, slices.Equal(ids, []int64{0, 2, 4, 5}) || slices.Equal(ids, []int64{1, 2, 4, 5}), "got %v", ids)
		expect.True(t, countFiles(path) <= 2, "the kills have left %d files", countFiles(path))
	}
	// This kill is certain to leave a file, since the process is stopped in the middle of its save.
	cmd := newCommand()
	expect.NoError(t, cmd.Start())
	for isSaving := false; !isSaving; {
		expect.NoError(t, cmd.Process.Signal(syscall.SIGCONT))
		time.Sleep(time.Duration(rng.IntN(2000)) * time.Microsecond)
		expect.NoError(t, cmd.Process.Signal(syscall.SIGSTOP))
		expect.Must(syscall.Wait4(cmd.Process.Pid, nil, syscall.WUNTRACED, nil))
		isSaving = countFiles(path) == 2
	}
	expect.NoError(t, cmd.Process.Kill())
	expect.ErrorContains(t, cmd.Wait(), "killed")
	expect.NoError(t, build(t, oracle.SetB(), configB).Save(path))
	expect.Equal(t, countFiles(path), 1)
}

// countFiles counts the files in the directory of path.
func countFiles(path string) int { return len(expect.Must(os.ReadDir(filepath.Dir(path)))) }

func TestAFullDiskLeavesTheLastSave(t *testing.T) {
	path, newCommand := newSaveProcess(t)
	cmd := newCommand()
	cmd.Env = append(cmd.Env, "LOTUS_TEST_FULL_DISK=1")
	expect.ErrorContains(t, errors.New(string(expect.Must(cmd.Output()))), "file too large")
	expect.Equal(t, searchSavedSetB(t, path), []int64{0, 2, 4, 5})
	expect.Equal(t, countFiles(path), 1)
}

func addPoint(ix *lotusfilter.Index, x float32) error {
	return ix.Add(ctx, lotusfilter.Items{Vectors: [][]float32{{x}}})
}

func openFile(t *testing.T, path string) *lotusfilter.Index {
	ix := expect.Must(lotusfilter.Open(path))
	t.Cleanup(func() { expect.NoError(t, ix.Close()) })
	return ix
}

func TestASaveNeverOverwritesAnotherSave(t *testing.T) {
	directory := t.TempDir()
	path, link := filepath.Join(directory, "index.lotus"), filepath.Join(directory, "link")
	expect.NoError(t, os.Symlink(path, link))
	built := build(t, oracle.SetB(), configB)
	expect.NoError(t, built.Save(path))
	first, second := openFile(t, path), openFile(t, link)

	expect.NoError(t, errors.Join(addPoint(first, 20), first.Save(path), first.Compact(ctx), first.Save(link)))
	expect.NoError(t, errors.Join(addPoint(second, 30), second.Compact(ctx)))
	for _, err := range []error{second.Save(path), second.Save(link), built.Save(path)} {
		expect.Is(t, err, table.ErrConflict)
	}
	expect.Equal(t, expect.Must(openFile(t, path).Vector(6)), []float32{20})

	// Both remedies that the error names work.
	expect.NoError(t, second.Save(path+".other"))
	expect.NoError(t, errors.Join(second.Reload(path), addPoint(second, 30), second.Save(path)))
	expect.Equal(t, openFile(t, path).Info().IDs, 8)

	// A truncated or missing file holds nothing to lose.
	expect.NoError(t, errors.Join(os.Truncate(path, 100), first.Save(path), os.Remove(path), second.Save(path)))
}

// Each open index has its own lock on the file, as a process does.
func TestConcurrentSaversLoseNoItem(t *testing.T) {
	const saverCount, itemsPerSaver = 4, 5
	path := filepath.Join(t.TempDir(), "index.lotus")
	expect.NoError(t, build(t, oracle.SetB(), configB).Save(path))
	var savers errgroup.Group
	for saver := range saverCount {
		ix := openFile(t, path)
		savers.Go(func() error {
			for savedCount := 0; savedCount < itemsPerSaver; {
				err := cmp.Or(ix.Reload(path), addPoint(ix, float32(100*(saver+1)+savedCount)), ix.Save(path))
				if err == nil {
					savedCount++
				} else if !errors.Is(err, table.ErrConflict) {
					return err
				}
			}
			return nil
		})
	}
	expect.NoError(t, savers.Wait())
	expect.Equal(t, []int{openFile(t, path).Info().IDs, countFiles(path)}, []int{6 + saverCount*itemsPerSaver, 1})
}

func TestStreamsHoldWhatFilesHold(t *testing.T) {
	vectors := oracle.Gaussian(oracle.Rand(1), make([]float32, 4096), 1, 300) // more than one block of the buffer
	ix, path := build(t, vectors, noLearning), filepath.Join(t.TempDir(), "index.lotus")
	var stream bytes.Buffer
	byteCount := expect.Must(ix.WriteTo(&stream))
	expect.Equal(t, byteCount, int64(stream.Len()))
	expect.NoError(t, ix.Save(path))
	data := stream.Bytes()
	expect.True(t, bytes.Equal(data, expect.Must(os.ReadFile(path))), "the stream differs from the file")

	read := expect.Must(lotusfilter.Read(iotest.HalfReader(&stream)))
	defer read.Close()
	expect.Equal(t, read.Info(), ix.Info())
	expect.Equal(t, expect.Must(read.Vector(299)), vectors[299])

	failure := errors.New("the connection was reset")
	for expected, source := range map[error]io.Reader{
		table.ErrDamaged: bytes.NewReader(data[:len(data)-1]),
		table.ErrForeign: rand.Reader, // which never ends
		failure:          io.MultiReader(bytes.NewReader(data), iotest.ErrReader(failure)),
	} {
		_, err := lotusfilter.Read(source)
		expect.Is(t, err, expected)
	}
	reader, writer := io.Pipe()
	expect.NoError(t, reader.CloseWithError(failure))
	_, err := ix.WriteTo(writer)
	expect.Is(t, err, failure)
}
