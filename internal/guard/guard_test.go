package guard

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lotusfilter/lotusfilter/internal/expect"
)

// A counter's two fields are equal in every version, and negative once it is released.
type counter struct{ a, b int }

// An increment is a change to a counter.
type increment struct {
	target    *counter
	detachErr error
}

func (i *increment) Commit() *counter {
	i.target.a++
	i.target.b++
	return i.target
}

func (i *increment) Detach() error {
	if i.detachErr == nil {
		i.target = &counter{i.target.a, i.target.b}
	}
	return i.detachErr
}

type fixture struct {
	Guard[counter]
	releaseCount atomic.Int32
}

func newFixture() *fixture {
	f := new(fixture)
	f.Init(new(counter), func(c *counter) error {
		c.a, c.b = -1, -2
		f.releaseCount.Add(1)
		return nil
	})
	return f
}

func (f *fixture) increment(ctx context.Context, detachErr error) error {
	w, err := f.Write(ctx)
	if err != nil {
		return err
	}
	defer w.Done()
	return w.Publish(ctx, &increment{w.Value(), detachErr})
}

func (f *fixture) getCount() int { return Get(&f.Guard, func(c *counter) int { return c.a }) }

// startBlockedReader returns a function that lets the reader leave, and returns what it then sees.
func startBlockedReader(read func(func(*counter) error) error) (finish func() int) {
	entered, result := make(chan struct{}), make(chan int)
	go func() {
		_ = read(func(c *counter) error {
			entered <- struct{}{}
			entered <- struct{}{}
			result <- c.a
			return nil
		})
	}()
	<-entered
	return func() int {
		<-entered
		return <-result
	}
}

func TestAWriterBlocksOnlyOtherWriters(t *testing.T) {
	f := newFixture()
	w := expect.Must(f.Write(t.Context()))
	expect.Equal(t, f.getCount(), 0)
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	expect.Is(t, f.increment(ctx, nil), context.DeadlineExceeded)
	w.Done()

	expect.NoError(t, f.increment(t.Context(), errors.New("no copy is needed")))
	expect.Equal(t, f.getCount(), 1)
	expect.NoError(t, errors.Join(f.Close(), f.Close()))
	expect.Equal(t, f.releaseCount.Load(), 1)
	expect.Is(t, f.Read(nil), ErrClosed)
	expect.Is(t, f.increment(t.Context(), nil), ErrClosed)
}

func TestABlockedReaderKeepsItsVersionAndBlocksNoWriter(t *testing.T) {
	f := newFixture()
	finishFirst := startBlockedReader(f.Read)
	expect.NoError(t, errors.Join(f.increment(t.Context(), nil), f.increment(t.Context(), nil)))
	finishSecond := startBlockedReader(f.Snapshot)
	expect.NoError(t, f.increment(t.Context(), nil))
	expect.Equal(t, []int{f.getCount(), int(f.releaseCount.Load())}, []int{3, 0})

	closed := make(chan error)
	go func() { closed <- f.Close() }()
	expect.Equal(t, []int{finishFirst(), finishSecond()}, []int{0, 2})
	expect.NoError(t, <-closed)
	expect.Equal(t, f.releaseCount.Load(), 3)
}

func TestAWriterThatCannotCopyWaitsUntilItsDeadline(t *testing.T) {
	f, outOfMemory := newFixture(), errors.New("out of memory")
	finish := startBlockedReader(f.Read)
	ctx, cancel := context.WithTimeout(t.Context(), 3*drainTimeout)
	defer cancel()
	expect.Is(t, f.increment(ctx, outOfMemory), context.DeadlineExceeded)
	expect.Equal(t, f.getCount(), 0)

	go finish()
	expect.NoError(t, f.increment(t.Context(), outOfMemory))
	expect.Equal(t, f.getCount(), 1)
}

func TestReadersNeverSeeAPartialOrReleasedVersion(t *testing.T) {
	const writeCount = 2000
	f := newFixture()
	check := func(c *counter) error {
		before := c.a
		time.Sleep(time.Microsecond)
		if before != c.a || c.a != c.b {
			t.Errorf("read %d, and then %+v", before, *c)
		}
		return nil
	}
	var readers sync.WaitGroup
	for range 8 {
		readers.Go(func() {
			for i := 0; f.Read(check) == nil && (i%16 > 0 || f.Snapshot(check) == nil); i++ {
			}
		})
	}
	for range writeCount {
		expect.NoError(t, f.increment(t.Context(), nil))
	}
	expect.Equal(t, f.getCount(), writeCount)
	expect.NoError(t, f.Close())
	readers.Wait()
	expect.Equal(t, f.retiredCount.Load(), 0)
}
