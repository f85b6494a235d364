package tui

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestConsoleFilter(t *testing.T) {
	for in, want := range map[string]string{
		"(Pdb) p y\b\x1b[Kx\n":                   "(Pdb) p y\b\x1b[Kx\r\n",
		"\x1b[1@\x1b[3P\x1b[C\x1b[38:5:1;1m日本":   "\x1b[1@\x1b[3P\x1b[C\x1b[38:5:1;1m日本",
		"a\x1b]0;title\ab\x1b]52;c;eA==\x1b\\c":  "abc",
		"\x1b[6n\x1b[c\x1b[21t\x1b[?1049h\x1bca": "a",
		"\x1b[3J\x1b[>4;2m\x05\x0e\u009b":        "",
		"\x1b]0;never ends\n(Pdb) ":              "\r\n(Pdb) ",
	} {
		require.Equal(t, want, string(newConsoleFilter(true).clean([]byte(in))), "%q", in)
	}
	require.Equal(t, "red\n", string(newConsoleFilter(false).clean([]byte("\x1b[31mred\x1b[m\r\n"))))
}

func FuzzConsoleFilter(f *testing.F) {
	f.Add([]byte(hostile), 9)
	safe := regexp.MustCompile(`^(\x1b\[[0-9;:]*[` + editingFinals + `]|[\a\x08\t\r\n]|[ -~\x{a0}-\x{10ffff}])*$`)
	f.Fuzz(func(t *testing.T, data []byte, cut int) {
		cut = min(max(cut, 0), len(data))
		whole, split := string(newConsoleFilter(true).clean(data)), newConsoleFilter(true)
		require.Regexp(t, safe, whole)
		require.Equal(t, whole, string(split.clean(data[:cut]))+string(split.clean(data[cut:])))
	})
}

func FuzzLineEditor(f *testing.F) {
	f.Add([]byte("gone\x15hé\x7fi\rhalf\x03\x1b[A\n"), 7)
	f.Fuzz(func(t *testing.T, keys []byte, cut int) {
		cut = min(max(cut, 0), len(keys))
		_, whole := (&lineEditor{}).feed(keys)
		require.Regexp(t, `^([^\x00-\x1f\x7f]*\n|\x03)*$`, string(whole), "only whole lines and Ctrl-C are sent")
		split := &lineEditor{}
		_, before := split.feed(keys[:cut])
		_, after := split.feed(keys[cut:])
		require.Equal(t, string(whole), string(before)+string(after))
	})
}
