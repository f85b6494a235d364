package roles

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"ranktop/supervisor/snapshot"
)

func TestHooksRunInOrderAndBackInReverse(t *testing.T) {
	everywhere(t, func(t *testing.T, s *site) {
		s.Script("hook", `echo $RANKTOP_HOOK $1 $RANKTOP_ATTEMPT $RANKTOP_OUTCOME $RANKTOP_EXIT_CODE $RANKTOP_VERDICT_KIND >>log`)
		s.Script("task", `echo work >>log; [ $RANKTOP_ATTEMPT = 2 ] || exit 4`)
		job := "n = 1\ncommand = './task'\nmax_restarts = 1\non_verdict = ['echo \"$RANKTOP_VERDICT_KIND: $RANKTOP_VERDICT\" >>verdicts']\n"
		for _, point := range []string{"run", "attempt", "worker"} {
			job += fmt.Sprintf("before_%s = ['./hook a', './hook b']\nafter_%[1]s = ['./hook a', './hook b']\n", point)
		}
		s.runFile(job).Exits(0)
		assert.Equal(t, `before-run a 1
before-run b 1
before-attempt a 1
before-attempt b 1
before-worker a 1
before-worker b 1
work
after-worker b 1 failed 4
after-worker a 1 failed 4
after-attempt b 1 failed 4 crash
after-attempt a 1 failed 4 crash
before-attempt a 2
before-attempt b 2
before-worker a 2
before-worker b 2
work
after-worker b 2 finished 0
after-worker a 2 finished 0
after-attempt b 2 succeeded 0
after-attempt a 2 succeeded 0
after-run b 2 succeeded 0
after-run a 2 succeeded 0
`, s.Read("log"))
		assert.Regexp(t, `^crash: rank 0 \(.+\) exited with code 4\n$`, s.Read("verdicts"))
	})
}

func TestAWorkersHooksRunOnItsHost(t *testing.T) {
	s := remote(t)
	s.run("--before-run", `echo $(hostname) >"$RANKTOP_FOLDER/seen"; cp "$RANKTOP_FOLDER/seen" run`,
		"--before-worker", "echo {rank} $(hostname) >/tmp/prepared", "--after-worker", "echo $RANK $(hostname) >>after", "cat", "/tmp/prepared").Exits(0)
	assert.Equal(t, []string{"[0] 0 lab1", "[1] 1 lab2"}, sorted(s.OK("logs").Stdout))
	assert.Equal(t, []string{"0 lab1", "1 lab2"}, sorted(s.Read("after")))
	assert.Equal(t, "head\n", s.Read("run"))
}

func TestTheFirstErrorIsReportedAndEveryAfterHookRuns(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		flags, log, says string
		code             int
	}{
		"before-run":     {"before-run a 3,before-run b 0,after-run c 0", "a c", "the before-run hook `./hook a 3` exited with code 3", 3},
		"before-attempt": {"before-attempt a 3,before-attempt b 0,after-attempt c 4,after-run d 0", "a c d", "ranktop: the before-attempt hook", 3},
		"before-worker":  {"before-worker a 3,before-worker b 0,after-worker c 0", "a c", "was not started: the before-worker hook of rank 0", 3},
		"after-run":      {"after-run a 3,after-run b 4,after-run c 0", "work c b a", "ranktop: the after-run hook `./hook b 4`", 4},
		"after-worker":   {"after-worker a 3,after-worker b 4,after-run c 5", "work b a c", "ranktop: the after-worker hook of rank 0 `./hook b 4`", 4},
		"the worker":     {"on-verdict a 3,after-run b 4", "work a b", "crash  rank 0", 9},
	} {
		t.Run(name, func(t *testing.T) {
			s := local(t)
			s.Script("hook", `echo $1 >>log; exit $2`)
			var args []string
			for hook := range strings.SplitSeq(c.flags, ",") {
				point, rest, _ := strings.Cut(hook, " ")
				args = append(args, "--"+point, "./hook "+rest)
			}
			s.run(append(args, "./hook", "work", map[bool]string{true: "9", false: "0"}[c.code == 9])...).Exits(c.code).Says(c.says)
			assert.Equal(t, c.log, strings.Join(lines(s.Read("log")), " "))
		})
	}
}

func TestAStopInterruptsABeforeHookAndTheAfterHooksStillRun(t *testing.T) {
	s := local(t)
	run := s.start("--before-run", "touch began; sleep 600", "--after-run", "echo $RANKTOP_OUTCOME >outcome", "touch", "worked")
	s.AwaitFile("began")
	s.OK("stop")
	run.Wait().Exits(130)
	assert.Equal(t, "stopped\n", s.Read("outcome"))
	assert.NoFileExists(t, s.Path("worked"))
}

func TestAHooksServiceLastsForTheRunAndNoLonger(t *testing.T) {
	s := local(t)
	s.run("--max-restarts", "1", "--before-run", "sleep 600 & echo $! >service; echo it is up",
		"sh", "-c", "kill -0 $(cat service) && [ $RANKTOP_ATTEMPT = 2 ]").Exits(0).Says("before-run hook: it is up")
	s.AwaitClean()
}

func TestAnAfterHookOutlastsTheEndOfItsAttempt(t *testing.T) {
	t.Parallel()
	for _, code := range []int{0, 3} {
		t.Run(fmt.Sprint("exit ", code), func(t *testing.T) {
			s := local(t)
			s.Script("task", fmt.Sprintf("[ $RANK = 0 ] || { await began; exit %d; }", code))
			s.Script("upload", "touch began; await go; echo $RANK >>uploaded")
			run := s.start("-n", "2", "--after-worker", "./upload", "./task")
			s.Await("", func(run *snapshot.Run) bool { return len(run.Workers) == 2 && run.Workers[1].ExitCode != nil })
			s.Touch("go")
			run.Wait().Exits(code)
			assert.Equal(t, []string{"0", "1"}, sorted(s.Read("uploaded")))
		})
	}
}
