package remote

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
	"ranktop/testdata/harness"
	"ranktop/testdata/need"
)

// hostTimeout is short, but above any pause of a busy machine.
const hostTimeout = "--host-timeout=8s"

// sshWord is the last argument of ranktop's ssh clients.
const sshWord = "exec sh"

func (s *site) suspend(pids ...int) (resume func()) {
	s.Kill(syscall.SIGSTOP, pids...)
	return func() {
		for _, pid := range pids {
			if slices.Contains(s.PIDs(sshWord), pid) || slices.Contains(s.PIDs("run"), pid) { // an ssh may have been replaced
				_ = syscall.Kill(pid, syscall.SIGCONT)
			}
		}
	}
}

func TestABrokenLinkCostsNoLine(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*site) (repair func()){
		"cut": func(s *site) func() {
			s.lab.Cut("lab2")
			s.awaitHost("lab2", snapshot.HostSilent)
			return func() { s.lab.Heal("lab2") }
		},
		"reset": func(s *site) func() {
			s.lab.Reset("lab2")
			return func() {}
		},
		"reset, and sshd is away": func(s *site) func() {
			s.lab.Firewall("lab2", "tcp dport 22 reject with tcp reset")
			s.awaitHost("lab2", snapshot.HostSilent)
			return func() { s.lab.Firewall("lab2") }
		},
		"ssh is suspended": func(s *site) func() {
			resume := s.suspend(s.PIDs(sshWord)...)
			s.Await("", func(run *snapshot.Run) bool { return strings.Contains(harness.Story(run), "host lab2 is silent") })
			return resume
		},
		"the laptop sleeps, and wakes on another network": func(s *site) func() {
			wake := s.suspend(append(s.PIDs(sshWord), s.Status("").PID)...)
			s.onHead("ip addr del 10.77.0.254/24 dev br0; ip addr add 10.77.0.253/24 dev br0")
			s.Touch("flood")
			s.AwaitFile("flooded0", "flooded1")
			return wake
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, 2)
			// More than fits in the link's buffers, so the worker would wait if the agent did.
			const before, during = 1000, 300_000
			s.Script("count", fmt.Sprintf("seq %d; await flood; seq %d %d; touch flooded$RANK; await end; echo last", before, before+1, during))
			run := s.Start("run", "-H", "lab1,lab2", "./count")
			first := s.AwaitRunning("")
			repair := fault(s)
			s.Touch("flood")
			s.AwaitFile("flooded0", "flooded1")
			repair()
			s.Touch("end")
			run.Wait().Exits(0)

			assert.Equal(t, first.Workers[1].PID, s.Status("").Workers[1].PID)
			var want strings.Builder
			for i := range during {
				fmt.Fprintln(&want, i+1)
			}
			for _, rank := range []string{"0", "1"} {
				assert.True(t, want.String()+"last\n" == s.OK("logs", "--rank", rank).Stdout, "the log of rank %s", rank)
			}
			s.awaitClean()
		})
	}
}

func TestAWorkerThatIsBackBeforeItsAgentMayJoin(t *testing.T) {
	s := newSite(t, 3)
	s.Script("gated", `await go; exec "$@"`)
	run := s.Start(s.withOwnScript([]string{"run", "-H", "lab[1-3]", "--tracker-port", "5000", "./gated", need.Python(t, "xgb17"), need.Testdata("jobs", "real", "xgb_worker.py")})...)
	s.AwaitRunning("")
	// The agent is held up until the lead has dropped it, as after a long cut.
	agents := slices.DeleteFunc(s.PIDs("__agent"), func(pid int) bool { return !slices.Contains(s.lab.Pids("lab2"), pid) })
	s.Kill(syscall.SIGSTOP, agents...)
	fromLab2 := func(wanted bool) {
		s.Eventually(func() error {
			connections := s.lab.Exec("lab1", "ss -Htn state established sport 5000 dst 10.77.0.2")
			return errorUnless((connections != "") == wanted, "connections: "+connections)
		})
	}
	fromLab2(false)
	s.Touch("go")
	fromLab2(true)
	s.Kill(syscall.SIGCONT, agents...)
	result := run.Wait().Exits(0)
	modelOf(t, result)
	assert.NotContains(t, result.Stderr, "tracker:")
}

// family is a worker with a child, and a grandchild in a session of its own.
const family = `sleep 600 & (setsid sleep 600 &); touch ready$RANK; await end`

func (s *site) startFamilies(flags ...string) *harness.Process {
	s.t.Helper()
	run := s.Start(append(append([]string{"run", "-H", "lab1:2,lab2:2"}, flags...), s.Script("family", family))...)
	s.AwaitFile("ready0", "ready1", "ready2", "ready3")
	s.AwaitRunning("")
	return run
}

func TestNothingSurvivesARun(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		signal syscall.Signal
		code   int
	}{"workers exit 0": {0, 0}, "Ctrl-C": {syscall.SIGINT, 130}, "SIGTERM": {syscall.SIGTERM, 143}} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, 2)
			if run := s.startFamilies(); c.signal == 0 {
				s.Touch("end")
				run.Wait().Exits(0)
			} else {
				run.Signal(c.signal)
				run.Wait().Exits(c.code)
			}
			s.requireNoWorkers("lab1", "lab2")
			s.awaitClean()
		})
	}
}

func TestWorkersEndWithTheirSupervisor(t *testing.T) {
	s := newSite(t, 2)
	run := s.startFamilies()
	s.lab.Reset("lab2") // the link that counts is the latest
	s.Eventually(func() error {
		return errorUnless(s.lab.Logins("lab2") > 1 && len(s.PIDs(sshWord)) == 2, "no new login")
	})
	s.OK("describe", "--rank", "3")
	run.Signal(syscall.SIGKILL)
	s.awaitClean() // long before the 12 hours of --host-timeout
	assert.Equal(t, snapshot.RunLost, s.Status("").State)
}

func TestAStopDuringTheGreetingLeavesNoAgent(t *testing.T) {
	s := newSite(t, 1)
	s.install("lab1", "nvidia-smi", "touch "+s.Path("greeting")+"; await "+s.Path("end"))
	run := s.Start("run", "-H", "lab1", "sleep", "600")
	s.AwaitFile("greeting")
	run.Signal(syscall.SIGINT)
	run.Wait().Exits(130)
	s.Touch("end")
	s.awaitClean()
}

func TestBothEndsGiveUpOnACutLink(t *testing.T) {
	s := newSite(t, 2)
	run := s.startFamilies(hostTimeout)
	s.lab.Cut("lab2")
	run.Wait().Exits(125).Says("host lab2 is silent", "host lab2 is lost", "it ran ranks 2-3")
	s.awaitClean()
}

func TestCleanFinishesWhatAStopCouldNot(t *testing.T) {
	s := newSite(t, 2)
	run := s.startFamilies()
	pid := s.Status("").Workers[2].PID
	s.lab.Cut("lab2")
	s.Run("stop").Exits(125).Says("host lab2 could not confirm")
	run.Wait().Exits(130).Says("host lab2 could not confirm", fmt.Sprint(pid), "`ranktop clean`")
	s.requireNoWorkers("lab1")
	require.Contains(t, s.lab.Guests("lab2"), "sleep")

	s.lab.Firewall("lab2", "tcp dport 22 reject with tcp reset")
	s.lab.Heal("lab2")
	s.Run("clean").Exits(125).Says("is not clean yet", "lab2")
	s.lab.Firewall("lab2")
	s.OK("clean").Says("host lab2 is clean")
	s.requireNoWorkers("lab2")
	s.OK("clean").Says("nothing is left")
	s.awaitClean()
}

func TestALostHostsRanksMoveToASpareOnceTheyHaveEnded(t *testing.T) {
	s := newSite(t, 3)
	// The lock is held until a worker has ended, and these ignore SIGTERM.
	s.Script("worker", `[ $(hostname) != lab1 ] || trap '' TERM; exec 9>lock$RANK; flock -n 9 || exit 9; touch ready$RANK; await end`)
	run := s.Start("run", "-H", "lab[1-3]", "-n", "2", "--max-restarts", "1", hostTimeout, "./worker")
	s.AwaitFile("ready0", "ready1")
	s.awaitHost("lab3", snapshot.HostUp)
	s.lab.Cut("lab1")
	second := s.awaitAttempt(2)
	assert.Equal(t, []string{"lab3", "lab2"}, placement(second))
	assert.Equal(t, snapshot.HostBlacklisted, hostOf(second, "lab1").State)
	assert.Contains(t, second.Tracker.Address, "10.77.0.3:")
	s.Touch("end")
	run.Wait().Exits(0)
	s.awaitClean()
}

func TestAHostThatRebootsIsNoticedAtOnce(t *testing.T) {
	s := newSite(t, 2)
	run := s.startFamilies()
	s.lab.Crash("lab2")
	s.lab.Heal("lab2")
	run.Wait().Exits(125).Says("host lab2 is lost")
	s.awaitClean()
}

func TestAHostWhoseWorkersKeepFailingToStartIsBlacklisted(t *testing.T) {
	s := newSite(t, 3)
	s.Script("worker", `[ $(hostname) != lab2 ] || { echo no driver >&2; exit 1; }; await end`)
	run := s.Start("run", "-H", "lab[1-3]", "-n", "2", "--max-restarts", "5", "./worker")
	assert.Equal(t, []string{"lab1", "lab3"}, placement(s.awaitAttempt(3)))
	s.Touch("end")
	run.Wait().Exits(0).Says("host lab2 is blacklisted: its workers have failed to start 2 times")
}

func TestAnElasticRunShrinksAndGrows(t *testing.T) {
	s := newSite(t, 3)
	s.lab.Crash("lab3")
	s.Script("worker", `echo attempt $RANKTOP_ATTEMPT of size $WORLD_SIZE; await end`)
	run := s.Start("run", "-H", "lab[1-3]", "-n", "2:3", hostTimeout, "./worker")
	assert.Equal(t, []string{"lab1", "lab2"}, placement(s.awaitAttempt(1)), "it starts once two are possible")
	s.lab.Heal("lab3")
	s.awaitHost("lab3", snapshot.HostUp)
	s.OK("restart")
	assert.Equal(t, s.lab.Hosts, placement(s.awaitAttempt(2)))

	s.lab.Crash("lab1")
	assert.Equal(t, []string{"lab2", "lab3"}, placement(s.awaitAttempt(3)))
	s.lab.Heal("lab1")
	assert.Equal(t, 3, s.awaitHost("lab1", snapshot.HostUp).Attempt, "a return interrupts nothing")
	s.OK("restart")
	assert.Equal(t, s.lab.Hosts, placement(s.awaitAttempt(4)))
	s.Touch("end")
	result := run.Wait().Exits(0).Says("going on with 2 of up to 3 workers", "host lab1 is back")
	assert.Contains(t, result.Stdout, "[2] attempt 4 of size 3\n")
	s.awaitClean()
}
