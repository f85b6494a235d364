package logs

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// Reader gives random access to the chunks of a live or ended run, numbered
// from 0 in order of arrival. It is for one goroutine.
type Reader struct {
	store Store
	index *os.File
	files openFiles
}

// NewReader reads a store, which may still be empty.
func NewReader(store Store) *Reader {
	return &Reader{store: store, files: openFiles{}}
}

// Len is the number of chunks stored so far.
func (r *Reader) Len() (int, error) {
	if r.index == nil {
		index, err := os.Open(r.store.indexPath())
		if errors.Is(err, fs.ErrNotExist) {
			return 0, nil
		} else if err != nil {
			return 0, err
		}
		r.index = index
	}
	info, err := r.index.Stat()
	if err != nil {
		return 0, err
	}
	return int(info.Size() / recordSize), nil
}

// Chunks returns up to n chunks, starting with number first.
func (r *Reader) Chunks(first, n int) ([]Chunk, error) {
	total, err := r.Len()
	if n = min(n, total-first); err != nil || n <= 0 {
		return nil, err
	}
	records := make([]byte, n*recordSize)
	if _, err := r.index.ReadAt(records, int64(first)*recordSize); err != nil {
		return nil, err
	}
	chunks := make([]Chunk, n)
	for i := range chunks {
		chunks[i] = parseRecord(records[i*recordSize:])
	}
	return chunks, nil
}

// Data reads a chunk into buf, which it grows as needed. A file that was cut
// short or deleted gives what is left of it.
func (r *Reader) Data(chunk Chunk, buf []byte) ([]byte, error) {
	file, err := r.files.get(chunk.Source, func() (*os.File, error) { return os.Open(r.store.Path(chunk.Source)) })
	if errors.Is(err, fs.ErrNotExist) {
		return buf[:0], nil
	} else if err != nil {
		return nil, err
	}
	if cap(buf) < chunk.Size {
		buf = make([]byte, chunk.Size)
	}
	n, err := file.ReadAt(buf[:chunk.Size], chunk.Offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buf[:n], err
}

// Each visits the wanted chunks that are stored now, from number first on, and
// returns the number to go on from. The data is valid during the visit.
func (r *Reader) Each(first int, wanted func(Chunk) bool, visit func(Chunk, []byte) error) (int, error) {
	const batch = 4096
	end, err := r.Len()
	var data []byte
	for first < end && err == nil {
		var chunks []Chunk
		if chunks, err = r.Chunks(first, min(batch, end-first)); len(chunks) == 0 {
			break
		}
		for _, chunk := range chunks {
			if err == nil && wanted(chunk) {
				if data, err = r.Data(chunk, data); len(data) > 0 {
					err = visit(chunk, data)
				}
			}
		}
		first += len(chunks)
	}
	return first, err
}

// Close closes all files.
func (r *Reader) Close() {
	r.files.close()
	if r.index != nil {
		r.index.Close()
	}
}
