package job

import (
	"strings"
	"unicode"
)

// Self stands for ranktop's own binary on each host, as a command's first word.
const Self = "{ranktop}"

// Python stands for the active Python, as a command's first word.
const Python = "{python}"

const shell = "/bin/sh"

// ShellCommand turns a command line into words. One that needs more than
// splitting at spaces goes through the shell.
func ShellCommand(line string) []string {
	if words := strings.Fields(line); !strings.ContainsAny(line, "\"'\\$`|&;<>()*?[~#\n") &&
		(len(words) == 0 || !strings.Contains(words[0], "=")) {
		return words
	}
	return []string{shell, "-c", strings.TrimSpace(line)}
}

// IsShell reports whether the command's third word is read by a shell.
func IsShell(command []string) bool {
	return len(command) >= 3 && command[0] == shell && command[1] == "-c"
}

// Quote makes text one word for a POSIX shell.
func Quote(text string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("%+,-./:=@_{}", r)
	}
	// Placeholders stay bare, but bash, which may be sh, would expand {a,b} and {1..3}.
	_, braced, _ := strings.Cut(text, "{")
	expands := strings.Contains(braced, ",") || strings.Contains(braced, "..")
	if text != "" && !expands && !strings.ContainsFunc(text, special) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// QuoteAll writes words as a command line.
func QuoteAll(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Quote(word)
	}
	return strings.Join(quoted, " ")
}
