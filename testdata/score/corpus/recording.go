package corpus

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"os"
	"strings"
	"time"

	"ranktop/supervisor/diagnose"
)

// Recording is what a real run of a job showed, second by second.
type Recording struct {
	Job    Job
	Fault  time.Time
	Rounds []Round
}

// Round is one call's worth of input to diagnose.
type Round struct {
	At      time.Time
	Workers []diagnose.Worker
}

// Save writes the recording as compressed JSON, with its text passed through paths.
func (r Recording) Save(file string, paths *strings.Replacer) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	var packed bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	if _, err := paths.WriteString(packer, string(text)); err != nil {
		return err
	}
	if err := packer.Close(); err != nil {
		return err
	}
	return os.WriteFile(file, packed.Bytes(), 0o644)
}

// Open reads a recording.
func Open(file string) (Recording, error) {
	var r Recording
	packed, err := os.ReadFile(file)
	if err != nil {
		return r, err
	}
	text, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return r, err
	}
	err = json.NewDecoder(text).Decode(&r)
	return r, err
}
