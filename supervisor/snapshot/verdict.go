package snapshot

import (
	"strings"
	"time"
)

// Verdict says what is wrong, who is to blame, and how ranktop knows.
type Verdict struct {
	Kind     Kind      `json:"kind"`
	At       time.Time `json:"at"`
	Summary  string    `json:"summary"`
	Culprits []Culprit `json:"culprits"`
	// Evidence holds further sentences, the way out among them.
	Evidence []string `json:"evidence,omitempty"`
	// LastLines is the end of the first culprit's output, and Log the file that has all of it.
	LastLines []string `json:"last_lines,omitempty"`
	Log       string   `json:"log,omitempty"`
}

// Sentences splits the summary.
func (v *Verdict) Sentences() []string {
	if strings.HasSuffix(v.Summary, ".") && v.Kind != Crash { // a crash quotes the worker, whose full stops are its own
		return strings.SplitAfter(v.Summary, ". ")
	}
	return []string{v.Summary}
}

// Lines words the verdict under its kind, a sentence a line.
func (v *Verdict) Lines() []string {
	sentences := append(v.Sentences(), v.Evidence...)
	if v.Log != "" {
		sentences = append(sentences, "log: "+v.Log)
	}
	lead := string(v.Kind) + "  "
	if v.Kind == HostFault || v.Kind == Crash && len(v.Culprits) == 0 { // these say for themselves what they are
		lead = ""
	}
	for i, sentence := range sentences {
		sentences[i], lead = lead+strings.TrimRight(sentence, " "), strings.Repeat(" ", len(lead))
	}
	return sentences
}

// Culprit is a worker to blame, with its innermost frame in the user's own code.
type Culprit struct {
	ID   int    `json:"id"`
	Role string `json:"role"`
	Rank int    `json:"rank"`
	Host string `json:"host"`
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

// Kind is the sort of a verdict.
type Kind string

// The kinds of verdict.
const (
	Crash     Kind = "crash"
	Timeout   Kind = "timeout"
	Memory    Kind = "memory"
	HostFault Kind = "host"
	Hang      Kind = "hang"
	Input     Kind = "input"
	Straggler Kind = "straggler"
	Stall     Kind = "stall" // others wait for a rank that is working: a note, not an alarm
)
