package lastwords

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

type sample struct {
	stderr string
	want   Reading
}

func reads(stderr string, want Reading) sample { return sample{stderr, want} }

func raised(exception string, files ...string) string {
	text := heading + "\n"
	for i, file := range files {
		text += `  File "` + file + `", line ` + strings.Repeat("1", i+1) + ", in f\n    call()\n    ^^^^^^\n"
	}
	return text + exception + "\n"
}

func thread(kind, file string) string {
	return kind + " 0x1 (most recent call first):\n  File \"" + file + "\", line 2 in g\n\n"
}

const (
	aborted  = "Fatal Python error: Aborted\n\n"
	library  = "/env/lib/python3.12/site-packages/torch/nn.py"
	handling = "\nDuring handling of the above exception, another exception occurred:\n\n"
	peerLost = "RuntimeError: Connection closed by peer [127.0.0.1]:1"
)

func TestRead(t *testing.T) {
	own := raised("ValueError: bad shard 17", "train.py", "data.py", library)
	want := Reading{Exception: "ValueError: bad shard 17", Uncaught: true, At: Frame{"data.py", 11, "f"}}
	victim := Reading{Exception: peerLost, Uncaught: true, LostPeer: true, InCollective: true, At: Frame{"train.py", 1, "f"}}
	for name, c := range map[string]sample{
		"plain":                reads(own, want),
		"PyTorch's prefix":     reads("[rank1]: "+strings.ReplaceAll(strings.TrimSuffix(own, "\n"), "\n", "\n[rank1]: ")+"\n", want),
		"after a progress bar": reads("\r 10%\r 20%"+own, want),
		"colours and CRLF":     reads(strings.ReplaceAll(strings.ReplaceAll(own, "Value", "\x1b[35mValue"), "\n", "\r\n"), want),
		"an abort on the way out": reads(own+"terminate called without an active exception\nFatal Python error: Aborted\n\n"+
			strings.Repeat("Thread 0x1 (most recent call first):\n  File \""+library+"\", line 2 in g\n", 50), want),
		"a destructor's complaint":   reads(own+"Exception ignored in: <f>\n"+raised("OSError: closed", library), want),
		"a peer lost while cleaning": reads(own+handling+raised(peerLost, "train.py"), want),
		"a data loader's child": reads(raised("ValueError: Caught ValueError in DataLoader worker process 0.", "train.py")+
			"Original "+own, want),
		"a victim":                  reads(raised(peerLost, "train.py"), victim),
		"a victim with an old note": reads(own+"retrying\n"+raised(peerLost, "train.py"), victim),
		"survived":                  reads(own+"retrying\n", Reading{Exception: want.Exception, At: want.At}),
		"long ago":                  reads(own+strings.Repeat("step\n", 99), Reading{}),
		"a segmentation fault": reads("Fatal Python error: Segmentation fault\n\nThread 0x2 (most recent call first):\n  File \"other.py\", line 1 in g\n\n"+
			"Current thread 0x1 (most recent call first):\n  File \""+library+"\", line 9 in h\n  File \"train.py\", line 17 in decode\n",
			Reading{Fatal: Fatal{At: Frame{"train.py", 17, "decode"}}}),
		"an abort in a native thread": reads("terminate called after throwing an instance of 'gloo::EnforceNotMet'\n"+
			"  what():  [enforce fail at /src/gloo/transport/tcp/pair.cc:456] 20 vs 4.\n"+aborted+thread("Thread", "beat.py")+thread("Thread", "train.py")+
			"Current thread's C stack trace (most recent call first):\n  Binary file \"libc.so.6\", at abort+0xd3\n",
			Reading{Fatal: Fatal{At: Frame{"train.py", 2, "g"}, Elsewhere: true, Thrown: "gloo::EnforceNotMet: 20 vs 4."}}),
		"an abort in a library's thread": reads(aborted+thread("Current thread", library)+thread("Thread", "train.py")+aborted+thread("Thread", "child.py"),
			Reading{Fatal: Fatal{At: Frame{"train.py", 2, "g"}, Elsewhere: true}}),
		"an abort without Python": reads("terminate called after throwing an instance of 'std::bad_alloc'\n  what():  std::bad_alloc\n",
			Reading{Fatal: Fatal{Thrown: "std::bad_alloc"}}),
		"a task group": reads("  + Exception Group "+heading+"\n  |   File \"train.py\", line 3, in <module>\n"+
			"  | ExceptionGroup: unhandled errors in a TaskGroup (1 sub-exception)\n  +-+---------------- 1 ----------------\n    | "+
			strings.ReplaceAll(strings.TrimSuffix(own, "\n"), "\n", "\n    | ")+"\n    +------------------------------------\n", want),
		"bytes that are no text": reads(heading+"\n\xc3\n\xff\n\xe2\x82\n", Reading{}),
		"a native victim":        reads("[LightGBM] [Fatal] Socket recv error\n", Reading{LostPeer: true, InCollective: true}),
		"a taken port":           reads("bind: Address already in use\n", Reading{PortTaken: true}),
	} {
		got := Read("", c.stderr, 1)
		got.Lines = nil
		require.Equal(t, c.want, got, name)
	}
}

func TestTheExcerptEndsAtTheUsersFrame(t *testing.T) {
	require.Equal(t, []string{heading, `  File "train.py", line 1, in f`, "    call()", "KeyError: 'y'"},
		Read("", raised("KeyError: 'y'", "train.py", library, library), 1).Lines)
	require.Equal(t, []string{"only stdout"}, Read("only stdout\n", "", 1).Lines)
}

func FuzzRead(f *testing.F) {
	f.Add(raised(peerLost, "a.py") + handling + "Original " + heading + "\nFatal Python error: x\nCurrent thread 0x\nterminate called after throwing an instance of 'x'\n  what():  [/] y")
	f.Fuzz(func(t *testing.T, stderr string) {
		require.LessOrEqual(t, len(Read("", stderr, 1).Lines), shownLines)
	})
}
