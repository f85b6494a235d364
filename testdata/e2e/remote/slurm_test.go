package remote

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/testdata/harness"
	"ranktop/testdata/lab"
	"ranktop/testdata/need"
)

func TestAnAllocationGivesHostsAndSlots(t *testing.T) {
	s := newSite(t, 2)
	slurm := s.lab.StartSlurm()
	s.Wrap = func(name string, args ...string) *exec.Cmd {
		return slurm.Salloc("-N2 -n3", append([]string{name}, args...)...)
	}
	result := s.OK("run", "sh", "-c", "echo $(hostname) $SLURM_JOB_ID")
	assert.Equal(t, []string{"[0] lab1 1", "[1] lab1 1", "[2] lab2 1"}, lines(result.Stdout))
	modelOf(t, s.OK(quickDemo()...))
	assert.Contains(t, s.OK("doctor", "true").Stdout, "no check has failed on 2 hosts")
	assert.Zero(t, s.lab.Logins("lab1")+s.lab.Logins("lab2"))
	s.awaitClean()
}

// signalled notes each signal, and takes a while over SIGTERM, as if to save a checkpoint.
const signalled = `
import os, signal, sys, time
path = "%s.%s" % (sys.argv[1], os.environ["RANK"])
noted = os.open(path + ".part", os.O_WRONLY | os.O_CREAT)
wanted = {signal.SIGUSR1, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
os.rename(path + ".part", path)
got = signal.sigwaitinfo(wanted)
while got:
    os.write(noted, b"%s " % signal.Signals(got.si_signo).name.encode())
    got = signal.sigtimedwait(wanted, 2)
os.write(noted, b"saved")
`

// batch is a job of two such workers.
type batch struct {
	*site
	slurm            *lab.Slurm
	name, id, output string
}

func (s *site) submit(slurm *lab.Slurm, name, request, prefix string) *batch {
	b := &batch{site: s, slurm: slurm, name: name}
	b.id, b.output = slurm.Sbatch("-N2 --time=10 "+request, fmt.Sprintf("cd %s; export RANKTOP_HOME=%s GORACE='%s'; %s %s run --name %s %s signalled.py %[6]s",
		s.Dir, s.Home, s.variable("GORACE"), prefix, s.Binary, name, need.Python(s.t, "xgb17")))
	return b
}

func (b *batch) awaitWorkers() { b.AwaitFile(b.name+".0", b.name+".1") }

// ends requires that what each worker has noted matches signals.
func (b *batch) ends(signals, outcome string) {
	b.t.Helper()
	b.Eventually(func() error {
		return errorUnless(b.slurm.Do("squeue", "--noheader", "--jobs="+b.id) == "", "job "+b.name+" runs on")
	})
	output, err := os.ReadFile(b.output)
	require.NoError(b.t, err)
	for _, rank := range []string{".0", ".1"} {
		assert.Regexp(b.t, "^"+signals+" saved$", b.Read(b.name+rank), "%s\n%s", b.name, output)
	}
	assert.NotContains(b.t, string(output), "could not confirm")
	assert.Contains(b.t, string(output), "run "+b.name+" "+outcome)
}

// Slurm looks at time limits every 30 s, so all jobs wait for one such look together.
func TestSlurmsSignalsReachEachWorkerOnce(t *testing.T) {
	s := newSite(t, 2)
	s.Binary = harness.ReleaseBinary(t)
	slurm := s.lab.StartSlurm()
	s.Write("signalled.py", signalled)
	warned := s.submit(slurm, "warned", "--signal=USR1@300", "")
	shellWarned := s.submit(slurm, "shell-warned", "--signal=B:USR1@300", "exec")
	shellTerminated := s.submit(slurm, "shell-terminated", "--signal=B:TERM@300", "exec")
	late := s.submit(slurm, "late", "", "exec")
	cancelled := s.submit(slurm, "cancelled", "", "exec")
	cancelledUnderShell := s.submit(slurm, "under-shell", "", "")
	for _, b := range []*batch{warned, shellWarned, shellTerminated, late, cancelled, cancelledUnderShell} {
		b.awaitWorkers()
	}
	for _, b := range []*batch{warned, shellWarned, shellTerminated} {
		slurm.Do("scontrol", "update", "job", b.id, "TimeLimit=5")
	}
	slurm.Do("scontrol", "update", "job", late.id, "EndTime=now+2")
	slurm.Do("scancel", cancelled.id, cancelledUnderShell.id)

	cancelled.ends("SIGTERM", "stopped")
	cancelledUnderShell.ends("SIGTERM", "stopped")
	late.ends("SIGTERM( SIGTERM)?", "stopped") // at the limit, Slurm itself sends two
	shellTerminated.ends("SIGTERM", "stopped")
	warned.ends("SIGUSR1", "succeeded")
	shellWarned.ends("SIGUSR1", "succeeded")
	assert.Contains(t, slurm.Do("scontrol", "show", "job", late.id), "JobState=TIMEOUT")
	s.awaitClean()
}
