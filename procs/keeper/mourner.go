package keeper

import (
	"encoding/binary"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"ranktop/procs/wire"
)

// MournerCommand is the hidden command of the process that tells remote agents
// when their supervisor has died. To them a dead supervisor and a broken
// connection look alike, and only the first must end the workers.
const MournerCommand = "__mourner"

// Mourner is the supervisor's handle on that process.
type Mourner struct {
	conn    *net.UnixConn
	process *exec.Cmd
}

// StartMourner starts a mourner for this process.
func StartMourner() (*Mourner, error) {
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(pair[0])
		syscall.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "mourner"), os.NewFile(uintptr(pair[1]), "mourner")
	defer ours.Close()
	defer theirs.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, err
	}
	m := &Mourner{conn: conn.(*net.UnixConn), process: Again(MournerCommand)}
	m.process.Stdin = theirs
	return m, m.process.Start()
}

// Again returns a command that runs this program in a session of its own.
func Again(args ...string) *exec.Cmd {
	self, err := Self()
	return &exec.Cmd{Path: self, Err: err, Args: append([]string{os.Args[0]}, args...), SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
}

// Hold gives the mourner the input of a host's link, in place of an earlier one.
func (m *Mourner) Hold(host int, input *os.File) {
	if raw, err := input.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			// Without a mourner the hosts still have their lease.
			_, _, _ = m.conn.WriteMsgUnix(binary.LittleEndian.AppendUint32(nil, uint32(host)), syscall.UnixRights(int(fd)), nil)
		})
	}
}

// Close makes the mourner say its farewells now, and waits for it.
func (m *Mourner) Close() {
	m.conn.Close()
	_ = m.process.Wait()
}

// farewellPatience is how long a link that is backed up may take to accept the farewell.
const farewellPatience = time.Minute

// Mourn runs a mourner, whose standard input is the socket from its supervisor.
func Mourn([]string) error {
	// `pkill ranktop` must not take it before the supervisor.
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	conn, err := net.FileConn(os.Stdin)
	if err != nil {
		return err
	}
	inputs := map[uint32]*os.File{}
	for host, control := make([]byte, 4), make([]byte, syscall.CmsgSpace(4)); ; {
		n, size, _, _, err := conn.(*net.UnixConn).ReadMsgUnix(host, control)
		if err != nil || n == 0 {
			break
		}
		messages, _ := syscall.ParseSocketControlMessage(control[:size])
		for _, message := range messages {
			if fds, err := syscall.ParseUnixRights(&message); err == nil {
				index := binary.LittleEndian.Uint32(host)
				inputs[index].Close()
				inputs[index] = os.NewFile(uintptr(fds[0]), "link")
			}
		}
	}
	var saying sync.WaitGroup
	for _, input := range inputs {
		saying.Go(func() {
			_ = input.SetWriteDeadline(time.Now().Add(farewellPatience))
			wire.SayFarewell(input)
			input.Close()
		})
	}
	saying.Wait()
	return nil
}
