package remote

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"ranktop/testdata/harness"
	"ranktop/testdata/need"
)

func TestDoctorPassesHealthyHostsAndRunsNothing(t *testing.T) {
	s := newSite(t, 2)
	s.Env = append(s.Env, "PYTHON_EXEC="+need.Python(t, "xgb17"))
	s.Write("train.py", "open('started', 'w')\n")
	table := s.OK("doctor", "-H", "lab1,lab2", "train.py").Stdout
	assert.Regexp(t, `HOST +LOGIN +PROGRAM +FOLDER +DISK +SHM +CLOCK +GPUS +REACHES\n`, table)
	assert.Regexp(t, `lab2 +ok +python 3\.[\d.]+, xgboost 1\.7[\d.]+; train.py sha256:\w{8} +ok .*B .*B +ok +none +all\n`, table)

	s.OK("doctor", "-H", "lab1,lab2", s.Script("solver", "touch started"))
	s.OK("doctor", "-H", "lab1,lab2", "--file", "solver#shipped", "./shipped")
	assert.NoFileExists(t, s.Path("started"))
	assert.Equal(t, "[]\n", s.OK("ls", "--json").Stdout)
	s.awaitClean()
}

func TestDoctorNamesEachFault(t *testing.T) {
	s := newSite(t, 4)
	s.lab.Exec("lab1", "mkdir /tmp/job; echo one >/tmp/job/solver; chmod +x /tmp/job/solver")
	s.lab.Exec("lab2", "mkdir /tmp/job")
	s.atLogin("lab2", "mount -t tmpfs -o size=64m small /dev/shm")
	s.onHead("cp '" + need.Testdata("bin", "nvidia-smi") + "' .")
	s.install("lab1", "nvidia-smi", fmt.Sprintf(`STUB_GPUS=2 STUB_GPU_HOLDERS=%s exec %s "$@"`, s.Write("holders", fmt.Sprintf("1 %d 4096\n", os.Getpid())), s.Path("nvidia-smi")))
	s.lab.Firewall("lab1", "ip saddr 10.77.0.3 tcp dport 5000 reject with tcp reset")

	// With one port for all, a host could take its own listener for another's.
	report := s.Run("doctor", "-H", "lab[1-3],lab4 port=9", "--workdir", "/tmp/job", "--tracker-port", "5000", "./solver").Exits(1).Stdout
	for _, want := range []string{
		`lab1 +ok +solver sha256.* WARN 1 of 2 free +all\n`, `lab2 +ok +FAIL solver +ok .* WARN 64 MiB .* all\n`,
		`lab3 +ok +FAIL solver +FAIL .* FAIL not lab1\n`, `lab4 +FAIL +-`,
		fmt.Sprintf(`WARN lab1: GPU 1 is held by pid %d of root \(4.0 GiB\); choose others`, os.Getpid()),
		`FAIL lab2, lab3: ./solver: no such file; put it there`, `FAIL lab3: cannot enter the working folder /tmp/job .*--workdir`,
		`FAIL lab3: cannot reach lab1 at 10.77.0.1:5000 \(connection refused\); let`, `FAIL lab4: nothing listens on its SSH port`,
	} {
		assert.Regexp(t, want, report)
	}
	s.awaitClean()
}

func TestAnInterruptedDoctorLeavesNothing(t *testing.T) {
	s := newSite(t, 2)
	s.lab.Cut("lab2")
	doctor := s.Start("doctor", "-H", "lab1,lab2")
	s.Eventually(func() error { return errorUnless(len(s.PIDs("__agent")) > 0, "no agent has started") })
	doctor.Signal(syscall.SIGINT)
	doctor.Wait().Exits(130)
	s.awaitClean()
}

func TestDoctorChecksThisMachineAlone(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	assert.Regexp(t, `\n\S+ +local `, h.OK("doctor").Stdout)
	assert.Contains(t, h.Run("doctor", "no-such-program").Exits(1).Stdout, "no-such-program: command not found")
}
