package tui

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
	"ranktop/testdata/tmux"
)

var picturesDir = flag.String("pictures", "", "save every view of the tour in this folder, as SVG")

func (u *user) picture(name string, width int) {
	if *picturesDir == "" {
		return
	}
	styled := u.styled()
	for look, theme := range map[string]tmux.Theme{"dark": tmux.Dark, "light": tmux.Light} {
		path := filepath.Join(*picturesDir, fmt.Sprintf("%d-%s-%s.svg", width, name, look))
		require.NoError(u, os.WriteFile(path, []byte(tmux.SVG(styled, width, theme)), 0o644))
	}
}

func TestTourOfEveryView(t *testing.T) {
	for _, size := range [][2]int{{80, 24}, {160, 42}} {
		t.Run(fmt.Sprint(size[0]), func(t *testing.T) {
			t.Parallel()
			s := stage(t, 8).withHistory()
			s.change(hung(2))
			old := stageIn(t, s.h, "bert", 4)
			old.change(crashed(1))
			old.end(snapshot.RunFailed)
			big := stageIn(t, s.h, "llama", 1024)
			big.change(func(run *snapshot.Run) {
				run.Workers[77].Step, run.Workers[300].State = new(int64(590)), snapshot.Starting
				hung(613)(run)
			})
			u := sitDown(t, s.h, size[0], size[1])
			u.enter("ranktop")
			for _, stop := range []struct {
				name string
				keys []string
				want []string
			}{
				{"runs", nil, []string{"3 runs · 2 live", `resnet +hang`, `bert +failed`}},
				{"table", []string{"/resn", "Enter", "Enter"}, []string{`hang +rank 2 \(lab1\)`, `^▸ 2 +lab1 .*hang .* 620/1000`, "log of rank 2", "── attempt 2 ──", "step 600/1000"}},
				{"quit", []string{"q"}, []string{"Leave 8 ranks on 2 hosts running", "d detach +s stop the job"}},
				{"grouped", []string{"n", "b"}, []string{"▾ lab1 +4 running", "▾ lab2"}},
				{"why", []string{"b", "b", "e"}, []string{`to blame +rank 2 · lab1 · data.py:41`, "No rank has taken a step", `time.sleep\(retry_after\)`}},
				{"stacks", []string{"s"}, []string{"stacks of all ranks · read", "ranks 0-1,3-7"}},
				{"details", []string{"1", "Enter"}, []string{"rank 2 on lab1", "--note 'two words'", "hang ..m..s left", "1 killed · on lab1 · after 2m23s · rank 5 failed", "└ pt_data_worker"}},
				{"log", []string{"L", "g"}, []string{`^ *\[0-7\] UserWarning: TF32 is off`, `^ +\[3\] loaded shard 3`}},
				{"plots", []string{"4"}, []string{"─ loss ─", "step 1 +620", "┊", "[⠁-⣿]{4}"}},
				{"steptime", []string{"Right"}, []string{"^─ step time in seconds", `0\.4\d+ ┤`}},
				{"hosts", []string{"6", "j"}, []string{`^▸ lab2 +up +4 +1.2 ms`, "ranks 4-7", "NVIDIA H100"}},
				{"events", []string{"Tab"}, []string{"4 events", `\+1m04s +#1 × rank 5 on lab2`}},
				{"help", []string{"1", "?"}, []string{"explain the wait or failure"}},
				{"big", []string{"?", "Escape", "C-l", "/", "C-u", "llama", "Enter", "Enter"}, []string{`^▸ 613 `, "1023 running"}},
				{"map", []string{"2"}, []string{"1024 ranks", "■ ?! ?■", "■ ?▼ ?■", "■ ?○ ?■"}},
				{"failed", []string{"1", "Escape", "C-l", "/", "C-u", "bert", "Enter", "Enter"}, []string{"bert +failed", `^▸ 1 .*failed 1`}},
			} {
				u.press(stop.keys...)
				u.sees(stop.want...)
				u.picture(stop.name, size[0])
			}
		})
	}
}
