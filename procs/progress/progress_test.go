package progress

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func summary(pieces ...string) string {
	var r Reader
	for _, piece := range pieces {
		r.Feed(0, time.Unix(1, 0), []byte(piece))
	}
	report := r.Report()
	show := func(n *int64) string {
		if n == nil {
			return "-"
		}
		return fmt.Sprint(*n)
	}
	return strings.TrimSpace(fmt.Sprintf("%s/%s %s %s", show(report.Step), show(report.Total),
		strings.TrimPrefix(fmt.Sprint(report.Metrics), "map"), strings.Join(report.Diverged, ",")))
}

func TestLines(t *testing.T) {
	for text, want := range map[string]string{
		"rank 2 step 12/100 loss 0.31":                                  "12/100 [loss:0.31]",
		"@ranktop step=12 total=100 loss=0.31 anything=2":               "12/100 [anything:2 loss:0.31]",
		"Epoch [3/10], Step [100/600], Loss: 0.4321":                    "100/600 [Loss:0.4321]",
		"epoch 3 of 10: val_loss=1e-3, f=2.":                            "3/10 [f:2 val_loss:0.001]",
		"iter 1,200: loss 3.5, time 120.3ms":                            "1200/- [loss:3.5]",
		"step=7 loss=tensor(0.25, grad_fn=<X>)":                         "7/- [loss:0.25]",
		"step 7 loss nan":                                               "7/- [] loss",
		"\x1b[32mstep\x1b[0m 7 \x1b[1mloss=2\x1b[0m":                    "7/- [loss:2]",
		"Epoch 1:  12%|█▏ | 12/100 [00:01<00:09,  9.1it/s, loss=0.31]":  "12/100 [loss:0.31]",
		"train:  50%|█▏ | 5/10 [00:01<00:01,  9.1it/s]":                 "5/10 []",
		"Epoch: [3][  10/5005]\tLoss 6.9e+00":                           "10/5005 [Loss:6.9]",
		"@ranktop step=12.0 total=50.0 a\b\b=1 \xff=2":                  "12/50 []",
		"step 3/99999999999999999999":                                   "3/- []",
		"best_loss=inf":                                                 "-/- []",
		"12it [00:01,  9.10it/s]":                                       "12/- []",
		"[4]\ttrain-logloss:0.56766\teval-auc:0.7":                      "4/- [eval-auc:0.7 train-logloss:0.56766]",
		"[10]\tvalid_0's l2: 0.25":                                      "10/- [valid_0-l2:0.25]",
		"3:\tlearn: 0.67\ttotal: 50ms\tremaining: 1.2s":                 "3/- [learn:0.67]",
		"{'loss': 0.5, 'grad_norm': 1.5, 'epoch': 0.25}":                "-/- [loss:0.5]",
		"2027-01-02 10:00:01 train.py:41 INFO step 5 rank=1 loss=0.5":   "5/- [loss:0.5]",
		"max_steps=1000 batch_size=32 seed=7":                           "-/- []",
		"downloading 1.2M/4.0M [00:01<00:03, 1MB/s] information 12":     "-/- []",
		"File \"train.py\", line 41, in step":                           "-/- []",
		"loss information follows; step 99999999999999999999 is absurd": "-/- []",
	} {
		require.Equal(t, want, summary(text+"\n"), text)
	}
}

func TestALineCutWithinANumberWaitsForItsEnd(t *testing.T) {
	require.Equal(t, "-/- []", summary("step 1"))
	require.Equal(t, "123/- []", summary("step 1", "23\n"))
}

func TestABarCountsBeforeItsLineEnds(t *testing.T) {
	require.Equal(t, "2/9 []", summary("\r| 1/9 [00:01<00:09]", "\r| 2/9 [00:02<00:08]"))
}

func TestTheFinerCounterWins(t *testing.T) {
	require.Equal(t, "2/- [acc:0.5]", summary("step 1\nstep 2\nepoch 7/9 acc 0.5\n"))
	require.Equal(t, "2/2 [a:1]", summary("step 1/2\n[0]\ta:1\nstep 2/2\n[1]\ta:1\n"))
	require.Equal(t, "20/40 []", summary("| 2/3 [00:01<00:09]\n| 20/40 [00:01<00:09]\n| 2/3 [00:02<00:09]\n"))
	require.Equal(t, "3/9 []", summary("resuming from step 500\n| 3/9 [00:01<00:09]\n"))
	require.Equal(t, "1/5 []", summary("@ranktop total=5\n@ranktop step=1\nstep 8/9\nstep 9/9\n"))
}

func TestAFloodKeepsMarkedLinesAndItsEnd(t *testing.T) {
	noise := strings.Repeat("some noise\n", 20_000)
	require.Equal(t, "5/- [loss:1]", summary(noise, noise+"@ranktop step=5\n"+noise+"loss=1\n"))
}

func FuzzFeed(f *testing.F) {
	f.Add([]byte("step 1/2 loss=nan\r| 1/2 [00:01<00:02]\n[1]\ta:1\n@ranktop rows=0"), 9)
	f.Fuzz(func(t *testing.T, data []byte, cut int) {
		var r Reader
		cut = min(max(cut, 0), len(data))
		r.Feed(0, time.Unix(1, 0), data[:cut])
		r.Feed(0, time.Unix(1, 0), data[cut:])
		report := r.Report()
		require.LessOrEqual(t, len(report.Metrics), maxMetrics)
		_, err := json.Marshal(report)
		require.NoError(t, err)
	})
}
