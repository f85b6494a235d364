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

func TestQualifiersKeepMetricsApart(t *testing.T) {
	for text, want := range map[string]string{
		"Train Loss: 0.5, Val Loss: 2.3":                              "-/- [Train_Loss:0.5 Val_Loss:2.3]",
		"Train Acc: 0.9, Test Acc: 0.6":                               "-/- [Test_Acc:0.6 Train_Acc:0.9]",
		"loss 0.5\nvalidation loss 2.3\nbest val loss 2\nAvg. loss 1": "-/- [Avg_loss:1 best_val_loss:2 loss:0.5 validation_loss:2.3]",
		"[train] step 5 loss 0.5\n[eval] step 5 loss 2.3 lr 0.1":      "5/- [eval_loss:2.3 loss:0.5 lr:0.1]",
		"val loss 2.3, loss 0.5, train_acc 0.9":                       "-/- [loss:0.5 train_acc:0.9 val_loss:2.3]",
		"val: loss 2.3 | train: loss 0.5":                             "-/- [loss:0.5 val_loss:2.3]",
		"loss (train): 0.5, loss (val): 2.3":                          "-/- [train_loss:0.5 val_loss:2.3]",
		"Validation:\n\n loss 2.3\nloss 0.5":                          "-/- [Validation_loss:2.3 loss:0.5]",
		"Validation:\nstep 6 loss 0.5":                                "6/- [loss:0.5]",
		"policy loss 0.1, value loss 0.3":                             "-/- [policy_loss:0.1 value_loss:0.3]",
		"Val 3: 50%|█| 5/10 [00:01<00:01, 9it/s, loss=2.3]":           "5/10 [Val_loss:2.3]",
		"step 1 test=20 loss=0.5":                                     "1/- [loss:0.5 test:20]",
		"Validating: 50%|█| 5/10 [00:01<00:01, 9it/s, loss=2.3]":      "5/10 [Validating_loss:2.3]",
	} {
		require.Equal(t, want, summary(text+"\n"), text)
	}
}

func TestLogsOfWellKnownPrograms(t *testing.T) {
	for name, c := range map[string][2]string{
		"nanoGPT": {"iter 4: loss 0.6, time 20.31ms, mfu 10.20%\nstep 5: train loss 0.5, val loss 2.3",
			"5/- [loss:0.6 train_loss:0.5 val_loss:2.3]"},
		"PyTorch's quickstart": {"Epoch 1\n-----\nloss: 2.3  [   64/60000]\nloss: 0.2  [ 6464/60000]\nTest Error: \n Accuracy: 45.1%, Avg loss: 2.1 \n\nEpoch 2",
			"6464/60000 [Test_Accuracy:45.1 Test_Avg_loss:2.1 loss:0.2]"},
		"PyTorch's CIFAR tutorial": {"[1,  2000] loss: 2.2\n[1,  4000] loss: 1.8", "4000/- [loss:1.8]"},
		"PyTorch's transfer tutorial": {"Epoch 0/24\ntrain Loss: 0.6 Acc: 0.7\nval Loss: 0.2 Acc: 0.9",
			"0/24 [Acc:0.7 train_Loss:0.6 val_Acc:0.9 val_Loss:0.2]"},
		"PyTorch's training tutorial": {"  batch 1000 loss: 1.7\nLOSS train 0.5 valid 0.6", "1000/- [loss:1.7 train_LOSS:0.5 valid_LOSS:0.6]"},
		"PyTorch's MNIST example": {"Train Epoch: 1 [640/60000 (1%)]\tLoss: 2.3\n\nTest set: Average loss: 0.05, Accuracy: 9900/10000 (99%)",
			"640/60000 [Loss:2.3 Test_Accuracy:0.99 Test_Average_loss:0.05]"},
		"PyTorch's DCGAN example": {"[0/25][50/782] Loss_D: 0.5 Loss_G: 4.5", "50/782 [Loss_D:0.5 Loss_G:4.5]"},
		"PyTorch's ImageNet example": {"Epoch: [0][ 11/5005]\tLoss 7.0e+00 (7.1e+00)\nTest: [  1/196]\tLoss 6.0e+00 (6.0e+00)",
			"11/5005 [Loss:7 Test_Loss:6]"},
		"timm": {"Train: 3 [  50/1251 (  4%)]  Loss: 6.9 (6.95)  Time: 0.3s, 850.1/s  (0.4s, 700.2/s)  LR: 1.000e-04\n" +
			"Test: [   0/48]  Time: 1.2 (1.2)  Loss:   5.5 ( 5.5)  Acc@1:   1.5 (  1.5)", "50/1251 [LR:0.0001 Loss:6.9 Test_Acc@1:1.5 Test_Loss:5.5]"},
		"Keras 3": {"Epoch 1/2\n\r\x1b[1m1/3\x1b[0m \x1b[32m━━\x1b[0m \x1b[1m0s\x1b[0m 335ms/step - loss: 1.8\b\b\r" +
			"\x1b[1m3/3\x1b[0m \x1b[32m━━\x1b[0m \x1b[1m0s\x1b[0m 72ms/step - loss: 1.7 - val_loss: 1.9", "3/3 [loss:1.7 val_loss:1.9]"},
		"Keras 2":                    {"Epoch 1/2\n  12/1875 [>.....] - ETA: 4s - loss: 0.3", "12/1875 [loss:0.3]"},
		"Keras, a line for an epoch": {"Epoch 2/9\n3/3 - 0s - 16ms/step - loss: 0.9 - val_loss: 1.1", "2/9 [loss:0.9 val_loss:1.1]"},
		"Lightning":                  {"Epoch 0:  50%|█| 469/938 [00:05<00:05, 90.1it/s, v_num=0, train_loss=0.1, val_loss=0.2]", "469/938 [train_loss:0.1 val_loss:0.2]"},
		"Hugging Face": {"{'loss': 0.5, 'learning_rate': 5e-05, 'epoch': 0.25}\n{'eval_loss': 0.7, 'eval_runtime': 1.5, 'epoch': 1.0}",
			"-/- [eval_loss:0.7 learning_rate:5e-05 loss:0.5]"},
		"LightGBM":      {"[2]\ttraining's l2: 0.05\tvalid_1's l2: 0.08", "2/- [training-l2:0.05 valid_1-l2:0.08]"},
		"LightGBM's cv": {"[2]\tcv_agg's train l2: 0.05 + 0.01\tcv_agg's valid l2: 0.08 + 0.01", "2/- [cv_agg-train_l2:0.05 cv_agg-valid_l2:0.08]"},
		"CatBoost":      {"3:\tlearn: 0.6\ttest: 0.7\tbest: 0.65 (2)\ttotal: 50ms\tremaining: 1.2s", "3/- [best:0.65 learn:0.6 test:0.7]"},
		"ninja":         {"[1/3] c++ -O3 -c loss.cpp", "-/- []"},
		"a rank's tag":  {"rank [1/4] loss 0.5\n[rank 1/4] loss 0.5", "-/- [loss:0.5]"},
	} {
		require.Equal(t, c[1], summary(c[0]+"\n"), name)
	}
}

func TestAFractionThatNeverMovesYieldsToTheEpochs(t *testing.T) {
	require.Equal(t, "3/- [Loss:1]", summary("Epoch: 1 [0/50 (0%)] Loss: 3\nEpoch: 2 [0/50 (0%)] Loss: 2\nEpoch: 3 [0/50 (0%)] Loss: 1\n"))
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
	f.Add([]byte("step 1/2 loss=nan\r| 1/2 [00:01<00:02]\n[1]\ta:1\nval loss 1 [1/2]\n@ranktop rows=0"), 9)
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
