package collection

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/lotusfilter/lotusfilter"
	"github.com/lotusfilter/lotusfilter/internal/atomicfile"
	"github.com/lotusfilter/lotusfilter/table"
)

// docs/file-format.md describes the files, the buckets and the values.
const (
	storeName      = "documents.db"
	checkpointName = "index.lotus"
	storeFormat    = 1
)

var (
	documentsBucket, metaBucket = []byte("documents"), []byte("meta")
	settingsKey, checkpointKey  = []byte("settings"), []byte("checkpoint")

	checksumTable = crc32.MakeTable(crc32.Castagnoli)
	metrics       = map[string]lotusfilter.Metric{"cosine": lotusfilter.Cosine, "l2": lotusfilter.L2, "ip": lotusfilter.InnerProduct}
)

type settings struct {
	Format int    `json:"format"`
	Metric string `json:"metric"`
	Model  string `json:"model,omitempty"`
	Dim    int    `json:"dim,omitempty"`
}

// A store is the durable state of a collection.
type store struct {
	db             *bbolt.DB
	checkpointPath string
}

func openStore(directory string) (s *store, err error) {
	s = &store{checkpointPath: filepath.Join(directory, checkpointName)}
	path := filepath.Join(directory, storeName)
	info, statErr := os.Stat(path)
	if _, err := os.Stat(s.checkpointPath); err == nil && (errors.Is(statErr, fs.ErrNotExist) || statErr == nil && info.Size() == 0) {
		return nil, fmt.Errorf("it has %s, but %s is missing or empty: restore that from a backup", checkpointName, storeName)
	}
	if err := os.MkdirAll(directory, 0o700); err != nil {
		return nil, err
	}
	options := &bbolt.Options{Timeout: 100 * time.Millisecond, FreelistType: bbolt.FreelistMapType}
	if runtime.GOOS != "windows" { // where the file would be as large
		// Growing the mapping would wait for every reader, such as a backup. This takes only addresses.
		options.InitialMmapSize = min(1<<36, math.MaxInt/4)
	}
	err = guardCorruption(func() (err error) {
		s.db, err = bbolt.Open(path, 0o600, options)
		return err
	})
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, ErrLocked
	case err != nil:
		return nil, fmt.Errorf("%s: %w", storeName, err)
	}
	if statErr == nil {
		return s, nil
	}
	// A new file is durable only with its directory, which may be new too.
	if err := errors.Join(atomicfile.SyncDirectory(directory), atomicfile.SyncDirectory(filepath.Join(directory, ".."))); err != nil {
		return nil, errors.Join(err, s.db.Close())
	}
	return s, nil
}

// guardCorruption turns bbolt's panics and memory faults on a corrupt file into an error.
func guardCorruption(call func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s is %w (%v)", storeName, table.ErrDamaged, cause)
		}
	}()
	return call()
}

// loadSettings returns the recorded settings, after it has checked them against config, or completed them from it.
func (s *store) loadSettings(config Config) (loaded settings, err error) {
	loaded = settings{Format: storeFormat, Metric: cmp.Or(config.Metric, "cosine")}
	var encoded []byte
	err = guardCorruption(func() (err error) {
		if encoded, err = s.getMeta(settingsKey); encoded != nil {
			return json.Unmarshal(encoded, &loaded)
		}
		return err
	})
	switch {
	case err != nil:
		return loaded, err
	case loaded.Format != storeFormat:
		return loaded, fmt.Errorf("%w: %s has format %d, expected %d", table.ErrVersion, storeName, loaded.Format, storeFormat)
	case cmp.Or(config.Metric, loaded.Metric) != loaded.Metric:
		return loaded, invalidf("the collection has the metric %s, not %s", loaded.Metric, config.Metric)
	case loaded.Model != "" && config.Model != "" && config.Model != loaded.Model:
		return loaded, invalidf("the collection has vectors of the model %q, not of %q", loaded.Model, config.Model)
	case encoded != nil && (loaded.Model != "" || config.Model == ""):
		return loaded, nil // so that it opens on a full disk
	}
	loaded.Model = config.Model
	return loaded, s.db.Update(func(tx *bbolt.Tx) error { return putSettings(tx, loaded) })
}

func putSettings(tx *bbolt.Tx, s settings) error {
	_, documentsErr := tx.CreateBucketIfNotExists(documentsBucket)
	meta, metaErr := tx.CreateBucketIfNotExists(metaBucket)
	encoded, err := json.Marshal(s)
	if err := cmp.Or(documentsErr, metaErr, err); err != nil {
		return err
	}
	return meta.Put(settingsKey, encoded)
}

// getMeta returns nil for a key that is not there.
func (s *store) getMeta(key []byte) (value []byte, err error) {
	err = s.db.View(func(tx *bbolt.Tx) error {
		if meta := tx.Bucket(metaBucket); meta != nil {
			value = append(value, meta.Get(key)...)
		}
		return nil
	})
	return value, err
}

// readDocuments calls read in a transaction, which sees one version of the documents.
func (s *store) readDocuments(read func(*bbolt.Bucket) error) error {
	err := s.db.View(func(tx *bbolt.Tx) error { return read(tx.Bucket(documentsBucket)) })
	if errors.Is(err, bolterrors.ErrDatabaseNotOpen) {
		return ErrClosed
	}
	return err
}

// A storedDocument is a record with its vector.
type storedDocument struct {
	record
	vector []float32
}

const valueHeaderSize = 16 // the checksum, the dimension and the number

func (d *storedDocument) encode() []byte {
	value := make([]byte, valueHeaderSize, valueHeaderSize+4*len(d.vector)+len(d.attributes))
	binary.LittleEndian.PutUint32(value[4:], uint32(len(d.vector)))
	binary.LittleEndian.PutUint64(value[8:], d.number)
	for _, x := range d.vector {
		value = binary.LittleEndian.AppendUint32(value, math.Float32bits(x))
	}
	value = append(value, d.attributes...)
	binary.LittleEndian.PutUint32(value, computeChecksum([]byte(d.id), value))
	return value
}

func computeChecksum(id, value []byte) uint32 {
	return crc32.Update(crc32.Checksum(id, checksumTable), checksumTable, value[4:])
}

// decode reuses d.vector, and retains neither of its arguments.
func (d *storedDocument) decode(id, value []byte) error {
	if len(value) < valueHeaderSize || binary.LittleEndian.Uint32(value) != computeChecksum(id, value) {
		return fmt.Errorf("document %.60q in %s is %w", id, storeName, table.ErrDamaged)
	}
	dim := int(binary.LittleEndian.Uint32(value[4:]))
	coordinates, attributes := value[valueHeaderSize:][:4*dim], value[valueHeaderSize+4*dim:]
	d.record = record{number: binary.LittleEndian.Uint64(value[8:]), id: string(id), attributes: string(attributes)}
	if len(d.vector) != dim {
		d.vector = make([]float32, dim)
	}
	for i := range d.vector {
		d.vector[i] = math.Float32frombits(binary.LittleEndian.Uint32(coordinates[4*i:]))
	}
	return nil
}
