package wire

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func connect(a, b *Link) {
	near, far := net.Pipe()
	a.Attach(near, near)
	b.Attach(far, far)
}

func TestNothingIsLostOrRepeatedAcrossBrokenStreams(t *testing.T) {
	const pieces = 3000
	var got bytes.Buffer
	var ids []int
	var mu sync.Mutex
	supervisor := NewLink(Handler{
		Output: func(o Output) { got.Write(o.Data) },
		Message: func(m Message, _ func(Message)) {
			mu.Lock()
			defer mu.Unlock()
			ids = append(ids, m.(Gone).ID)
		},
	})
	agent := NewLink(Handler{})
	defer supervisor.Close()
	defer agent.Close()
	agent.CrossesNetwork()
	connect(supervisor, agent)

	random := rand.New(rand.NewPCG(1, 2))
	var want bytes.Buffer
	var wantIDs []int
	for i := range pieces {
		data := bytes.Repeat([]byte{byte(i)}, 1+random.IntN(MaxOutput)>>random.IntN(12))
		want.Write(data)
		wantIDs = append(wantIDs, i)
		agent.SendOutput(Output{Data: data})
		agent.Send(Gone{Ref{ID: i}})
		if random.IntN(50) == 0 {
			connect(supervisor, agent)
		}
	}
	require.Zero(t, agent.Flush())
	require.Eventually(t, func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(ids) == pieces
	}, time.Minute, time.Millisecond)
	require.Equal(t, wantIDs, ids)
	require.True(t, bytes.Equal(want.Bytes(), got.Bytes()))
}

func TestOutputGoesToDiskWhileOutOfTouch(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	received := 0
	supervisor, agent := NewLink(Handler{Output: func(o Output) { received += len(o.Data) }}), NewLink(Handler{})
	defer supervisor.Close()
	defer agent.Close()
	const total = 3 * maxBacklogInMemory
	for range total / MaxOutput {
		agent.WaitForRoom()
		agent.SendOutput(Output{Data: make([]byte, MaxOutput)})
	}
	require.Less(t, agent.backlog.memoryBytes, int64(maxBacklogInMemory+2*MaxOutput))
	connect(supervisor, agent)
	require.Zero(t, agent.Flush())
	require.Equal(t, total, received)
}

func TestOutputWithoutDiskIsCounted(t *testing.T) {
	t.Setenv("TMPDIR", "/nonexistent")
	received := 0
	supervisor, agent := NewLink(Handler{Output: func(o Output) { received += len(o.Data) }}), NewLink(Handler{})
	defer supervisor.Close()
	defer agent.Close()
	const total = 2 * maxBacklogInMemory
	for range total / MaxOutput {
		agent.SendOutput(Output{Data: make([]byte, MaxOutput)})
	}
	connect(supervisor, agent)
	dropped := agent.Flush()
	require.Positive(t, dropped)
	require.EqualValues(t, total, dropped+int64(received))
}

func TestCallsPassWhileOutputIsBlocked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		unblock := make(chan struct{})
		supervisor := NewLink(Handler{Output: func(Output) { <-unblock }})
		agent := NewLink(Handler{Message: func(m Message, reply func(Message)) {
			if id := m.(Describe).ID; id == 0 {
				reply(Failure{Text: "no such worker", Code: 127})
			} else {
				reply(Description{Workdir: fmt.Sprint(id)})
			}
		}})
		defer supervisor.Close()
		defer agent.Close()
		defer close(unblock)
		connect(supervisor, agent)
		for range 4 * pipeWindow / MaxOutput {
			agent.SendOutput(Output{Data: make([]byte, MaxOutput)})
		}
		synctest.Wait()

		reply, err := Ask[Description](t.Context(), supervisor, Describe{ID: 7})
		require.NoError(t, err)
		require.Equal(t, "7", reply.Workdir)
		_, err = Ask[Description](t.Context(), supervisor, Describe{})
		require.Equal(t, Failure{Text: "no such worker", Code: 127}, err)
	})
}

func TestSilenceIsCountedInBeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silences := make(chan time.Duration, 10)
		link := NewLink(Handler{Silence: func(d time.Duration) { silences <- d }})
		defer link.Close()
		near, _ := net.Pipe()
		link.Attach(near, near)
		require.True(t, link.InTouch())
		for want := time.Duration(0); want <= SilentAfter; want += Heartbeat {
			require.Equal(t, want, <-silences)
		}
		require.False(t, link.InTouch())
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := Ask[Done](ctx, link, Finish{})
		require.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

func endOf(stream []byte) error {
	broken := make(chan error, 1)
	link := NewLink(Handler{Broken: func(err error) { broken <- err }, Output: func(Output) {}})
	defer link.Close()
	_, discard := io.Pipe()
	link.Attach(io.NopCloser(bytes.NewReader(stream)), discard)
	return <-broken
}

func TestAFarewellIsSeenWhereverTheLastFrameWasCut(t *testing.T) {
	whole := encodeMessage(Signal{IDs: []int{1, 2, 3}, Name: "SIGUSR1"}, 0)
	for cut := range len(whole) + 1 {
		require.NotErrorIs(t, endOf(whole[:cut]), ErrFarewell)
		require.ErrorIs(t, endOf(append(bytes.Clone(whole[:cut]), farewell...)), ErrFarewell, "cut at %d", cut)
	}
}

func TestWordsArriveByteForByte(t *testing.T) {
	sent := Launch{Args: Words{"a b", "", "it's\n", "caf\xe9"}, Env: Words{}}
	m, _, err := decodeMessage(encodeMessage(Start{Workers: []Launch{sent}}, 0).payload())
	require.NoError(t, err)
	require.Equal(t, sent, m.(Start).Workers[0])
}

func FuzzStream(f *testing.F) {
	f.Add([]byte(encodeMessage(Hello{Env: Words{"A=1"}}, 1)))
	f.Add([]byte(ack{Frames: 9, Consumed: 9}.frame()))
	f.Add(Output{Data: []byte("x")}.appendTo(newFrame(outputFrame, outputHeaderSize+1)))
	f.Add([]byte{byte(messageFrame), 0xff, 0xff, 0xff, 0x0f})
	f.Fuzz(func(t *testing.T, stream []byte) { require.Error(t, endOf(stream)) })
}

func TestGatheredMessagesWaitForAnIntervalAtMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		arrivals := make(chan time.Time, 3)
		supervisor := NewLink(Handler{Message: func(Message, func(Message)) { arrivals <- time.Now() }})
		agent := NewLink(Handler{})
		defer supervisor.Close()
		defer agent.Close()
		connect(supervisor, agent)
		synctest.Wait()

		began := time.Now()
		agent.Gather(func() {
			for range 3 {
				agent.Send(Clear{})
				time.Sleep(gatherInterval * 3 / 5)
			}
		})
		for _, want := range []time.Duration{gatherInterval, gatherInterval, gatherInterval * 9 / 5} {
			require.Equal(t, want, (<-arrivals).Sub(began))
		}
	})
}
