package logs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// maxOpenFiles keeps a run of thousands of workers within a low open-file limit.
const maxOpenFiles = 128

// openFiles keeps the files of recently used sources open.
type openFiles map[Source]*os.File

func (o openFiles) get(source Source, open func() (*os.File, error)) (*os.File, error) {
	if file := o[source]; file != nil {
		return file, nil
	}
	if len(o) >= maxOpenFiles {
		for victim, file := range o {
			file.Close()
			delete(o, victim)
			break
		}
	}
	file, err := open()
	if err == nil {
		o[source] = file
	}
	return file, err
}

func (o openFiles) close() {
	for _, file := range o {
		file.Close()
	}
	clear(o)
}

// Writer appends to a run's logs. It is safe for concurrent use.
type Writer struct {
	store Store

	mu        sync.Mutex
	files     openFiles
	sizes     map[Source]int64
	index     *os.File
	indexSize int64
	dropped   int64
}

// NewWriter continues the logs of a store. It makes no file until there is output.
func NewWriter(store Store) *Writer {
	return &Writer{store: store, files: openFiles{}, sizes: map[Source]int64{}}
}

// Write stores data. What cannot be stored is counted in Dropped.
func (w *Writer) Write(source Source, at time.Time, data []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	err := w.write(source, at, data)
	if err != nil {
		w.dropped += int64(len(data))
	}
	return err
}

// write goes to explicit offsets, so the next write covers the remains of a failed one.
func (w *Writer) write(source Source, at time.Time, data []byte) error {
	file, err := w.files.get(source, func() (*os.File, error) { return create(w.store.Path(source)) })
	if err != nil || len(data) == 0 {
		return err
	}
	if w.index == nil {
		if w.index, err = create(w.store.indexPath()); err != nil {
			return err
		}
		if info, err := w.index.Stat(); err == nil {
			w.indexSize = info.Size() / recordSize * recordSize
		}
	}
	chunk := Chunk{Source: source, At: at, Offset: w.sizes[source], Size: len(data)}
	if _, err := file.WriteAt(data, chunk.Offset); err != nil {
		return err
	}
	if _, err := w.index.WriteAt(appendRecord(make([]byte, 0, recordSize), chunk), w.indexSize); err != nil {
		return err
	}
	w.sizes[source] += int64(len(data))
	w.indexSize += recordSize
	return nil
}

func create(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			return os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
		}
	}
	return file, err
}

// Dropped is the number of bytes that could not be stored.
func (w *Writer) Dropped() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.dropped
}

// Close closes all files.
func (w *Writer) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.files.close()
	if w.index != nil {
		w.index.Close()
	}
}
