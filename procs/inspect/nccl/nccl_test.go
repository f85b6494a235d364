package nccl

import (
	"bufio"
	"context"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"ranktop/testdata/need"
)

// serve runs handle on one connection to a loopback port.
func serve(t *testing.T, handle func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			handle(conn)
		}
	}()
	return listener.Addr().String()
}

// ras answers commands as NCCL does, with a report in the one format that it has.
func ras(t *testing.T, hasJSON bool, report string) string {
	return serve(t, func(conn net.Conn) {
		for commands := bufio.NewScanner(conn); commands.Scan(); {
			answer := "ERROR: Unknown command " + commands.Text() + "\n"
			switch command := commands.Text(); {
			case command == "verbose status":
				_, _ = io.WriteString(conn, report)
				return
			case strings.HasPrefix(command, "timeout "), hasJSON && command == "set format json":
				answer = "OK\n"
			}
			_, _ = io.WriteString(conn, answer)
		}
	})
}

func jsonStatus(t testing.TB) string {
	data, err := os.ReadFile(need.Testdata("nccl", "status.json"))
	require.NoError(t, err)
	return string(data)
}

func TestJSON(t *testing.T) {
	ranks, err := Counts(t.Context(), ras(t, true, jsonStatus(t)))
	require.NoError(t, err)
	const name = "0xae94:0xb7:0x5c"
	require.Equal(t, []Rank{
		{Rank: 0, Host: "192.0.2.1", PID: 700, Communicator: name, Collectives: 24},
		{Rank: 2, Host: "192.0.2.2", PID: 702, Communicator: name, Collectives: 23},
		{Rank: 1, Host: "192.0.2.1", PID: 701, Communicator: name, Missing: true},
		{Rank: 3, Communicator: name, Missing: true},
	}, ranks)
}

const (
	communicator = "00000000000000ab#0-0"
	mismatch     = "#0-0 (00000000000000ab) MISMATCH\n"
	incomplete   = "#0-0 (00000000000000ab) INCOMPLETE\n  Missing communicator data from 2 ranks\n"
	allReduce    = "  Communicator ranks have different AllReduce operation counts\n"
	where        = " -- GPU 0 (NVML 4) managed by process 702 on node 192.0.2.2\n"
	nowhere      = " -- [process information not found]\n"
)

func textReport(errors, warnings string) string {
	return "NCCL version 2.27.7\n\nErrors\n======\n\n" + errors + "\nWarnings\n========\n\n" + warnings + "\n"
}

func counted(rank int, collectives int64) Rank {
	return Rank{Rank: rank, Communicator: communicator, Collectives: collectives}
}

func absent(rank int) Rank { return Rank{Rank: rank, Communicator: communicator, Missing: true} }

func located(rank Rank) Rank {
	rank.Host, rank.PID = "192.0.2.2", 702
	return rank
}

var textCases = map[string]struct {
	errors, warnings string
	want             []Rank
}{
	"agreement": {},
	"one behind": {
		warnings: mismatch + allReduce + "  3 ranks have launched up to operation 21\n  Rank 2 has launched up to operation 20" + where,
		want:     []Rank{counted(Others, 21), located(counted(2, 20))},
	},
	"two ranks": {
		warnings: mismatch + allReduce + "  Rank 0 has launched up to operation 1" + nowhere + "  Rank 1 has not launched any operations" + where,
		want:     []Rank{counted(0, 1), located(counted(1, 0))},
	},
	"a named group": {
		warnings: mismatch + allReduce + "  6 ranks have launched up to operation 9\n  2 ranks have not launched any operations\n  Rank 4" + where + "  Rank 5" + nowhere,
		want:     []Rank{counted(Others, 9), located(counted(4, 0)), counted(5, 0)},
	},
	"halves": {
		warnings: mismatch + allReduce + "  2 ranks have launched up to operation 9\n  2 ranks have launched up to operation 8\n",
		want:     []Rank{counted(Others, 8), counted(Others, 9)},
	},
	"two kinds": {
		warnings: mismatch + "  Communicator ranks have different Broadcast operation counts\n" +
			"  3 ranks have launched up to operation 2\n  Rank 1 has launched up to operation 3" + nowhere +
			allReduce + "  3 ranks have launched up to operation 21\n  Rank 2 has launched up to operation 20" + nowhere,
		want: []Rank{counted(Others, 23), counted(1, 24), counted(2, 22)},
	},
	"silent":            {errors: incomplete + "  Rank 2" + where + "  Rank 3" + nowhere, want: []Rank{located(absent(2)), absent(3)}},
	"silent under 2.24": {errors: incomplete + "  The missing ranks: 2,3\n", want: []Rank{absent(2), absent(3)}},
	"statuses": {
		errors: "#0-0 (00000000000000ab) ERROR\n  Asynchronous errors on 2 ranks\n  Rank 0" + where,
		warnings: mismatch + "  Communicator ranks have different status\n  5 ranks have status RUNNING\n  2 ranks have status ABORT\n" +
			"  Rank 0" + where + "  Rank 1" + where + "  Rank 7 has status NOCOMM" + where,
		want: []Rank{located(absent(7))},
	},
}

func TestText(t *testing.T) {
	for name, c := range textCases {
		t.Run(name, func(t *testing.T) {
			ranks, err := Counts(t.Context(), ras(t, false, textReport(c.errors, c.warnings)))
			require.NoError(t, err)
			require.Equal(t, c.want, ranks)
		})
	}
}

func TestBadAnswers(t *testing.T) {
	stranger := serve(t, func(conn net.Conn) {
		_, _ = io.ReadFull(conn, make([]byte, len(request)))
		_, _ = io.WriteString(conn, "HTTP/1.1 400\x1b[2J")
	})
	endless := serve(t, func(conn net.Conn) {
		for chunk, err := make([]byte, 1<<20), error(nil); err == nil; {
			_, err = conn.Write(chunk)
		}
	})
	for address, want := range map[string]string{
		stranger:                               `"HTTP/1.1 400\x1b[2J" is not NCCL's`,
		endless:                                "over 64 MiB",
		ras(t, true, jsonStatus(t)[:300]):      "not the expected JSON",
		ras(t, false, "NCCL version 2.27.7\n"): "cut short",
		ras(t, true, `{"communicators":[{"ranks":[{}`+strings.Repeat(",{}", maxRanks)+"]}]}"): "100000 ranks",
	} {
		_, err := Counts(t.Context(), address)
		require.ErrorContains(t, err, want)
	}
}

func TestASilentServerIsCutOff(t *testing.T) {
	address := serve(t, func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := Counts(ctx, address)
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func FuzzParse(f *testing.F) {
	f.Add("OK\nOK\n" + jsonStatus(f))
	for _, c := range textCases {
		f.Add("OK\nERROR\n" + textReport(c.errors, c.warnings))
	}
	f.Fuzz(func(t *testing.T, answer string) {
		ranks, _ := parse([]byte(answer))
		require.LessOrEqual(t, len(ranks), len(answer))
		for _, rank := range ranks {
			require.GreaterOrEqual(t, rank.Rank, Others)
			require.GreaterOrEqual(t, rank.PID, 0)
		}
	})
}
