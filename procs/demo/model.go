package demo

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"maps"
	"os"
	"slices"
)

// A model is the weights, by column, and what the next iteration needs from earlier ones.
type model struct {
	Weights []float64
	Loss    float64

	// Gradient is the one from which Move was made.
	Gradient, Move []float64
	History        []turn
}

func (m model) hash() string {
	digest := sha256.New()
	_ = binary.Write(digest, binary.LittleEndian, m.Weights)
	return hex.EncodeToString(digest.Sum(nil)[:6])
}

// save writes the intercept and a weight for each feature index, and returns the file's path.
func (o Options) save(m model, data *partition) (string, error) {
	file, err := o.createModelFile()
	if err != nil {
		return "", err
	}
	w := bufio.NewWriter(file)
	fmt.Fprintf(w, "# ranktop demo: %s loss, l2=%v\nintercept %v\n", o.Loss, o.L2, m.Weights[interceptColumn])
	for _, index := range slices.Sorted(maps.Keys(data.columnOf)) {
		fmt.Fprintf(w, "%d %v\n", index, m.Weights[data.columnOf[index]])
	}
	return file.Name(), cmp.Or(w.Flush(), file.Close())
}

func (o Options) createModelFile() (*os.File, error) {
	if o.Model == "" {
		return os.CreateTemp("", "ranktop-demo-*.model")
	}
	return os.Create(o.Model)
}
