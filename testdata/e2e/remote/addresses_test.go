package remote

import (
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
	"ranktop/testdata/harness"
	"ranktop/testdata/lab"
	"ranktop/testdata/need"
)

const sayAddresses = `echo $MASTER_ADDR {host} $GLOO_SOCKET_IFNAME`

func TestABridgeThatEveryHostHasIsPassedOver(t *testing.T) {
	s := newSite(t, 3)
	for _, host := range s.lab.Hosts {
		s.lab.Exec(host, "ip link add docker0 type bridge; ip addr add 172.17.0.1/16 dev docker0; ip link set docker0 up")
		s.atLogin(host, "SSH_CONNECTION='172.17.0.9 1 172.17.0.1 22'")
	}
	s.lab.Exec("lab1", "ip link add br-1 type bridge; ip addr add 172.18.0.1/16 dev br-1; ip link set br-1 up")
	s.lab.Exec("lab2", "ip link set eth0 down; ip link set eth0 name ens5; ip link set ens5 up")

	result := s.OK("run", "-H", "lab[1-3]", "sh", "-c", sayAddresses).Says("10.77.0.1 (the address of lab1 that the other hosts could dial)")
	assert.Equal(t, []string{"[0] 10.77.0.1 10.77.0.1 eth0", "[1] 10.77.0.1 10.77.0.2 ens5", "[2] 10.77.0.1 10.77.0.3 eth0"}, lines(result.Stdout))
	modelOf(t, s.OK(quickDemo("-H", "lab[1-3]")...))
}

func TestTheAddressThatHostsCanDialWins(t *testing.T) {
	s := newSite(t, 2)
	for i, host := range s.lab.Hosts {
		s.lab.Exec(host, fmt.Sprintf("ip addr add 10.88.0.%d/24 dev eth0", i+1))
	}
	addresses := func(hosts string) []string {
		return lines(s.OK("run", "-H", hosts, "sh", "-c", "echo $MASTER_ADDR {host}").Stdout)
	}
	second := []string{"[0] 10.88.0.1 10.88.0.1", "[1] 10.88.0.1 10.88.0.2"}
	assert.Equal(t, []string{"[0] 10.77.0.1 10.77.0.1", "[1] 10.77.0.1 10.77.0.2"}, addresses("10.77.0.1,10.77.0.2"))
	assert.Equal(t, "as written in the host list", s.Status("").Hosts[1].AddressReason)
	assert.Equal(t, second, addresses("lab1 address=10.88.0.1,lab2 address=10.88.0.2"))

	s.lab.Firewall("lab1", "ip daddr 10.77.0.1 tcp dport != 22 drop")
	assert.Equal(t, second, addresses("lab1,lab2"))
}

func TestHostsWithIPv6Alone(t *testing.T) {
	s := newSite(t, 3)
	s.onHead("ip addr add fd77::fe/64 dev br0 nodad")
	for i, host := range s.lab.Hosts {
		s.lab.Exec(host, fmt.Sprintf("ip -4 addr flush dev eth0; ip addr add fd77::%d/64 dev eth0 nodad", i+1))
		s.lab.ConfigureSSH("Host "+host, fmt.Sprintf("HostName fd77::%d", i+1), "HostKeyAlias "+host)
	}
	assert.Contains(t, s.OK("run", "-H", "lab1,lab2", "sh", "-c", "echo $MASTER_ADDR $RANKTOP_PEERS").Stdout, "[1] fd77::1 [fd77::1]:")
	modelOf(t, s.OK(quickDemo("-H", "lab[1-3]")...))
	modelOf(t, s.OK(s.withOwnScript([]string{"run", "-H", "lab[1-3]", "--env", "STEPS=2", need.Python(t, "ml"), need.Testdata("jobs", "real", "torch_ddp_worker.py")})...))
}

func TestTheHeadWorksBesideOtherHostsWithoutResolvingItsName(t *testing.T) {
	s := newSite(t, 2)
	modelOf(t, s.OK(quickDemo("-H", "localhost,lab1,lab2")...))
	modelOf(t, s.OK(quickDemo("-H", "lab1,lab2,localhost")...))
	s.Launch(s.Program("sh", "-ec", "hostname nameless; exec ranktop "+strings.Join(quickDemo(), " "))).Wait().Exits(0)
}

func TestAFirewallIsNamedAndAPortRangeGetsThrough(t *testing.T) {
	s := newSite(t, 2)
	s.lab.Firewall("lab1", "tcp dport != { 22, 5000-5010 } reject with tcp reset")
	result := s.Run("run", "-H", "lab1,lab2", "touch", "started").Exits(125).Says("--tracker-port")
	assert.Regexp(t, `host lab2: it cannot reach lab1 at 10\.77\.0\.1:\d+ \(connection refused\);`, result.Stderr)
	assert.NoFileExists(t, s.Path("started"))
	assert.Contains(t, s.OK("run", "-H", "lab1,lab2", "--tracker-port", "5000-5010", "sh", "-c", "echo $MASTER_PORT").Stdout, "[1] 5000\n")
}

// The strangers are workers of the same job, as when a colleague copies its variables by mistake.
func TestOnlyTheRunsOwnUserAndHostsMayJoin(t *testing.T) {
	s := newSite(t, 3)
	s.lab.AddUser(lab.User{Name: "ada"})
	s.lab.AddUser(lab.User{Name: "bob"})
	python := need.Python(t, "xgb17")
	command := s.withOwnScript([]string{"run", "-H", "ada@lab1:2,ada@lab2", s.Script("gated", `await go; exec "$@"`), python, need.Testdata("jobs", "real", "xgb_worker.py")})
	run := s.Start(command...)
	running := s.AwaitRunning("")
	address, port, err := net.SplitHostPort(running.Tracker.Address)
	require.NoError(t, err)

	for _, stranger := range []struct{ user, host, reason string }{
		{"bob", "lab1", "another user"}, {"bob", "lab2", "another user"}, {"ada", "lab3", "does not come from a host of this run"},
	} {
		s.Launch(s.Program("ssh", stranger.user+"@"+stranger.host, "env", "DMLC_TRACKER_URI="+address, "DMLC_TRACKER_PORT="+port,
			"DMLC_TASK_ID=0", "DMLC_WORKER_CONNECT_RETRY=1", python, s.Path("worker.py"))).Wait()
		refusal := regexp.MustCompile(regexp.QuoteMeta(s.lab.Address(stranger.host).String()) + ":.*" + stranger.reason)
		refused := s.Await("", func(run *snapshot.Run) bool { return refusal.MatchString(harness.Story(run)) })
		assert.Zero(t, refused.Tracker.Joined)
	}
	stop := s.Launch(s.Program("ssh", "bob@lab1", "env", "RANKTOP_HOME="+s.Home, s.Binary, "stop", running.Name)).Wait()
	assert.NotZero(t, stop.Code, stop)

	s.Touch("go")
	modelOf(t, run.Wait().Exits(0))
}

func TestAnotherUserCannotTakeAnAgentsSocket(t *testing.T) {
	s := newSite(t, 1)
	s.lab.AddUser(lab.User{Name: "bob"})
	s.Script("work", "await end$RANKTOP_ATTEMPT; echo done")
	first := s.Start("run", "-H", "lab1", "./work")
	agent, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", s.AwaitRunning("").Hosts[0].AgentPID))
	require.NoError(t, err)
	s.Touch("end1")
	first.Wait().Exits(0)
	s.awaitClean()

	squatter := s.Launch(s.Program("ssh", "bob@lab1", "/usr/bin/python3", s.Write("squat.py", `
import os, socket, sys, time
taken = socket.socket(socket.AF_UNIX)
taken.bind("\0ranktop-" + sys.argv[1])
taken.listen()
print("taken", flush=True)
while not os.path.exists(sys.argv[2]):
    time.sleep(0.05)
`), strings.Split(string(agent), "\x00")[2], s.Path("leave")))
	squatter.AwaitOutput("taken")
	s.OK("restart")
	s.awaitAttempt(2)
	s.lab.Reset("lab1")
	s.Touch("end2")
	s.OK("wait")
	assert.Equal(t, "done\n", s.OK("logs", "--rank", "0", "--attempt", "2").Stdout)
	s.Touch("leave")
	squatter.Wait()
	s.awaitClean()
}
