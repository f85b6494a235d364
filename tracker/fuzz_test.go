package tracker_test

import (
	"io"
	"net"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"ranktop/tracker"
)

// fuzzProtocol has two clients send any bytes after a protocol's first four.
// The tracker must not panic, name a rank outside the job, or leave anything behind.
func fuzzProtocol(f *testing.F, seeds ...string) {
	head := seeds[0][:4]
	for i, seed := range seeds {
		f.Add(seeds[max(i-1, 0)][4:], seed[4:])
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		synctest.Test(t, func(t *testing.T) {
			l := &pipeListener{conns: make(chan net.Conn)}
			tr := tracker.Serve(l, tracker.Config{Addresses: []string{"a", "b"}, Report: func(e tracker.Event) {
				if e.Rank < tracker.NoRank || e.Rank > 1 {
					t.Errorf("no such rank: %+v", e)
				}
			}})
			for _, input := range []string{first, second} {
				ours, theirs := net.Pipe()
				l.conns <- theirs
				go func() { _, _ = io.Copy(io.Discard, ours) }()
				go func() { _, _ = io.WriteString(ours, head+input) }()
				synctest.Wait()
				tr.Waits()
			}
			tr.Forget(0)
			tr.Close()
			require.Empty(t, tr.Waits())
		})
	})
}

func FuzzRabit(f *testing.F) {
	fuzzProtocol(f, start("0")+ints(0, 0, 9010), start("1")+ints(0, 0, 9011), start("NULL"),
		classic(0, 2, "0", "recover")+ints(1, 1), classic(0, 2, "0", "print")+str("text"), classic(0, 2, "0", "shutdown"),
		classic(-1, -1, "0", "enlist")+ints(0, 1), classic(0, -1, "0", "admit"))
}

func FuzzXGBoost(f *testing.F) {
	fuzzProtocol(f, modern(0, -1, "0", `{"cmd":1,"port":1}`), modern(0, -1, "", `{"cmd":1,"port":2}`),
		modern(0, 2, "0", `{"cmd":3,"code":1,"msg":"x"}`), modern(1, 2, "1", `{"cmd":4,"msg":"x"}`), modern(1, 2, "1", `{"cmd":2}`))
}

func FuzzTCPStore(f *testing.F) {
	k, v := blob("k"), blob("1")
	fuzzProtocol(f, validate+ping(1)+set(gloo+"0", "")+waitFor("k"),
		validate+"\x0e"+k+v+"\x10"+k+"\x0f"+k+"\x12"+k+u64(2),
		validate+"\x12"+k+u64(2)+"\x0c\x02"+k+v+v+"\x03"+k+"\x04"+k+u64(1)+"\x05"+u64(1)+k,
		validate+"\x07\x09"+k+v+"\x0a"+u64(1)+k+"\x0b"+u64(1)+k+v+"\x11\x08"+k)
}

func FuzzPMI(f *testing.F) {
	fuzzProtocol(f, "cmd=initack pmiid=0\ncmd=init pmi_version=1\ncmd=put key=k value=v\ncmd=barrier_in\ncmd=finalize\n",
		"cmd=initack pmiid=1\ncmd=barrier_in\ncmd=get key=PMI_process_mapping\ncmd=lookup_name\ncmd=abort exitcode=3\n")
}
