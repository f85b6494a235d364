// Package pmi serves PMI-1 in port mode, through which MPICH programs start.
package pmi

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"

	"ranktop/tracker/roster"
)

// Head is how every connection begins.
const Head = "cmd="

const (
	maxKey      = 64
	maxValue    = 1024
	maxLine     = 4 << 10
	keysPerRank = 1024 // MPICH puts a handful
	mappingKey  = "PMI_process_mapping"
)

// Server holds a job's key-value space and barrier.
type Server struct {
	*roster.Roster
	mapping func() string
	// name must differ from job to job: MPICH 5 names its shared memory after it.
	name string

	mu     sync.Mutex
	values map[string]string
}

// New returns a server for job.
func New(job roster.Job) *Server {
	return &Server{
		Roster:  roster.New(roster.PMI, job),
		mapping: sync.OnceValue(func() string { return processMapping(job.Addresses) }),
		name:    "ranktop_" + rand.Text(),
		values:  map[string]string{},
	}
}

// Serve answers a connection from which Head has been read, until it ends. It
// returns an error if the client broke the protocol.
func (s *Server) Serve(ctx context.Context, socket net.Conn) error {
	c := &roster.Conn{Socket: socket, In: bufio.NewReaderSize(io.MultiReader(strings.NewReader(Head), socket), maxLine)}
	hello, err := readMessage(c.In)
	if err != nil {
		return err
	}
	if hello["cmd"] != "initack" {
		return fmt.Errorf("began with %.40q instead of initack", hello["cmd"])
	}
	c.Greeted()
	s.Join(ctx, c, roster.Claim{Rank: roster.NoRank, TaskID: hello["pmiid"]}, func(_ context.Context, seat *roster.Seat) bool {
		if err := roster.UnlessHangUp(s.converse(c, seat)); err != nil {
			s.Tell(roster.Failed, seat.Rank, fmt.Sprintf("sent a PMI request that cannot be served: %v", err), 0)
		}
		return false
	})
	return nil
}

func (s *Server) converse(c *roster.Conn, seat *roster.Seat) error {
	reply := fmt.Sprintf("cmd=initack\ncmd=set size=%d\ncmd=set rank=%d\ncmd=set debug=0\n", s.Size(), seat.Rank)
	for {
		if _, err := io.WriteString(c.Socket, reply); err != nil {
			return err
		}
		request, err := readMessage(c.In)
		if err != nil {
			return err
		}
		switch request["cmd"] {
		case "barrier_in":
			if _, ok := seat.Meet(c, "a PMI barrier", 0); !ok {
				return nil
			}
			reply = "cmd=barrier_out\n"
		case "abort":
			// The worker expects no answer, and waits to be stopped.
			code, _ := strconv.Atoi(request["exitcode"]) // an abort without a code is still an abort
			s.Tell(roster.Failed, seat.Rank, fmt.Sprintf("aborted the MPI job with code %d", code), code)
			reply = ""
		case "finalize":
			// The rank is free before the answer, so a next program finds it so.
			s.Leave(seat.Rank)
			_, err := io.WriteString(c.Socket, "cmd=finalize_ack\n")
			return err
		default:
			if reply, err = s.answer(request); err != nil {
				return err
			}
			reply += "\n"
		}
	}
}

func (s *Server) answer(request map[string]string) (string, error) {
	switch command := request["cmd"]; command {
	case "init":
		if version := request["pmi_version"]; version != "1" {
			return "", fmt.Errorf("it speaks PMI version %.10q, and only 1 is served", version)
		}
		return "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0", nil
	case "get_maxes":
		return fmt.Sprintf("cmd=maxes kvsname_max=256 keylen_max=%d vallen_max=%d", maxKey, maxValue), nil
	case "get_appnum":
		return "cmd=appnum appnum=0", nil
	case "get_universe_size":
		return fmt.Sprintf("cmd=universe_size size=%d", s.Size()), nil
	case "get_my_kvsname":
		return "cmd=my_kvsname kvsname=" + s.name, nil
	case "put":
		return "cmd=put_result " + s.put(request["key"], request["value"]), nil
	case "get":
		return "cmd=get_result " + s.get(request["key"]), nil
	case "publish_name", "unpublish_name", "lookup_name":
		return "cmd=" + strings.TrimSuffix(command, "name") + "result rc=1 msg=no_name_service", nil
	default:
		if request["mcmd"] == "spawn" {
			return "", errors.New("MPI_Comm_spawn needs mpiexec; start all ranks with -n instead")
		}
		return "", fmt.Errorf("unknown command %.40q", command)
	}
}

func (s *Server) put(key, value string) string {
	if len(key) > maxKey || len(value) > maxValue {
		return "rc=-1 msg=key_or_value_too_long"
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.values[key]; !known && len(s.values) >= keysPerRank*s.Size() {
		return "rc=-1 msg=too_many_keys"
	}
	s.values[strings.Clone(key)] = strings.Clone(value)
	return "rc=0 msg=success"
}

func (s *Server) get(key string) string {
	s.mu.Lock()
	value, ok := s.values[key]
	s.mu.Unlock()
	if key == mappingKey {
		// Without a mapping MPICH compares host names, which also works.
		value = s.mapping()
		ok = len(value) < maxValue
	}
	if !ok {
		return "rc=-1 msg=key_not_found value=unknown"
	}
	return "rc=0 msg=success value=" + value
}

// readMessage reads a line of key=value fields.
func readMessage(in *bufio.Reader) (map[string]string, error) {
	line, err := in.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		return nil, fmt.Errorf("a line is longer than %d bytes", maxLine)
	}
	if err != nil {
		return nil, err
	}
	message := map[string]string{}
	for field := range strings.FieldsSeq(string(line)) {
		key, value, _ := strings.Cut(field, "=")
		message[key] = value
	}
	return message, nil
}
