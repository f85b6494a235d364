package secrets

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"
)

// minValueBytes keeps a switch such as USE_AUTH=true from masking every "true".
const minValueBytes = 6

// Values are the secrets that a job was given. Its workers may print them anywhere.
type Values []string

// Find returns the secrets among variables and the words of commands, the longest first.
func Find(variables []string, commands ...[]string) Values {
	var values Values
	for _, variable := range variables {
		// A run on this machine has the user's whole environment, so only the cheap tests are made.
		if name, value, _ := strings.Cut(variable, "="); Named(name) {
			values.add(value)
		} else if strings.Contains(value, "://") {
			maskText(value, values.add)
		}
	}
	for _, command := range commands {
		maskCommand(command, values.add)
	}
	return slices.DeleteFunc(values, func(value string) bool { return len(value) < minValueBytes }).longestFirst()
}

// longestFirst drops repeats, and orders the values so that Hide masks one before any that is part of it.
func (v Values) longestFirst() Values {
	slices.SortFunc(v, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) })
	return slices.Compact(v)
}

func (v *Values) add(value string) { *v = append(*v, value) }

// Hide masks the values in a text.
func (v Values) Hide(text string) string {
	for _, value := range v {
		text = strings.ReplaceAll(text, value, Mask)
	}
	return text
}

// Fingerprints recognise values without holding them, so that a report can be
// made long after the shell that had them is gone.
type Fingerprints struct {
	Salt string `json:"salt"`
	// Sums holds 32 bits of each value's hash, by its length. A token cannot be
	// recovered from that; a short password could be guessed, by whoever can read the run's logs.
	Sums map[int][]uint32 `json:"sums"`
}

// longestPrinted is how much of a value is fingerprinted: a key file's worth is known by its beginning.
const longestPrinted = 256

// Fingerprints returns those of the values.
func (v Values) Fingerprints() Fingerprints {
	f := Fingerprints{Salt: rand.Text(), Sums: map[int][]uint32{}}
	for _, value := range v {
		value = value[:min(len(value), longestPrinted)]
		f.Sums[len(value)] = append(f.Sums[len(value)], f.sum(value))
	}
	return f
}

// Has reports whether the value is among the fingerprinted.
func (f Fingerprints) Has(value string) bool {
	value = value[:min(len(value), longestPrinted)]
	return slices.Contains(f.Sums[len(value)], f.sum(value))
}

func (f Fingerprints) sum(text string) uint32 {
	hash := sha256.Sum256([]byte(f.Salt + text))
	return binary.LittleEndian.Uint32(hash[:])
}

// Hide masks the fingerprinted values in a text.
func (f Fingerprints) Hide(text string) string {
	var found Values
	for size, sums := range f.Sums {
		for start := 0; size > 0 && start+size <= len(text); start++ {
			if candidate := text[start : start+size]; slices.Contains(sums, f.sum(candidate)) {
				found = append(found, candidate)
			}
		}
	}
	return found.longestFirst().Hide(text)
}
