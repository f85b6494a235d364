package screentext

import (
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func TestOnlyColoursPass(t *testing.T) {
	const line = "\x1b[31mred\x1b[2J\x1b]0;title\a\x1b]52;c;eA==\x1b\\\u009b\t日本\b\x1b[?1049h"
	require.Equal(t, "\x1b[31mred\t日本\x1b[m", Coloured(line))
	require.Equal(t, "red\t日本", Bare(line))
}

func TestCurrent(t *testing.T) {
	require.Equal(t, "20%", Current("\r10%\r20%\r"))
	require.Equal(t, "p x + 1", Current("x + 2\b\x1b[K1\b\b\b\b\bp x + 1\b\b"))
	require.Equal(t, "plain", Current("plain"))
}

func FuzzBare(f *testing.F) {
	f.Add("a\x1b[1mb\x1bP1$r\x1b\\\x1b]0;é\xc2\x9c\xff")
	f.Fuzz(func(t *testing.T, line string) {
		bare := Bare(line)
		require.True(t, utf8.ValidString(bare))
		require.False(t, strings.ContainsFunc(bare, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }))
	})
}

func FuzzColouredCurrent(f *testing.F) {
	f.Add("10%\r\x1b[31mab\x1b[2J\r")
	f.Add("é\b\b\x1b[Kx\x1b]0;\b")
	safe := regexp.MustCompile(`^(\x1b\[[0-9;:]*m|[\t -~\x{a0}-\x{10ffff}])*$`)
	f.Fuzz(func(t *testing.T, line string) {
		current := Current(line)
		require.NotContains(t, current, "\r")
		require.Regexp(t, safe, Coloured(current))
	})
}
