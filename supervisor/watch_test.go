package supervisor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"ranktop/procs/inspect"
	"ranktop/procs/wire"
	"ranktop/supervisor/diagnose"
)

func TestStacksOutlastAnExitingInterpreter(t *testing.T) {
	observed := func(frames ...inspect.Frame) wire.Observed {
		process := inspect.Activity{Threads: []inspect.Thread{{Frames: frames}}}
		return wire.Observed{Observation: &inspect.Observation{Processes: []inspect.Activity{process}}}
	}
	var s sighting
	start, training := time.Unix(1e9, 0), observed(inspect.Frame{Function: "train"})
	s.see(start, training)
	s.see(start.Add(time.Hour), observed())
	require.Same(t, training.Observation, s.legible, "it rested there until just now")
	s.see(start.Add(time.Hour+time.Minute), observed())
	require.Nil(t, s.legible, "it has gone on to something else")
}

func TestJudgementWaitsForALateHostUntilItIsSilent(t *testing.T) {
	w, start := watch{doctor: diagnose.New(nil), due: map[int]reporting{}}, time.Unix(1e9, 0)
	w.read(start, 1, wire.Readings{})
	require.False(t, w.overdue(start.Add(pulse*3/2)))
	require.True(t, w.overdue(start.Add(2*pulse)))
	require.True(t, w.overdue(start.Add(wire.SilentAfter+pulse)))
	require.False(t, w.overdue(start.Add(wire.SilentAfter+2*pulse)))
}
