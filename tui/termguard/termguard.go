// Package termguard keeps Bubble Tea from asking the terminal for its background
// colour while packages initialise, which costs every command five seconds on
// a terminal that does not answer.
//
// Bubble Tea skips the question when TERM is dumb. This package imports only
// os, so it is initialised before Bubble Tea is.
package termguard

import "os"

var term, hadTerm = os.LookupEnv("TERM")

func init() { _ = os.Setenv("TERM", "dumb") }

// Restore puts TERM back. Call it first in main, or workers inherit a dumb terminal.
func Restore() {
	if hadTerm {
		_ = os.Setenv("TERM", term)
	} else {
		_ = os.Unsetenv("TERM")
	}
}
