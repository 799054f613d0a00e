package collection

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"go.etcd.io/bbolt"

	"github.com/lotusfilter/lotusfilter/table"
)

const (
	// A checkpoint is due when this fraction of the documents has changed. Catching up
	// with that many takes about as long as reading the rest.
	checkpointDivisor  = 300
	minCheckpointCount = 250
	// After a checkpoint comes a pause of this many times its duration, which bounds their use of the disk.
	checkpointPauseFactor = 19
	checkpointRetryPause  = 10 * time.Second
)

// A checkpointer saves the index in the background.
type checkpointer struct {
	// changeCount counts the documents that have changed since the last checkpoint began.
	changeCount     atomic.Int64
	due, stop, done chan struct{}
}

func (p *checkpointer) noteChanges(changedCount, documentCount int) {
	if p.changeCount.Add(int64(changedCount)) >= int64(max(minCheckpointCount, documentCount/checkpointDivisor)) {
		select {
		case p.due <- struct{}{}:
		default:
		}
	}
}

func (c *Collection) startCheckpoints() {
	p := &c.checkpoints
	p.due, p.stop, p.done = make(chan struct{}, 1), make(chan struct{}), make(chan struct{})
	p.noteChanges(0, len(c.catalog.records))
	go func() {
		defer close(p.done)
		for {
			select {
			case <-p.stop:
				return
			case <-p.due:
			}
			start := time.Now()
			err := c.saveCheckpoint()
			pause := checkpointPauseFactor * time.Since(start)
			if err != nil {
				c.logger.Warn("saving a checkpoint failed; no write is lost", "error", err)
				pause = checkpointRetryPause
			}
			select {
			case <-p.stop:
				return
			case <-time.After(pause):
			}
		}
	}()
}

func (c *Collection) stopCheckpoints() error {
	close(c.checkpoints.stop)
	<-c.checkpoints.done
	return c.saveCheckpoint()
}

// saveCheckpoint saves the index, and then the numbers that were in use before that. Any other
// number in this checkpoint or in a later one is at least the next number of that moment.
func (c *Collection) saveCheckpoint() error {
	changeCount := c.checkpoints.changeCount.Load()
	if changeCount == 0 {
		return nil
	}
	c.mu.RLock()
	index, numbers, nextNumber := c.index, roaring64.Or(c.catalog.live, c.garbage), c.catalog.nextNumber
	c.mu.RUnlock()

	start := time.Now()
	err := index.Save(c.store.checkpointPath)
	if errors.Is(err, table.ErrConflict) { // something else has replaced the file, which is only ours to write
		err = errors.Join(os.Remove(c.store.checkpointPath), index.Save(c.store.checkpointPath))
	}
	if err != nil {
		return err
	}
	encoded, err := numbers.ToBytes()
	if err != nil {
		return err
	}
	err = c.store.db.Update(func(tx *bbolt.Tx) error {
		return tx.Bucket(metaBucket).Put(checkpointKey, append(binary.LittleEndian.AppendUint64(nil, nextNumber), encoded...))
	})
	if err == nil {
		c.checkpoints.changeCount.Add(-changeCount)
		c.logger.Debug("saved a checkpoint", "duration", time.Since(start))
	}
	return err
}

// listCheckpointNumbers returns a superset of the numbers in a checkpoint, which are all below end.
func (s *store) listCheckpointNumbers(end uint64) (*roaring64.Bitmap, error) {
	numbers, start := roaring64.New(), uint64(0)
	encoded, err := s.getMeta(checkpointKey)
	if len(encoded) > 8 {
		start = binary.LittleEndian.Uint64(encoded)
		err = guardCorruption(func() error { return numbers.UnmarshalBinary(encoded[8:]) })
	}
	if end > start+1<<28 {
		return nil, fmt.Errorf("%s has the id %d, far beyond this collection's", checkpointName, end-1)
	}
	numbers.AddRange(start, max(start, end))
	return numbers, err
}
