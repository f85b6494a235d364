package ssh

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
)

const (
	// askpassVariable holds the socket on which a login takes ssh's questions.
	askpassVariable  = "RANKTOP_ASKPASS"
	maxQuestionBytes = 64 << 10
)

// A question is what ssh gives to its SSH_ASKPASS program.
type question struct {
	Text string
	// Hint is "confirm" for a yes or no, and "none" for a notice that takes no answer.
	Hint string
}

// AskpassMain must be called first in main, with the program's arguments. It
// handles the two cases in which a Dialer has this program started: by ssh, to
// ask the user, and on a host, to prove that an upload is whole and runs there.
func AskpassMain(args []string) (code int, handled bool) {
	var err error
	switch socket := os.Getenv(askpassVariable); {
	case os.Getenv(verifyVariable) != "":
		err = printOwnDigest()
	case socket != "" && len(args) > 0:
		err = relay(socket, question{Text: args[len(args)-1], Hint: os.Getenv("SSH_ASKPASS_PROMPT")})
	default:
		return 0, false
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "ranktop:", err)
		return 1, true
	}
	return 0, true
}

// relay passes a question to the login, and its answer to ssh.
func relay(socket string, q question) error {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := json.NewEncoder(conn).Encode(q); err != nil {
		return err
	}
	var answer string
	if err := json.NewDecoder(conn).Decode(&answer); err != nil {
		return fmt.Errorf("no answer: %w", err)
	}
	_, err = fmt.Println(answer)
	return err
}

// An askpassSocket lies in a folder that only this user can enter.
type askpassSocket struct {
	net.Listener
	folder string
}

func listenForAskpass() (socket askpassSocket, err error) {
	// A batch system's TMPDIR can be longer than a socket's path may be.
	for _, parent := range []string{os.TempDir(), "/tmp"} {
		if socket.folder, err = os.MkdirTemp(parent, "ranktop-ask-"); err != nil {
			continue
		}
		if socket.Listener, err = net.Listen("unix", filepath.Join(socket.folder, "s")); err == nil {
			break
		}
		os.Remove(socket.folder)
	}
	return socket, err
}

func (s askpassSocket) close() {
	s.Close()
	os.Remove(s.folder)
}

// environment sends ssh's questions to the socket.
func (s askpassSocket) environment(program string) []string {
	env := []string{"SSH_ASKPASS=" + program, "SSH_ASKPASS_REQUIRE=force", askpassVariable + "=" + s.Addr().String()}
	if os.Getenv("DISPLAY") == "" {
		env = append(env, "DISPLAY="+placeholderDisplay)
	}
	return env
}

// placeholderDisplay is for OpenSSH before 8.4, which uses SSH_ASKPASS only if DISPLAY is set.
const placeholderDisplay = "ranktop"

// hasOwnAskpass reports whether the user has told ssh to take answers from another program.
func hasOwnAskpass() bool {
	require := strings.ToLower(os.Getenv("SSH_ASKPASS_REQUIRE"))
	return os.Getenv("SSH_ASKPASS") != "" && (require == "force" || require == "prefer")
}

// serve answers questions one by one until the socket closes. When answer
// fails, ssh is left waiting until then: it would try an empty password otherwise.
func (s askpassSocket) serve(answer func(question) (string, error)) {
	for {
		conn, err := s.Accept()
		if err != nil {
			return
		}
		var q question
		if json.NewDecoder(io.LimitReader(conn, maxQuestionBytes)).Decode(&q) == nil {
			text, err := answer(q)
			if err != nil {
				defer conn.Close()
				continue
			}
			_ = json.NewEncoder(conn).Encode(text) // ssh may have gone, which the login notices
		}
		conn.Close()
	}
}
