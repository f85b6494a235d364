package remote

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"ranktop/supervisor/snapshot"
	"ranktop/testdata/harness"
	"ranktop/testdata/lab"
)

// workFolders lists the working folders in a home.
func workFolders(home string) []string {
	folders, _ := filepath.Glob(filepath.Join(home, ".ranktop", "work", "*"))
	return folders
}

func (s *site) workFolders(host string) []string { return workFolders(s.lab.Path(host, "home")) }

func TestShippedFilesAreThereAndOnlyChangesTravel(t *testing.T) {
	s := newSite(t, 2)
	s.Script("job/train", `echo $(cat latest) $(wc -c <data) $(stat -c %a key)`)
	s.onHead("echo one >job/v; ln -s v job/latest; install -m600 /dev/null job/key; head -c 3000000 /dev/urandom >big")
	command := []string{"run", "-H", "lab1,lab2", "--file", "job#.", "--file", "big#data", "./train"}
	result := s.OK(command...).Says("shipped 4 files (2.9 MiB) to 2 hosts, sending 5.7 MiB")
	assert.Equal(t, []string{"[0] one 3000000 600", "[1] one 3000000 600"}, lines(result.Stdout))
	assert.Empty(t, s.Status("").Kept)
	assert.Empty(t, append(s.workFolders("lab1"), s.workFolders("lab2")...), "an untouched folder is removed")

	s.onHead("echo two >job/v")
	assert.Contains(t, s.OK(command...).Says("sending 8 B").Stdout, "[1] two 3000000 600")

	s.Run("run", "-H", "lab1", "--file", "absent", "true").Exits(125).Says("--file absent: there is no " + s.Path("absent"))
	assert.Equal(t, 2, s.lab.Logins("lab1"))
}

func TestWhatWorkersWriteOutlastsRestartsAndTheRun(t *testing.T) {
	s := newSite(t, 2)
	train := func(version string) {
		s.Script("train", `[ $RANK = 0 ] || echo `+version+` >>history; touch `+s.Path("began")+`$RANKTOP_ATTEMPT$RANK; await `+s.Path("end"))
	}
	train("one")
	term := s.terminal()
	term.enter("ranktop run -H lab1,lab2 --file train ./train; echo code $?")
	s.AwaitFile("began10", "began11")
	train("second")
	s.OK("restart")
	s.AwaitFile("began20", "began21")
	s.OK("stop")

	train("the third")
	s.Touch("end")
	term.await("stopped")
	require.NoError(t, term.Press("r"))
	s.Eventually(func() error {
		_ = term.Press("y") // it may ask first
		return errorUnless(s.Status("").Attempt == 3, "the run has not been started again")
	})
	s.OK("wait")
	term.await("succeeded")
	require.NoError(t, term.Press("q"))

	require.Len(t, s.workFolders("lab2"), 1)
	folder := s.workFolders("lab2")[0]
	term.await("workers left files in /root/.ranktop/work/" + filepath.Base(folder) + " on lab2: history")
	history, _ := os.ReadFile(filepath.Join(folder, "history"))
	assert.Equal(t, "one\nsecond\nthe third\n", string(history))
	assert.Empty(t, s.workFolders("lab1"))
}

func TestShippingToASharedHome(t *testing.T) {
	s := newSite(t, 3)
	home := s.lab.AddUser(lab.User{Name: "ada"})
	s.onHead("mkdir data; for i in $(seq 50); do seq $i 9999 >data/$i; done")
	sum := s.onHead("cat data/* | cksum")
	command := []string{"run", "-H", "ada@lab[1-3]", "--file", "data", "sh", "-c"}
	assert.Equal(t, lines("[0] "+sum+"[1] "+sum+"[2] "+sum), lines(s.OK(append(command, "cat data/* | cksum")...).Stdout))
	assert.Empty(t, workFolders(home))
	s.OK(append(command, "[ $RANK != 2 ] || touch data/model")...).Says("sending 0 B", ": data/model")
	assert.FileExists(t, workFolders(home)[0]+"/data/model")
}

func TestShippingWithoutAHomeOrIntoANamedFolder(t *testing.T) {
	s := newSite(t, 1)
	s.Write("data", "one\n")
	require.NoError(t, os.Chmod(s.lab.AddUser(lab.User{Name: "ada"}), 0o555))
	result := s.OK("run", "-H", "ada@lab1", "--file", "data", "sh", "-c", "cat data; stat -c %a .; pwd").Says("the home folder cannot be written")
	assert.Contains(t, result.Stdout, "[0] one\n[0] 700\n[0] /tmp/ranktop-files-")

	s.OK("run", "-H", "lab1", "--file", "data", "--workdir", "/tmp/new/job", "cat", "data").Says("stay in /tmp/new/job on lab1")
	assert.FileExists(t, s.lab.Path("lab1", "tmp", "new/job/data"))
}

func TestAFullDiskIsNamedBeforeAnyRankStarts(t *testing.T) {
	s := newSite(t, 1)
	s.atLogin("lab1", "mkdir -p .ranktop; mountpoint -q .ranktop || mount -t tmpfs -o size=1m small .ranktop")
	s.onHead("head -c 2000000 /dev/urandom >big")
	result := s.Run("run", "-H", "lab1", "--file", "big", "pwd").Exits(125).Says("host lab1: cannot ship the files", "no space left", "free some space")
	assert.Empty(t, result.Stdout)
	assert.Equal(t, "[0] 1\n", s.OK("run", "-H", "lab1", "--file", s.Write("small", "1"), "cat", "small").Stdout, "the partial upload is gone")
}

func TestShippingShowsItsProgressAndOutlastsAReset(t *testing.T) {
	s := newSite(t, 1)
	s.OK("run", "-H", "lab1", "true")
	s.onHead("head -c 8000000 /dev/urandom >big")
	s.lab.Firewall("lab1", "limit rate over 200 kbytes/second drop")
	run := s.Start("run", "--name", "slow", "-H", "lab1", "--file", "big", "cksum", "big")
	s.Await("slow", func(run *snapshot.Run) bool {
		return len(run.Hosts) > 0 && strings.Contains(run.Hosts[0].Detail, "% of 7.6 MiB")
	})
	s.lab.Reset("lab1")
	s.lab.Firewall("lab1")
	assert.Equal(t, "[0] "+s.onHead("cksum big"), run.Wait().Exits(0).Stdout)
	assert.Empty(t, s.Status("slow").Hosts[0].Detail)
}

func TestCleanClosesTheFoldersOfALostRun(t *testing.T) {
	s := newSite(t, 2)
	s.Script("train", `[ $RANK = 0 ] || touch model; touch `+s.Path("began")+`$RANK; exec sleep 600`)
	run := s.Start("run", "-H", "lab1,lab2", "--file", "train", "./train")
	s.AwaitFile("began0", "began1")
	s.AwaitRunning("")
	run.Signal(syscall.SIGKILL)
	run.Wait()
	s.OK("clean").Says("on lab2: model")
	assert.Empty(t, s.workFolders("lab1"))
	assert.Len(t, s.workFolders("lab2"), 1)
	s.awaitClean()
}

func TestALocalRunHasAWorkingFolderToo(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Env = []string{"HOME=" + h.Dir}
	h.OK("run", "--file", h.Write("data", "one"), "cp", "data", "model").Says("workers left files in " + h.Path(".ranktop/work"))
	assert.FileExists(t, workFolders(h.Dir)[0]+"/model")
	assert.NoFileExists(t, h.Path("model"))
}
