package tui

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"ranktop/testdata/harness"
)

var update = flag.Bool("update", false, "rewrite docs/keys.md from the key table")

const keysIntroduction = "# Keys\n\n" +
	"<!-- Made from tui/keytable.go by `go test ./tui -run KeysPage -update`. -->\n\n" +
	"`?` lists the keys of the view that is open, and says why a key does nothing at the moment. " +
	"[Screens](screens.md) describes the views.\n\n" +
	"No single key signals a worker. A question names its target and needs `y` or another of its listed keys; " +
	"any other key cancels it. It goes when its subject does, and the end of the run answers a question about quitting. Pasted text is never taken as keys.\n"

func keysPage() string {
	page := keysIntroduction
	code := func(text string) string { return "`" + strings.ReplaceAll(text, "|", `\|`) + "`" }
	for _, group := range keyTable() {
		page += "\n## " + group.title + "\n\n| key | does | in | without the screen |\n| --- | --- | --- | --- |\n"
		for _, b := range group.bindings {
			command := ""
			if b.command != "" {
				command = code("ranktop " + b.command)
			}
			page += fmt.Sprintf("| %s | %s | %s | %s |\n", strings.Join(each(b.names(), code), " "), b.help, viewsIn(b.in), command)
		}
	}
	return page
}

func viewsIn(set viewID) string {
	if set&runViews == runViews {
		return map[bool]string{false: "a run's views", true: "all views"}[set == anywhere]
	}
	var names []string
	for i, name := range viewNames() {
		if set&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

func TestKeysPageIsCurrent(t *testing.T) {
	const path = "../docs/keys.md"
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(keysPage()), 0o644))
	}
	stored, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, keysPage(), string(stored), "run `go test ./tui -run KeysPage -update`")
}

func TestNoKeyHasTwoMeaningsInAView(t *testing.T) {
	for i, name := range viewNames() {
		seen := map[string]bool{}
		for _, b := range bindingsIn(1 << i) {
			for key := range strings.FieldsSeq(b.keys) {
				require.False(t, seen[key], "%q in %s", key, name)
				require.NotContains(t, []string{"ctrl+a", "ctrl+b", "ctrl+s", "ctrl+q"}, key, "screen, tmux or flow control takes it")
				seen[key] = true
			}
		}
	}
}

func TestCommandsThatKeysNameExist(t *testing.T) {
	h := harness.New(t)
	for _, group := range keyTable() {
		for _, b := range group.bindings {
			if words := strings.Fields(b.command); len(words) > 0 {
				help := h.OK(words[0], "--help").Stdout
				require.Contains(t, help, "ranktop "+words[0])
				for _, word := range words[1:] {
					if strings.HasPrefix(word, "-") {
						require.Regexp(t, `(?m)^ +(-\w, )?`+word+`\b`, help, b.command)
					}
				}
			}
		}
	}
}
