package tracker_test

import (
	"bufio"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"

	"ranktop/tracker"
	"ranktop/tracker/dmlc"
)

func ints(values ...int) string { return string(dmlc.AppendInts(nil, values...)) }
func str(text string) string    { return string(dmlc.AppendString(nil, text)) }

func classic(rank, world int, id, command string) string {
	return dmlc.Magic + ints(rank, world) + str(id) + str(command)
}

func modern(rank, world int, id, body string) string {
	return dmlc.Magic + str(fmt.Sprintf(`{"rank":%d,"task_id":%q,"world_size":%d}`, rank, id, world)) + str(body)
}

// gang plays classic Rabit workers. They talk to the tracker over TCP; their
// links to each other are channels, so that thousands fit in one process.
type gang struct {
	*job
	workers sync.WaitGroup

	portsMu  sync.Mutex
	ports    map[int]chan int // a listener receives the rank of each worker that dials it
	lastPort int
}

// member is one worker in the middle of a start or recover.
type member struct {
	*gang
	conn     net.Conn
	in       dmlc.Decoder
	rank     int
	port     int
	links    []int // what the tracker assigned
	good     []int
	accepts  int
	incoming chan int
}

func newGang(j *job) *gang { return &gang{job: j, ports: map[int]chan int{}} }

func (g *gang) startAll() {
	for rank := range g.size {
		g.spawn(rank, "start")
	}
	g.workers.Wait()
}

// spawn takes a worker through a whole start or recover in the background.
func (g *gang) spawn(rank int, command string) {
	m := g.ask(rank, command)
	g.workers.Go(func() {
		m.readAssignment()
		m.negotiate()
		m.accept()
	})
}

func (g *gang) ask(rank int, command string) *member {
	claim, world := -1, -1
	if command == "recover" {
		claim, world = rank, g.size
	}
	conn := g.dial(tracker.NoRank, classic(claim, world, strconv.Itoa(rank), command))
	return &member{gang: g, conn: conn, rank: rank, in: dmlc.Decoder{In: bufio.NewReader(conn)}}
}

func (m *member) send(values ...int) {
	_, err := m.conn.Write(dmlc.AppendInts(nil, values...))
	assert.NoError(m.t, err)
}

func (m *member) readAssignment() {
	m.in.Int() // the magic number
	rank, _, world := m.in.Int(), m.in.Int(), m.in.Int()
	assert.Equal(m.t, [2]int{m.rank, m.size}, [2]int{rank, world})
	for range m.in.Int() + 2 {
		if peer := m.in.Int(); peer >= 0 && !slices.Contains(m.links, peer) {
			m.links = append(m.links, peer)
		}
	}
	m.portsMu.Lock()
	defer m.portsMu.Unlock()
	m.lastPort++
	m.port, m.incoming = m.lastPort, make(chan int, 16)
	m.ports[m.port] = m.incoming
}

// dialPeers does a pass up to the report of its failures, which it returns.
func (m *member) dialPeers() (failures int) {
	m.send(append([]int{len(m.good)}, m.good...)...)
	dials := m.in.Int()
	m.accepts = m.in.Int()
	for range dials {
		m.in.Bytes(dmlc.MaxName)
		port, peer := m.in.Int(), m.in.Int()
		m.portsMu.Lock()
		listener := m.ports[port]
		m.portsMu.Unlock()
		if listener == nil {
			failures++
			continue
		}
		listener <- m.rank
		m.good = append(m.good, peer)
	}
	return failures
}

// negotiate returns when the tracker has taken note of the worker's port.
func (m *member) negotiate() {
	for failures := 1; failures > 0; {
		failures = m.dialPeers()
		m.send(failures)
	}
	m.send(m.port)
	assert.NoError(m.t, m.in.Err)
	m.in.Int()
	m.conn.Close()
}

func (m *member) accept() {
	for range m.accepts {
		select {
		case peer := <-m.incoming:
			m.good = append(m.good, peer)
		case <-time.After(patience):
		}
	}
	m.stopListening()
	assert.ElementsMatch(m.t, m.links, m.good, "the links of rank %d", m.rank)
}

func (m *member) stopListening() {
	m.portsMu.Lock()
	defer m.portsMu.Unlock()
	delete(m.ports, m.port)
}
